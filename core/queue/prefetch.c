#include "core/queue/prefetch.h"

#include "core/base/nanos.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* How much work is claimed ahead, and how long it may wait before others get their chance. */
#define HORIZON (20 * LSCHED_MILLISECOND)
#define LONGEST_PREFETCH (250 * LSCHED_MILLISECOND)

/* A handler is taken to be this slow until its runs show otherwise. */
#define FIRST_JOB_TIME (5 * HORIZON)

enum { AVERAGE_WEIGHT = 8, MAX_WRITES_TO_MATCH = 64 };

/* ---- Under the lock ---- */

static size_t count_free_consumers(const struct handler *handler) {
    return handler->consumers_in[CONSUMER_IDLE] + handler->consumers_in[CONSUMER_COMING];
}

static size_t count_consumers(const struct handler *handler) {
    return count_free_consumers(handler) + handler->consumers_in[CONSUMER_BUSY];
}

/* Two batches, so that one is run while the next is claimed. A rate counts jobs as they are
 * claimed, and those that wait here may then start together. */
static size_t full_backlog(const struct handler *handler) {
    size_t backlog = count_consumers(handler) * (size_t)(HORIZON / handler->job_time);
    lsched_nanos interval = handler->latest_options.rate_interval;
    if (interval && backlog > (size_t)(RATE_BURST / interval))
        backlog = (size_t)(RATE_BURST / interval);
    return backlog < (size_t)2 * MAX_BATCH ? backlog : (size_t)2 * MAX_BATCH;
}

static bool is_running_low(const struct handler *handler) {
    return handler->ready.count <= count_consumers(handler) ||
           handler->ready.count <= full_backlog(handler) / 2;
}

static void activate(struct handler *handler) {
    if (handler->is_active) return;
    handler->is_active = true;
    handler->next_active = handler->prefetch->active;
    handler->prefetch->active = handler;
}

static void set_state(struct consumer *consumer, enum consumer_state state) {
    struct handler *handler = consumer->handler;
    handler->prefetch->present_consumers -= consumer->state != CONSUMER_ABSENT;
    handler->prefetch->present_consumers += state != CONSUMER_ABSENT;
    handler->consumers_in[consumer->state]--;
    handler->consumers_in[consumer->state = state]++;
    activate(handler);
}

static void finish_claim(struct prefetch *prefetch, struct claim *claim, enum ack ack) {
    claim->ack = ack;
    prefetch->lapsed_out -= claim->lapses > 0;
    prefetch->last_attempts_out -= claim->is_last_attempt;
    claims_add(&prefetch->finished, claim);
}

/* Keeps one job for each free consumer, which may only be waiting for a worker. */
static void release_backlog(struct handler *handler) {
    struct claims ready = handler->ready;
    handler->ready = (struct claims){0};
    for (struct claim *claim; (claim = claims_pop(&ready));) {
        if (handler->ready.count < count_free_consumers(handler))
            claims_add(&handler->ready, claim);
        else
            finish_claim(handler->prefetch, claim, ACK_UNCLAIM);
    }
    handler->job_time = FIRST_JOB_TIME;
}

static void wake_poller(struct prefetch *prefetch) {
    if (!prefetch->urgent) wakeup_fd_signal(prefetch->wakeup);
    prefetch->urgent = true;
}

/* ---- Consumers ---- */

void consumer_add(struct consumer *consumer) {
    struct handler *handler = consumer->handler;
    trigger_retain(&consumer->trigger);
    pthread_mutex_lock(&handler->prefetch->lock);
    consumer->next = handler->consumers;
    handler->consumers = consumer;
    handler->consumers_in[CONSUMER_ABSENT]++;
    pthread_mutex_unlock(&handler->prefetch->lock);
}

struct claim *consumer_take(struct consumer *consumer, bool may_idle) {
    struct handler *handler = consumer->handler;
    struct prefetch *prefetch = handler->prefetch;
    lsched_nanos now = nanos_coarse();
    pthread_mutex_lock(&prefetch->lock);
    bool urgent = consumer->state == CONSUMER_ABSENT;
    if (urgent) consumer->free_since = now;
    struct claim *claim;
    while ((claim = claims_pop(&handler->ready)) && (claim->lost || claim->expires <= now)) {
        finish_claim(prefetch, claim, ACK_UNCLAIM);
        urgent = true;
    }
    consumer->claim = claim;
    set_state(consumer, claim ? CONSUMER_BUSY : may_idle ? CONSUMER_IDLE : CONSUMER_COMING);
    if (urgent) wake_poller(prefetch);
    pthread_mutex_unlock(&prefetch->lock);
    return claim;
}

