/* What to tell someone whose expression was written for another scheduler. Each of these appends
 * to `problem`. `words` has one for each field, and `text` is the whole expression. */
#ifndef CORE_CALENDAR_CRON_DIALECTS_H
#define CORE_CALENDAR_CRON_DIALECTS_H

#include "core/calendar/cron_field.h"

/* For @every, @reboot, and AWS's cron(...) and rate(...). False if the text is none of them. */
bool cron_dialects_explain_form(struct scanner text, char *problem);

/* For a field that is not valid, if it has Jenkins's H. */
void cron_dialects_explain_hash(struct scanner word, char *problem);

/* For six fields that are not valid, if they are AWS's. */
void cron_dialects_explain_year(struct scanner text, const struct scanner *words, char *problem);

/* For six or seven fields that are valid. False if Quartz and Spring give them no other meaning. */
bool cron_dialects_explain_ambiguity(const struct scanner *words, const struct cron *cron,
                                     char *problem);

#endif
