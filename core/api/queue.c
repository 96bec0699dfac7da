/* A durable queue for C callbacks. A handler is `concurrency` tasks, each with a queue trigger. */
#include "core/api/error.h"
#include "core/api/modules.h"
#include "core/base/json.h"
#include "core/db/address.h"
#include "core/pool/callback.h"
#include "core/pool/retry.h"
#include "core/queue/limits.h"
#include "core/queue/queue_trigger.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The data of one of a handler's tasks. */
struct handler_task {
    struct handler_task *next;
    lsched_queue *queue;
    struct lsched_handler handler;
    struct trigger *trigger;
    lsched_id id;
    _Atomic bool released; /* set under the queue's lock */
    char name[];
};

struct lsched_queue {
    lsched *pool;
    struct queue *core;
    struct lsched_queue_config config;
    char label[DB_TEXT_SIZE];
    pthread_mutex_t lock;     /* guards the rest, and is held while a handler is added */
    struct calendar calendar; /* not the pool's, which may be destroyed while a run is recorded */
    struct handler_task *tasks;
    pthread_cond_t released;
};

/* ---- Requests ---- */

/* `write` and `result` may be NULL. */
static enum lsched_status ask(lsched_queue *queue, const struct write *write, int64_t *result) {
    struct request *request = request_new(REQUEST_WRITE);
    enum lsched_status status = LSCHED_OK;
    if (!request || (write && !request_add(request, *write))) {
        status = error_note(LSCHED_NO_MEMORY);
    } else {
        queue_submit(queue->core, request);
        request_await(request, LSCHED_NEVER);
        if (*request->error)
            status =
                error_explain(request->was_rejected && write ? LSCHED_INVALID : LSCHED_UNAVAILABLE,
                              "cannot use \"%s\": %s", queue->label, request->error);
        else if (result)
            *result = request->writes->result;
    }
    request_release(request);
    return status;
}

static bool is_name(const char *name, const char *what) {
    const char *problem = queue_name_problem(name, name ? strlen(name) : 0);
    if (problem) error_explain(LSCHED_INVALID, "%s %s", what, problem);
    return !problem;
}

static enum lsched_status check_json(const char *json) {
    size_t length = strlen(json);
    if (length > QUEUE_MAX_JSON || !utf8_is_text(json, length))
        return error_explain(LSCHED_INVALID, "the JSON must be UTF-8, and at most 1 MiB");
    char *scratch = malloc(length + 1);
    if (!scratch) return error_note(LSCHED_NO_MEMORY);
    const char *wrong = json_find_error(json, scratch);
    free(scratch);
    if (!wrong) return LSCHED_OK;
    if (!*wrong)
        return error_explain(LSCHED_INVALID, "the job's data is not valid JSON: it ends too soon");
    return error_explain(LSCHED_INVALID, "the job's data is not valid JSON, at byte %td",
                         wrong - json + 1);
}

enum lsched_status lsched_queue_submit(lsched_queue *queue, const struct lsched_job *job,
                                       int64_t *id) {
    if (!is_name(job->handler, "the handler's name") ||
        (job->key && !is_name(job->key, "the key")) ||
        (job->serial && !is_name(job->serial, "serial")))
        return LSCHED_INVALID;
    enum lsched_status status = job->json ? check_json(job->json) : LSCHED_OK;
    if (status != LSCHED_OK) return status;
    if (job->keep_existing && !job->key)
        return error_explain(LSCHED_INVALID, "keep_existing needs a key");
    struct write write = {WRITE_PUT,
                          DUE_AFTER,
                          queue_delay(job->delay),
                          .priority = job->priority,
                          .keeps = job->keep_existing,
                          job->handler,
                          job->json,
                          job->key,
                          .serial = job->serial};
    return ask(queue, &write, id);
}

enum lsched_status lsched_queue_cancel(lsched_queue *queue, int64_t id) {
    int64_t cancelled = 0;
    enum lsched_status status = ask(queue, &(struct write){WRITE_CANCEL, .id = id}, &cancelled);
    if (status != LSCHED_OK || cancelled) return status;
    return error_explain(LSCHED_ENDED, "the queue has no such job");
}

/* ---- Handlers ---- */