void consumer_finish(struct consumer *consumer, enum ack ack) {
    struct handler *handler = consumer->handler;
    struct claim *claim = consumer->claim;
    lsched_nanos now = nanos_now();
    pthread_mutex_lock(&handler->prefetch->lock);
    handler->job_time +=
        (nanos_min(now - consumer->free_since, FIRST_JOB_TIME) - handler->job_time) /
        AVERAGE_WEIGHT;
    consumer->free_since = now;
    consumer->claim = NULL;
    set_state(consumer, CONSUMER_COMING);
    finish_claim(handler->prefetch, claim, ack);
    if (is_running_low(handler)) wake_poller(handler->prefetch);
    pthread_mutex_unlock(&handler->prefetch->lock);
}

void consumer_trigger(struct consumer *consumer) {
    struct handler *handler = consumer->handler;
    pthread_mutex_lock(&handler->prefetch->lock);
    handler->triggered = true;
    activate(handler);
    wake_poller(handler->prefetch);
    pthread_mutex_unlock(&handler->prefetch->lock);
}

/* Under the lock. */
static void mark_absent(struct consumer *consumer) {
    if (consumer->state == CONSUMER_ABSENT || consumer->state == CONSUMER_BUSY) return;
    set_state(consumer, CONSUMER_ABSENT);
    release_backlog(consumer->handler);
    wake_poller(consumer->handler->prefetch);
}

void consumer_leave(struct consumer *consumer) {
    pthread_mutex_lock(&consumer->handler->prefetch->lock);
    mark_absent(consumer);
    pthread_mutex_unlock(&consumer->handler->prefetch->lock);
}

void consumer_remove(struct consumer *consumer) {
    struct handler *handler = consumer->handler;
    pthread_mutex_lock(&handler->prefetch->lock);
    struct consumer **link = &handler->consumers;
    while (*link != consumer) link = &(*link)->next;
    *link = consumer->next;
    handler->consumers_in[CONSUMER_ABSENT]--;
    pthread_mutex_unlock(&handler->prefetch->lock);
    trigger_release(&consumer->trigger);
}

static struct consumer *first_scheduled_consumer(const struct handler *handler) {
    struct consumer *consumer = handler->consumers;
    while (consumer && !consumer->trigger.id) consumer = consumer->next;
    return consumer;
}

/* ---- The poller ---- */

void prefetch_count_missed(struct prefetch *prefetch, const struct claims *recorded) {
    for (const struct claim *claim = recorded->first; claim; claim = claim->next) {
        if (!claim->missed) continue;
        pthread_mutex_lock(&prefetch->lock);
        struct consumer *consumer = first_scheduled_consumer(claim->handler);
        if (consumer) trigger_count_missed(&consumer->trigger, claim->missed);
        pthread_mutex_unlock(&prefetch->lock);
    }
}

static bool has_work(const struct handler *handler) {
    return handler->ready.count || handler->consumers_in[CONSUMER_BUSY] || handler->triggered ||
           handler->needs_peek || handler->pending.due != LSCHED_NEVER ||
           handler->lapsed.due != LSCHED_NEVER;
}

/* Under the lock. */
static void update_demand(struct handler *handler, struct demand *demand, lsched_nanos now,
                          bool is_virtual) {
    size_t free_consumers = count_free_consumers(handler);
    if (handler->ready.count > free_consumers && now - handler->ready_since > LONGEST_PREFETCH)
        release_backlog(handler);
    handler->options = handler->latest_options;
    size_t ready = handler->ready.count, wanted = is_virtual ? 0 : full_backlog(handler);
    if (wanted < free_consumers) wanted = free_consumers;
    handler->free_consumers = free_consumers > ready ? free_consumers - ready : 0;
    handler->room = is_running_low(handler) && wanted > ready ? wanted - ready : 0;
    demand->has_claims |= ready + handler->consumers_in[CONSUMER_BUSY] > 0;
    demand->has_backlog |= ready > free_consumers;
}

