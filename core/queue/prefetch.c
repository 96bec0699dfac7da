#include "core/queue/prefetch.h"

#include "core/base/nanos.h"

#include <stdlib.h>
#include <string.h>

/* How much work is claimed ahead, and how long it may wait before others get their chance. */
#define HORIZON (20 * LSCHED_MILLISECOND)
#define SHELF_LIFE (250 * LSCHED_MILLISECOND)

/* A handler is taken to be this slow until its runs show otherwise. */
#define FIRST_PACE (5 * HORIZON)

enum { PACE_WEIGHT = 8, MAX_WRITES_TO_MATCH = 64 };

/* ---- Lists ---- */

void claims_add(struct claims *claims, struct claim *claim) {
    claim->next = NULL;
    claims_move(claims, &(struct claims){claim, claim, 1});
}

void claims_move(struct claims *to, struct claims *from) {
    if (!from->first) return;
    *(to->first ? &to->last->next : &to->first) = from->first;
    to->last = from->last;
    to->count += from->count;
    *from = (struct claims){0};
}

struct claim *claims_pop(struct claims *claims) {
    struct claim *claim = claims->first;
    if (!claim) return NULL;
    claims->first = claim->next;
    claims->count--;
    return claim;
}

void claims_free(struct claims *claims) {
    for (struct claim *claim; (claim = claims_pop(claims));) {
        free(claim->error);
        free(claim);
    }
}

/* ---- Under the lock ---- */

static size_t count_free_seats(const struct handler *handler) {
    return handler->seats_in[SEAT_IDLE] + handler->seats_in[SEAT_COMING];
}

static size_t count_seats(const struct handler *handler) {
    return count_free_seats(handler) + handler->seats_in[SEAT_BUSY];
}

/* Two batches, so that one is run while the next is claimed. */
static size_t full_stock(const struct handler *handler) {
    size_t stock = count_seats(handler) * (size_t)(HORIZON / handler->pace);
    return stock < (size_t)2 * MAX_BATCH ? stock : (size_t)2 * MAX_BATCH;
}

static bool is_running_low(const struct handler *handler) {
    return handler->ready.count <= count_seats(handler) ||
           handler->ready.count <= full_stock(handler) / 2;
}

static void set_state(struct seat *seat, enum seat_state state) {
    struct handler *handler = seat->handler;
    if (seat->state == SEAT_IDLE) {
        struct seat **link = &handler->idle;
        while (*link != seat) link = &(*link)->next_idle;
        *link = seat->next_idle;
    }
    if (state == SEAT_IDLE) {
        seat->next_idle = handler->idle;
        handler->idle = seat;
    }
    handler->seats_in[seat->state]--;
    handler->seats_in[seat->state = state]++;
}

static void hand_back(struct tray *tray, struct claim *claim, enum verdict verdict) {
    claim->verdict = verdict;
    tray->lapsed_out -= claim->lapses > 0;
    tray->last_chances_out -= claim->is_last_chance;
    claims_add(&tray->finished, claim);
}

/* Keeps one job for each free seat, which may only be waiting for a worker. */
static void release_stock(struct handler *handler) {
    struct claims ready = handler->ready;
    handler->ready = (struct claims){0};
    for (struct claim *claim; (claim = claims_pop(&ready));) {
        if (handler->ready.count < count_free_seats(handler))
            claims_add(&handler->ready, claim);
        else
            hand_back(handler->tray, claim, VERDICT_UNCLAIM);
    }
    handler->pace = FIRST_PACE;
}

static void unlock(struct tray *tray, bool urgent) {
    bool ring = urgent && !tray->urgent;
    tray->urgent |= urgent;
    if (ring) clerk_ring(tray->broker);
    pthread_mutex_unlock(&tray->lock);
}

/* ---- Seats ---- */

void seat_add(struct seat *seat) {
    struct handler *handler = seat->handler;
    trigger_retain(&seat->trigger);
    pthread_mutex_lock(&handler->tray->lock);
    seat->next = handler->seats;
    handler->seats = seat;
    handler->seats_in[SEAT_ABSENT]++;
    pthread_mutex_unlock(&handler->tray->lock);
}

