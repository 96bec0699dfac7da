#include "host/command/status/control_commands.h"

#include "host/command/signals.h"
#include "host/command/status/control_waits.h"
#include "host/command/status/process_stats.h"
#include "host/command/status/report.h"
#include "host/job/job_control.h"
#include "host/job/task_info.h"

#include <string.h>

enum { CANDIDATES_SHOWN = 10 };

enum verb { PAUSE, RESUME, TRIGGER, CANCEL, VERBS };

struct command {
    enum verb verb;
    const char *name, *id;
    int all, interrupt, wait;
    int connection;
};

static json_t *refuse(const char *why) {
    return json_pack("{ss}", "error", why);
}

/* Stands for a reply that control_waits.h will send. */
static json_t *deferred(void) {
    return json_null();
}

static json_t *refuse_to_wait(void) {
    return refuse("the host is short of descriptors or memory");
}

static enum lsched_status apply(const struct command *command, struct job *job) {
    if (command->verb == TRIGGER) return lsched_trigger(job->scheduler->pool, job->id);
    if (command->verb != CANCEL) return job_set_paused(job, command->verb == PAUSE);
    bool interrupts = command->interrupt && job->interruption == INTERRUPTION_NONE;
    return job_cancel(job, command->interrupt) || interrupts ? LSCHED_OK : LSCHED_INVALID;
}

static json_t *steer(const struct command *command, const struct task_ref *entries, size_t count) {
    json_int_t matched = 0, changed = 0, already = 0, running = 0;
    /* First, since the run may begin at once. If it never does, the client is told that. */
    bool waits = command->wait && count == 1;
    if (waits && !control_waits_add_run(command->connection, entries)) return refuse_to_wait();
    for (size_t i = 0; i < count; i++) {
        struct task_status task = task_list_look_up(&entries[i]);
        if (!task.job) continue;
        enum lsched_status status = apply(command, task.job);
        shareable_release(&task.job->base);
        if (status == LSCHED_NO_MEMORY) return NULL;
        matched++;
        changed += status == LSCHED_OK;
        already += status == LSCHED_INVALID;
        running += task.began != NOT_RUNNING;
    }
    if (waits) return deferred();
    return json_pack("{sI sI sI sI}", "matched", matched, "changed", changed, "already", already,
                     "running", running);
}

/* After a reload the old script may be finishing a run under the same name, which should not make
 * that name ambiguous. NULL unless exactly one of the tasks is the current script's. */
static const struct task_ref *sole_current(const struct task_list *list) {
    const struct task_ref *found = NULL;
    for (size_t i = 0; i < list->count; i++) {
        if (run_stats_reload_state(list->page[i].run_stats) != RELOAD_STATE_CURRENT) continue;
        if (found) return NULL;
        found = &list->page[i];
    }
    return list->count == list->matches ? found : NULL;
}

/* True of an empty list too: the name may be a stored job's key. */
static bool has_only_handlers(const struct task_list *list) {
    bool only = true;
    for (size_t i = 0; only && i < list->count; i++) {
        struct task_status task = task_list_look_up(&list->page[i]);
        if (!task.job) continue;
        only = strcmp(task_info_of(task.job).kind, "handler") == 0;
        shareable_release(&task.job->base);
    }
    return only;
}

static json_t *trigger_stored(const struct script_stats *script_stats,
                              const struct command *command, size_t handlers) {
    if (command->wait)
        return handlers ? refuse("--wait cannot follow a stored job, which any host may run")
                        : json_pack("{si}", "matched", 0);
    struct stored_trigger *trigger = stored_trigger_start(script_stats, command->name, handlers);
    if (!trigger) return NULL;
    return control_waits_add_stored(command->connection, trigger) ? deferred()
                                                                  : stored_trigger_finish(trigger);
}

static json_t *steer_by_name(const struct script_stats *script_stats,
                             const struct command *command) {
    struct task_query query = {.name = command->name,
                               .limit = command->all ? LSCHED_MAX_TASKS : CANDIDATES_SHOWN};
    struct task_list list;
    json_t *reply;
    if (!task_list_take(&list, script_stats, &query))
        reply = NULL;
    else if (command->verb == TRIGGER && has_only_handlers(&list))
        reply = trigger_stored(script_stats, command, list.matches);
    else if (command->all || list.matches <= 1)
        reply = steer(command, list.page, list.count);
    else if (sole_current(&list))
        reply = steer(command, sole_current(&list), 1);
    else
        reply = json_pack("{sI so}", "matched", (json_int_t)list.matches, "tasks",
                          report_tasks(list.page, list.count));
    task_list_free(&list);
    return reply;
}

static json_t *answer_status(const struct script_stats *script_stats, json_t *request) {
    int offset = 0, limit = TASK_LIST_PAGE;
    const char *search = NULL;
    if (json_unpack(request, "{s?i s?i s?s}", "offset", &offset, "limit", &limit, "search",
                    &search) != 0 ||
        offset < 0 || limit < 0 || limit > TASK_LIST_MAX_PAGE)
        return refuse("the offset, limit or search is not valid");
    return report_status(script_stats, (size_t)offset, (size_t)limit, search);
}

static json_t *reload(int connection) {
    if (!control_waits_add_reload(connection)) return refuse_to_wait();
    signals_request_reload();
    return deferred();
}

static json_t *answer(const struct script_stats *script_stats, json_t *request, int connection) {
    static const char *const WORDS[VERBS] = {"pause", "resume", "trigger", "cancel"};
    const char *word;
    struct command command = {.connection = connection};
    if (json_unpack(request, "{ss s?s s?s s?b s?b s?b}", "verb", &word, "name", &command.name, "id",
                    &command.id, "all", &command.all, "interrupt", &command.interrupt, "wait",
                    &command.wait) != 0)
        return refuse("the request is not one that this host understands");
    if (strcmp(word, "status") == 0) return answer_status(script_stats, request);
    if (strcmp(word, "reload") == 0) return reload(connection);

    while (command.verb < VERBS && strcmp(word, WORDS[command.verb]) != 0) command.verb++;
    if (command.verb == VERBS) return refuse("this host does not know that verb");
    if (command.name) return steer_by_name(script_stats, &command);
    if (!command.id) return refuse("the request names no task");
    struct task_ref entry;
    return steer(&command, &entry, task_list_parse_id(script_stats, command.id, &entry) ? 1 : 0);
}

char *control_commands_run(const char *request, size_t length, int connection) {
    json_t *parsed = json_loadb(request, length, 0, NULL);
    json_t *reply = answer(process_stats_lock(), parsed, connection);
    process_stats_unlock();
    char *text = json_is_object(reply) ? json_dumps(reply, JSON_COMPACT | REPORT_PRECISION) : NULL;
    json_decref(reply);
    json_decref(parsed);
    return text;
}