struct demand prefetch_demand(struct prefetch *prefetch, struct claims *finished, bool is_virtual) {
    lsched_nanos now = nanos_now();
    pthread_mutex_lock(&prefetch->lock);
    struct demand demand = {prefetch->present_consumers > 0, .urgent = prefetch->urgent};
    struct handler *active = prefetch->active;
    for (struct handler **link = &active, *handler; (handler = *link);) {
        update_demand(handler, &demand, now, is_virtual);
        handler->is_active = is_virtual || has_work(handler);
        demand.active_handlers += handler->is_active;
        if (handler->is_active)
            link = &handler->next_active;
        else
            *link = handler->next_active;
    }
    prefetch->active = active;
    demand.lapsed_out = prefetch->lapsed_out;
    demand.last_attempts_out = prefetch->last_attempts_out;
    claims_move(finished, &prefetch->finished);
    prefetch->urgent = false;
    pthread_mutex_unlock(&prefetch->lock);
    return demand;
}

/* Under the lock, which keeps their tasks, and so their pools, from ending meanwhile. */
static void wake_consumers(struct handler *handler, lsched_nanos now) {
    const size_t *in = handler->consumers_in;
    for (struct consumer *each = handler->consumers;
         each && in[CONSUMER_IDLE] && in[CONSUMER_COMING] < handler->ready.count;
         each = each->next) {
        if (each->state != CONSUMER_IDLE) continue;
        set_state(each, CONSUMER_COMING);
        each->free_since = now;
        if (!trigger_set_due(&each->trigger, 0)) mark_absent(each);
    }
}

void prefetch_deliver(struct prefetch *prefetch) {
    lsched_nanos now = nanos_now();
    pthread_mutex_lock(&prefetch->lock);
    for (struct handler *handler = prefetch->active; handler; handler = handler->next_active) {
        for (const struct claim *claim = handler->claimed.first; claim; claim = claim->next) {
            prefetch->lapsed_out += claim->lapses > 0;
            prefetch->last_attempts_out += claim->is_last_attempt;
        }
        if (handler->claimed.first) handler->ready_since = now;
        claims_move(&handler->ready, &handler->claimed);
        if (count_consumers(handler) == 0) release_backlog(handler);
        wake_consumers(handler, now);
    }
    pthread_mutex_unlock(&prefetch->lock);
}

void prefetch_wake_at(struct handler *handler, lsched_nanos instant) {
    pthread_mutex_lock(&handler->prefetch->lock);
    for (struct consumer *each = handler->consumers; each; each = each->next)
        if (each->state == CONSUMER_IDLE) trigger_set_due(&each->trigger, instant);
    pthread_mutex_unlock(&handler->prefetch->lock);
}

/* A run whose job has been cancelled or replaced still has its locks to keep. */
struct claim_array prefetch_list(struct prefetch *prefetch) {
    size_t most = 1;
    pthread_mutex_lock(&prefetch->lock);
    for (const struct handler *handler = prefetch->active; handler; handler = handler->next_active)
        most += handler->ready.count + handler->consumers_in[CONSUMER_BUSY];
    struct claim **claims = malloc(most * sizeof *claims);
    size_t count = 0;
    for (struct handler *handler = prefetch->active; claims && handler;
         handler = handler->next_active) {
        for (struct claim *claim = handler->ready.first; claim; claim = claim->next)
            if (!claim->lost) claims[count++] = claim;
        for (const struct consumer *consumer = handler->consumers; consumer;
             consumer = consumer->next)
            if (consumer->claim && !consumer->claim->is_taken) claims[count++] = consumer->claim;
    }
    pthread_mutex_unlock(&prefetch->lock);
    return (struct claim_array){claims, count};
}

void prefetch_extend(struct prefetch *prefetch, struct claim_array claims, lsched_nanos expires) {
    pthread_mutex_lock(&prefetch->lock);
    for (size_t i = 0; i < claims.count; i++) {
        struct claim *claim = claims.items[i];
        claim->lost = claim->lease != LEASE_RENEWED;
        claim->expires = expires;
        claim->is_taken = claim->lease == LEASE_TAKEN;
        if (!claim->is_taken) continue;
        for (struct consumer *each = claim->handler->consumers; each; each = each->next)
            if (each->claim == claim) each->interrupt(each->trigger.data);
    }
    pthread_mutex_unlock(&prefetch->lock);
}