const struct claim *seat_take(struct seat *seat, bool rest) {
    struct handler *handler = seat->handler;
    struct tray *tray = handler->tray;
    lsched_nanos now = nanos_coarse();
    pthread_mutex_lock(&tray->lock);
    bool urgent = seat->state == SEAT_ABSENT;
    if (urgent) seat->free_since = now;
    struct claim *claim;
    while ((claim = claims_pop(&handler->ready)) && (claim->lost || claim->expires <= now)) {
        hand_back(tray, claim, VERDICT_UNCLAIM);
        urgent = true;
    }
    seat->claim = claim;
    set_state(seat, claim ? SEAT_BUSY : rest ? SEAT_IDLE : SEAT_COMING);
    unlock(tray, urgent);
    return claim;
}

void seat_finish(struct seat *seat, enum verdict verdict, lsched_nanos delay, const char *error) {
    struct handler *handler = seat->handler;
    struct claim *claim = seat->claim;
    claim->delay = delay;
    claim->error = error ? strdup(error) : NULL;
    lsched_nanos now = nanos_now();
    pthread_mutex_lock(&handler->tray->lock);
    handler->pace += (nanos_min(now - seat->free_since, FIRST_PACE) - handler->pace) / PACE_WEIGHT;
    seat->free_since = now;
    seat->claim = NULL;
    set_state(seat, SEAT_COMING);
    hand_back(handler->tray, claim, verdict);
    unlock(handler->tray, is_running_low(handler));
}

void seat_step_out(struct seat *seat) {
    struct tray *tray = seat->handler->tray;
    pthread_mutex_lock(&tray->lock);
    bool was_present = seat->state != SEAT_ABSENT && seat->state != SEAT_BUSY;
    if (was_present) {
        set_state(seat, SEAT_ABSENT);
        release_stock(seat->handler);
    }
    unlock(tray, was_present);
}

void seat_wake(struct seat *seat) {
    if (!trigger_set_due(&seat->trigger, 0)) seat_step_out(seat);
}

static struct seat *first_open_seat(const struct handler *handler) {
    struct seat *seat = handler->seats;
    while (seat && (!seat->trigger.id || seat->closed)) seat = seat->next;
    return seat;
}

/* ---- The broker ---- */

void tray_count_missed(struct tray *tray, const struct claims *recorded) {
    for (const struct claim *claim = recorded->first; claim; claim = claim->next) {
        if (!claim->missed) continue;
        pthread_mutex_lock(&tray->lock);
        struct seat *seat = first_open_seat(claim->handler);
        if (seat) trigger_count_missed(&seat->trigger, claim->missed);
        pthread_mutex_unlock(&tray->lock);
    }
}

struct survey tray_survey(struct tray *tray, struct claims *finished) {
    lsched_nanos now = nanos_now();
    pthread_mutex_lock(&tray->lock);
    struct survey survey = {.urgent = tray->urgent};
    for (struct handler *handler = tray->handlers; handler; handler = handler->next) {
        size_t free_seats = count_free_seats(handler);
        if (handler->ready.count > free_seats && now - handler->ready_since > SHELF_LIFE)
            release_stock(handler);
        size_t ready = handler->ready.count, wanted = full_stock(handler);
        if (wanted < free_seats) wanted = free_seats;
        handler->free_seats = free_seats > ready ? free_seats - ready : 0;
        handler->room = is_running_low(handler) && wanted > ready ? wanted - ready : 0;
        survey.attended |= count_seats(handler) > 0;
        survey.holding |= ready + handler->seats_in[SEAT_BUSY] > 0;
        survey.stocked |= ready > free_seats;
    }
    survey.lapsed_out = tray->lapsed_out;
    survey.last_chances_out = tray->last_chances_out;
    claims_move(finished, &tray->finished);
    tray->urgent = false;
    pthread_mutex_unlock(&tray->lock);
    return survey;
}

void tray_deliver(struct tray *tray) {
    struct seat *woken = NULL;
    lsched_nanos now = nanos_now();
    pthread_mutex_lock(&tray->lock);
    for (struct handler *handler = tray->handlers; handler; handler = handler->next) {
        for (const struct claim *claim = handler->claimed.first; claim; claim = claim->next) {
            tray->lapsed_out += claim->lapses > 0;
            tray->last_chances_out += claim->is_last_chance;
        }
        if (handler->claimed.first) handler->ready_since = now;
        claims_move(&handler->ready, &handler->claimed);
        if (count_seats(handler) == 0) release_stock(handler);
        while (handler->idle && handler->seats_in[SEAT_COMING] < handler->ready.count) {
            struct seat *seat = handler->idle;
            set_state(seat, SEAT_COMING);
            seat->free_since = now;
            seat->next_woken = woken;
            woken = seat;
        }
    }
    pthread_mutex_unlock(&tray->lock);
    for (; woken; woken = woken->next_woken) seat_wake(woken);
}