static void plan_retry(const struct handler_task *task, struct lsched_run *run) {
    struct trigger_item item = task->trigger->item;
    lsched_nanos delay = task->handler.retry_delay;
    struct retry retry = {item.attempts, item.attempt, delay,
                          delay > RETRY_MAX_DELAY ? delay : RETRY_MAX_DELAY, RETRY_FACTOR};
    if (item.attempt < item.attempts) retry_plan(&retry, run);
}

static void handle_job(void *data, struct lsched_run *run) {
    const struct handler_task *task = data;
    const struct claim *claim = queue_trigger_claim(task->trigger);
    if (claim->dead_job) return; /* a report for a script's on_dead, and no job to do again */
    struct lsched_job job = {task->handler.name,
                             claim->data,
                             claim->key,
                             claim->serial,
                             .priority = (int32_t)claim->priority,
                             .id = claim->id,
                             .attempt = claim->attempt};
    /* A copy, so that only lsched_interrupted has a say in what becomes of the task. */
    struct lsched_run copy = *run;
    const char *error = task->handler.fn(task->handler.data, &job, &copy);
    if (copy.outcome == LSCHED_INTERRUPTED) {
        run->outcome = LSCHED_INTERRUPTED;
    } else if (error || copy.outcome == LSCHED_FAILED) {
        struct callback *callback = task->trigger->data;
        callback->error = error ? error : "the run took longer than its timeout";
        run->outcome = LSCHED_FAILED;
        plan_retry(task, run);
    }
}

static void note_release(void *data) {
    struct handler_task *task = data;
    lsched_queue *queue = task->queue;
    pthread_mutex_lock(&queue->lock);
    task->released = true;
    pthread_cond_broadcast(&queue->released);
    pthread_mutex_unlock(&queue->lock);
}

/* The task is held, so that no job runs before the handler is whole. */
static enum lsched_status add_task(lsched_queue *queue, const struct lsched_handler *handler,
                                   struct handler_task **tasks) {
    struct queue_trigger_config config = {
        handler->name, {handler->attempts, .keep = handler->keep}, callback_interrupt};
    size_t size = strlen(handler->name) + 1;
    struct handler_task *task = malloc(sizeof *task + size);
    struct trigger *trigger = task ? queue_trigger_new(queue->pool, queue->core, &config) : NULL;
    enum lsched_status status = LSCHED_NO_MEMORY;
    if (trigger) {
        *task = (struct handler_task){*tasks, queue, *handler, .trigger = trigger};
        task->handler.name = memcpy(task->name, handler->name, size);
        struct lsched_task spec = {handle_job,           task,
                                   note_release,         .kind = LSCHED_RECURRING,
                                   .place = LSCHED_HELD, .timeout = handler->timeout};
        status = callback_schedule(queue->pool, &spec, trigger, &task->id);
    }
    if (status == LSCHED_OK)
        *tasks = task;
    else
        free(task);
    return error_note(status);
}

/* A pool that has been destroyed has released them all, and is not touched. */
static void drop_tasks(lsched_queue *queue, struct handler_task *tasks) {
    for (const struct handler_task *task = tasks; task; task = task->next)
        if (!task->released) lsched_cancel(queue->pool, task->id);
    pthread_mutex_lock(&queue->lock);
    for (struct handler_task *task; (task = tasks); free(task)) {
        tasks = task->next;
        while (!task->released) pthread_cond_wait(&queue->released, &queue->lock);
    }
    pthread_mutex_unlock(&queue->lock);
}

static bool fill_in(struct lsched_handler *handler) {
    if (!handler->concurrency) handler->concurrency = 1;
    if (!handler->attempts) handler->attempts = QUEUE_DEFAULT_ATTEMPTS;
    if (!handler->retry_delay) handler->retry_delay = RETRY_DELAY;
    const char *problem = NULL;
    if (!handler->fn)
        problem = "the handler has no function";
    else if (handler->concurrency < 1 || handler->concurrency > QUEUE_MAX_CONCURRENCY)
        problem = "concurrency must be from 1 to 10000";
    else if (handler->attempts < 0 || handler->retry_delay < 0 || handler->timeout < 0 ||
             handler->keep < 0)
        problem = "attempts, retry_delay, timeout and keep cannot be negative";
    else if (handler->place != LSCHED_ANY && handler->place != LSCHED_HOME)
        problem = "a handler's place must be LSCHED_ANY or LSCHED_HOME";
    if (problem) error_explain(LSCHED_INVALID, "%s", problem);
    return !problem && is_name(handler->name, "the handler's name");
}