static bool may_remove(const struct write *write) {
    return write->kind == WRITE_CANCEL ||
           (write->kind <= WRITE_DECLARE && write->key && !write->keeps);
}

static bool removes(const struct write *write, const struct claim *claim) {
    if (!write->key) return write->id == claim->id;
    if (write->kind == WRITE_DECLARE && write->result == claim->id) return false;
    return claim->key && strcmp(write->key, claim->key) == 0;
}

/* A claim that is marked in vain is released, and claimed again. */
void prefetch_withdraw(struct prefetch *prefetch, const struct request *request) {
    size_t matched = 0;
    for (size_t i = 0; i < request->count && matched <= MAX_WRITES_TO_MATCH; i++) {
        const struct write *write = &request->writes[i];
        if (!may_remove(write)) continue;
        bool all = ++matched > MAX_WRITES_TO_MATCH;
        pthread_mutex_lock(&prefetch->lock);
        for (struct handler *handler = prefetch->active; handler; handler = handler->next_active)
            for (struct claim *claim = handler->ready.first; claim; claim = claim->next)
                claim->lost |= all || removes(write, claim);
        pthread_mutex_unlock(&prefetch->lock);
    }
}

/* ---- Handlers ---- */

static int compare_names(const void *left, const void *right) {
    return strcmp(left, right);
}

/* Under the lock. */
static struct handler *find_handler(const struct prefetch *prefetch, const char *name) {
    char **found = (char **)tfind(name, &prefetch->names, compare_names);
    return found ? (struct handler *)(*found - offsetof(struct handler, name)) : NULL;
}

/* Under the lock. */
static struct handler *new_handler(struct prefetch *prefetch, const char *name,
                                   struct handler_options options) {
    size_t size = strlen(name) + 1;
    struct handler *handler = malloc(sizeof *handler + size);
    if (!handler) return NULL;
    *handler = (struct handler){prefetch, prefetch->handlers, .job_time = FIRST_JOB_TIME,
                                .options = options, .needs_peek = true};
    memcpy(handler->name, name, size);
    if (!tsearch(handler->name, &prefetch->names, compare_names)) {
        free(handler);
        return NULL;
    }
    prefetch->handlers = handler;
    prefetch->handler_count++;
    return handler;
}

struct handler *prefetch_add_handler(struct prefetch *prefetch, const char *name,
                                     struct handler_options options) {
    pthread_mutex_lock(&prefetch->lock);
    struct handler *handler = find_handler(prefetch, name);
    if (!handler) handler = new_handler(prefetch, name, options);
    if (handler) {
        handler->latest_options = options;
        activate(handler);
    }
    pthread_mutex_unlock(&prefetch->lock);
    return handler;
}

void prefetch_expect_jobs(struct prefetch *prefetch, const char *name) {
    pthread_mutex_lock(&prefetch->lock);
    struct handler *handler = find_handler(prefetch, name);
    if (handler) {
        handler->needs_peek = true;
        activate(handler);
    }
    pthread_mutex_unlock(&prefetch->lock);
}

bool prefetch_has_handler(struct prefetch *prefetch, const char *name) {
    pthread_mutex_lock(&prefetch->lock);
    bool found = find_handler(prefetch, name);
    pthread_mutex_unlock(&prefetch->lock);
    return found;
}

bool prefetch_has_consumer(struct prefetch *prefetch, const char *name) {
    pthread_mutex_lock(&prefetch->lock);
    const struct handler *handler = name ? find_handler(prefetch, name) : prefetch->handlers;
    while (!name && handler && !first_scheduled_consumer(handler)) handler = handler->next;
    bool found = handler && first_scheduled_consumer(handler);
    pthread_mutex_unlock(&prefetch->lock);
    return found;
}

void prefetch_free(struct prefetch *prefetch) {
    for (struct handler *handler = prefetch->handlers, *next; handler; handler = next) {
        next = handler->next;
        tdelete(handler->name, &prefetch->names, compare_names);
        claims_free(&handler->ready);
        for (struct consumer *consumer; (consumer = handler->consumers);
             trigger_release(&consumer->trigger))
            handler->consumers = consumer->next;
        free(handler);
    }
    claims_free(&prefetch->finished);
    pthread_mutex_destroy(&prefetch->lock);
}