struct claim **tray_list(struct tray *tray, size_t *count) {
    size_t most = 1;
    pthread_mutex_lock(&tray->lock);
    for (const struct handler *handler = tray->handlers; handler; handler = handler->next)
        most += handler->ready.count + handler->seats_in[SEAT_BUSY];
    struct claim **claims = malloc(most * sizeof *claims);
    *count = 0;
    for (struct handler *handler = tray->handlers; claims && handler; handler = handler->next) {
        for (struct claim *claim = handler->ready.first; claim; claim = claim->next)
            if (!claim->lost) claims[(*count)++] = claim;
        for (const struct seat *seat = handler->seats; seat; seat = seat->next)
            if (seat->claim && !seat->claim->lost) claims[(*count)++] = seat->claim;
    }
    pthread_mutex_unlock(&tray->lock);
    return claims;
}

static void interrupt_run(const struct tray *tray, const struct claim *claim) {
    for (const struct handler *handler = tray->handlers; handler; handler = handler->next)
        for (struct seat *seat = handler->seats; seat; seat = seat->next)
            if (seat->claim == claim) seat->interrupt(seat->trigger.data);
}

void tray_extend(struct tray *tray, struct claim **claims, const enum lease *leases, size_t count,
                 lsched_nanos expires) {
    pthread_mutex_lock(&tray->lock);
    for (size_t i = 0; i < count; i++) {
        claims[i]->lost = leases[i] != LEASE_RENEWED;
        if (leases[i] == LEASE_TAKEN) interrupt_run(tray, claims[i]);
        claims[i]->expires = expires;
    }
    pthread_mutex_unlock(&tray->lock);
}

static bool removes(const struct write *write, const struct claim *claim) {
    if (write->statement == SQL_CANCEL_ID) return write->id == claim->id;
    if (write->statement == SQL_DECLARE && write->result == claim->id) return false;
    return write->statement < SQL_REVIVE_ID && write->key && claim->key &&
           strcmp(write->key, claim->key) == 0;
}

/* A claim that is marked in vain is released, and claimed again. */
void tray_withdraw(struct tray *tray, const struct request *request) {
    size_t matched = 0;
    for (size_t i = 0; i < request->count && matched <= MAX_WRITES_TO_MATCH; i++) {
        const struct write *write = &request->writes[i];
        if (!write->key && write->statement != SQL_CANCEL_ID) continue;
        bool all = ++matched > MAX_WRITES_TO_MATCH;
        pthread_mutex_lock(&tray->lock);
        for (struct handler *handler = tray->handlers; handler; handler = handler->next)
            for (struct claim *claim = handler->ready.first; claim; claim = claim->next)
                claim->lost |= all || removes(write, claim);
        pthread_mutex_unlock(&tray->lock);
    }
}

/* ---- Handlers ---- */

struct handler *tray_add_handler(struct tray *tray, const char *name, int64_t attempts) {
    size_t size = strlen(name) + 1;
    pthread_mutex_lock(&tray->lock);
    struct handler *handler = tray->handlers;
    while (handler && strcmp(handler->name, name) != 0) handler = handler->next;
    if (!handler && (handler = malloc(sizeof *handler + size))) {
        *handler = (struct handler){tray, tray->handlers, attempts, .pace = FIRST_PACE,
                                    .needs_peek = true};
        memcpy(handler->name, name, size);
        tray->handlers = handler;
    }
    if (handler) handler->attempts = attempts;
    pthread_mutex_unlock(&tray->lock);
    return handler;
}

bool tray_has_seat(struct tray *tray, const char *name) {
    bool found = false;
    pthread_mutex_lock(&tray->lock);
    for (const struct handler *each = tray->handlers; each && !found; each = each->next)
        found = (!name || strcmp(each->name, name) == 0) && first_open_seat(each);
    pthread_mutex_unlock(&tray->lock);
    return found;
}

void tray_free(struct tray *tray) {
    for (struct handler *handler = tray->handlers, *next; handler; handler = next) {
        next = handler->next;
        claims_free(&handler->ready);
        for (struct seat *seat; (seat = handler->seats); trigger_release(&seat->trigger))
            handler->seats = seat->next;
        free(handler);
    }
    claims_free(&tray->finished);
    pthread_mutex_destroy(&tray->lock);
}
