#include "host/embed/calls.h"

#include "core/base/thread.h"
#include "host/job/job_control.h"

#include <stdlib.h>

enum { MAX_ARGUMENTS = 250 };

struct pending_call {
    TAILQ_ENTRY(pending_call) link;
    struct call_request request;
    bool is_taken, is_being_read, is_answered;
    struct job *job; /* NULL, or with a reference */
    pthread_cond_t changed;
    struct call_answer answer;
};

void calls_open(struct calls *calls) {
    *calls = (struct calls){.lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&calls->pending);
}

void calls_close(struct calls *calls) {
    pthread_mutex_destroy(&calls->lock);
}

/* ---- Under the lock ---- */

static struct call_answer failure(enum lsched_call_status status, const char *static_text) {
    return (struct call_answer){status, {.error = static_text}};
}

static void settle(struct calls *calls, struct pending_call *call, struct call_answer answer) {
    TAILQ_REMOVE(&calls->pending, call, link);
    if (!call->is_taken) calls->untaken--;
    if (call->job) shareable_release(&call->job->base);
    call->answer = answer;
    call->is_answered = true;
    pthread_cond_signal(&call->changed);
}

/* NULL if its caller has gone. */
static struct pending_call *find(const struct calls *calls, uint64_t serial) {
    struct pending_call *call = TAILQ_FIRST(&calls->pending);
    while (call && call->request.serial != serial) call = TAILQ_NEXT(call, link);
    return call;
}

static struct pending_call *first_untaken(const struct calls *calls) {
    struct pending_call *call = TAILQ_FIRST(&calls->pending);
    while (call && call->is_taken) call = TAILQ_NEXT(call, link);
    return call;
}

/* ---- The caller ---- */

static void await_answer(struct calls *calls, struct pending_call *call) {
    while (!call->is_answered) {
        if (nanos_now() < call->request.deadline) {
            thread_await(&call->changed, &calls->lock, call->request.deadline);
        } else if (call->is_being_read) {
            pthread_cond_wait(&call->changed, &calls->lock);
        } else {
            /* One that has begun is left to its own timeout, so that it is logged as such. */
            if (call->job && !call->job->running_in) job_cancel(call->job, false);
            settle(calls, call, failure(LSCHED_CALL_TIMED_OUT, CALL_TIMED_OUT_MESSAGE));
        }
    }
}

enum lsched_call_status calls_make(struct calls *calls, const char *name,
                                   const struct lsched_value *arguments, size_t count,
                                   lsched_nanos timeout, struct lsched_reply *reply) {
    struct pending_call call = {
        .request = {0, name, arguments, count, nanos_after(nanos_now(), timeout)}};
    thread_init_condition(&call.changed);
    pthread_mutex_lock(&calls->lock);
    if (!name || (count > 0 && !arguments) || count > MAX_ARGUMENTS) {
        call.answer = failure(LSCHED_CALL_FAILED,
                              "a call needs a name, and an array of at most 250 arguments");
    } else if (calls->refusal) {
        call.answer = failure(LSCHED_CALL_NOT_FOUND, calls->refusal);
    } else {
        call.request.serial = ++calls->last_serial;
        TAILQ_INSERT_TAIL(&calls->pending, &call, link);
        calls->untaken++;
        vm_wake(&calls->host->root->vm);
        await_answer(calls, &call);
    }
    pthread_mutex_unlock(&calls->lock);
    pthread_cond_destroy(&call.changed);
    if (reply)
        *reply = call.answer.reply;
    else
        free(call.answer.reply.memory);
    return call.answer.status;
}

void lsched_script_free_reply(struct lsched_reply *reply) {
    free(reply->memory);
    *reply = (struct lsched_reply){0};
}

/* ---- The host ---- */

void calls_direct(struct calls *calls, struct host *host) {
    pthread_mutex_lock(&calls->lock);
    calls->host = host;
    calls->refusal = NULL;
    pthread_mutex_unlock(&calls->lock);
}

void calls_refuse(struct calls *calls, const struct host *host, const char *why) {
    pthread_mutex_lock(&calls->lock);
    if (calls->host == host) {
        calls->refusal = why;
        for (struct pending_call *call; (call = first_untaken(calls));)
            settle(calls, call, failure(LSCHED_CALL_NOT_FOUND, why));
    }
    pthread_mutex_unlock(&calls->lock);
}

const struct call_request *calls_take(struct calls *calls, const struct host *host) {
    pthread_mutex_lock(&calls->lock);
    struct pending_call *call = calls->host == host ? first_untaken(calls) : NULL;
    if (call) {
        call->is_taken = call->is_being_read = true;
        calls->untaken--;
    }
    pthread_mutex_unlock(&calls->lock);
    return call ? &call->request : NULL;
}

void calls_note_job(struct calls *calls, uint64_t serial, struct job *job) {
    pthread_mutex_lock(&calls->lock);
    struct pending_call *call = find(calls, serial);
    if (call) {
        if ((call->job = job)) shareable_retain(&job->base);
        call->is_being_read = false;
        if (nanos_now() >= call->request.deadline) pthread_cond_signal(&call->changed);
    }
    pthread_mutex_unlock(&calls->lock);
}

void calls_answer(struct calls *calls, uint64_t serial, struct call_answer answer) {
    pthread_mutex_lock(&calls->lock);
    struct pending_call *call = find(calls, serial);
    if (call) settle(calls, call, answer);
    pthread_mutex_unlock(&calls->lock);
    if (!call) free(answer.reply.memory);
}
