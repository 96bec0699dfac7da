/* Keeps the tray and the database in step. Each turn is at most one transaction, which records what
 * has finished, renews the leases, frees those of other hosts that have run out, and claims. If it
 * fails, nothing is forgotten, and it is tried again later. Only the writer's thread calls. */
#ifndef CORE_QUEUE_POLLER_H
#define CORE_QUEUE_POLLER_H

#include "core/queue/prefetch.h"
#include "core/queue/queue.h"

struct broker {
    const struct durable_config *config;
    struct tray *tray;
    struct session *session;
    struct calendar calendar;

    struct survey survey;
    struct claims finished; /* and not yet recorded */
    lsched_nanos record_at, renew_at, sweep_at, reap_from;
    lsched_nanos backoff, retry_at; /* the first is 0 unless the last turn failed */
    uint64_t listening;             /* on which of the session's connections */

    bool has_news;   /* since the handlers of the stored jobs were last looked at */
    void *strangers; /* a tsearch tree of the unknown ones that have been reported */
    size_t stranger_count;
};

/* False if there was nothing to do. With `flush`, every run that has finished is recorded, if the
 * database allows. */
bool broker_turn(struct broker *broker, bool flush);

/* When the next turn is due, unless a seat rings first. */
lsched_nanos broker_next(const struct broker *broker);

/* Jobs may have been added or moved. */
void broker_notice_change(struct broker *broker);

void broker_free(struct broker *broker);

__attribute__((format(printf, 3, 4))) void broker_log(const struct broker *broker, bool is_warning,
                                                      const char *format, ...);

/* ---- The steps of a turn. Each begins the transaction if it needs one. ---- */

/* claiming.c: leaves the new claims with their handlers, or in `unfit` if they are not to run. */
bool claiming_peek(struct broker *broker);
bool claiming_claim(struct broker *broker, struct claims *unfit);
lsched_nanos claiming_next(const struct broker *broker);

/* settling.c */
bool settling_record(struct broker *broker, const struct claims *claims);

/* After the database has rejected what has finished: commits each by itself. */
bool settling_record_singly(struct broker *broker);

#endif