enum lsched_status lsched_queue_handle(lsched_queue *queue, const struct lsched_handler *given) {
    struct lsched_handler handler = *given;
    if (!fill_in(&handler)) return LSCHED_INVALID;
    struct handler_task *tasks = NULL;
    pthread_mutex_lock(&queue->lock);
    /* A script may have declared a cron job. */
    if (api_load_calendar(&queue->calendar)) queue_set_calendar(queue->core, queue->calendar);
    enum lsched_status status =
        queue_has_consumer(queue->core, handler.name)
            ? error_explain(LSCHED_INVALID, "\"%s\" already has a handler", handler.name)
            : LSCHED_OK;
    for (int i = 0; i < handler.concurrency && status == LSCHED_OK; i++)
        status = add_task(queue, &handler, &tasks);
    pthread_mutex_unlock(&queue->lock);
    for (const struct handler_task *task = tasks; task && status == LSCHED_OK; task = task->next)
        status = error_note(lsched_move(queue->pool, task->id, handler.place));
    if (status != LSCHED_OK) {
        drop_tasks(queue, tasks);
        return status;
    }
    pthread_mutex_lock(&queue->lock);
    struct handler_task **end = &queue->tasks;
    while (*end) end = &(*end)->next;
    *end = tasks;
    pthread_mutex_unlock(&queue->lock);
    return LSCHED_OK;
}

/* ---- Opening and closing ---- */

static void log_message(void *context, bool is_warning, const char *message) {
    const lsched_queue *queue = context;
    char line[3 * DB_TEXT_SIZE];
    snprintf(line, sizeof line, "queue \"%s\" %s", queue->label, message);
    if (queue->config.log)
        queue->config.log(queue->config.context, is_warning, line);
    else if (is_warning)
        fprintf(stderr, "sched: warning: %s\n", line);
}

static enum lsched_status start(lsched_queue *queue, const struct db_address *address) {
    struct queue_config config = {api_load_module(address->plugin),
                                  address->where,
                                  true,
                                  queue->config.lease,
                                  queue->config.timeout,
                                  log_message,
                                  queue,
                                  queue->pool};
    if (!config.driver) return LSCHED_UNAVAILABLE;
    if (!config.driver->describe(address->shown, queue->label))
        return error_explain(LSCHED_INVALID, "%s", queue->label);
    if ((queue->core = queue_open(&config))) return ask(queue, NULL, NULL);
    return error_explain(LSCHED_NO_THREAD, "there is no thread, descriptor or memory for \"%s\"",
                         queue->label);
}

enum lsched_status lsched_queue_open(lsched *pool, const char *where,
                                     const struct lsched_queue_config *given,
                                     lsched_queue **opened) {
    struct lsched_queue_config config = given ? *given : (struct lsched_queue_config){0};
    if (!config.lease) config.lease = QUEUE_DEFAULT_LEASE;
    if (!config.timeout) config.timeout = QUEUE_DEFAULT_TIMEOUT;
    const char *problem = queue_config_problem(config.lease, config.timeout);
    errno = 0;
    struct db_address *address = problem ? NULL : db_address_parse(where ? where : "", &problem);
    if (!address)
        return error_explain(errno == ENOMEM ? LSCHED_NO_MEMORY : LSCHED_INVALID, "%s", problem);

    lsched_queue *queue = malloc(sizeof *queue);
    if (queue)
        *queue = (lsched_queue){pool, .config = config, .lock = PTHREAD_MUTEX_INITIALIZER,
                                .released = PTHREAD_COND_INITIALIZER};
    enum lsched_status status = queue ? start(queue, address) : error_note(LSCHED_NO_MEMORY);
    free(address);
    if (status == LSCHED_OK)
        *opened = queue;
    else
        lsched_queue_close(queue);
    return status;
}

void lsched_queue_close(lsched_queue *queue) {
    if (!queue) return;
    drop_tasks(queue, queue->tasks);
    if (queue->core) queue_close(queue->core);
    api_free_calendar(queue->calendar);
    pthread_cond_destroy(&queue->released);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}
