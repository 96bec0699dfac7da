#include "host/job/tombstone.h"

#include "core/base/hash.h"
#include "host/base/handle_table.h"
#include "host/job/host.h"
#include "host/job/job_placement.h"
#include "host/job/job_table.h"

enum { TEXTS = 1 << TOMBSTONE_TEXT_BITS, PROBES = 4 };

/* With the bit that tells it from an address, it fits any handle. */
union summary {
    struct {
        unsigned outcome : 2, runs : 1, placement : 2, asked_home : 2;
        unsigned name : TOMBSTONE_TEXT_BITS, reason : TOMBSTONE_TEXT_BITS, has_reason : 1;
    };
    uint32_t bits;
};

void tombstones_free(struct tombstones *tombstones) {
    for (int i = 0; i < TEXTS; i++) text_release(tombstones->texts[i]);
    *tombstones = (struct tombstones){0};
}

/* Negative if there is no room near its hash, so names that a loop makes up take only a few. */
static int intern(struct tombstones *tombstones, struct text *text, uint64_t hash) {
    for (int probe = 0; probe < PROBES; probe++) {
        int number = (int)((hash + (uint64_t)probe) % TEXTS);
        if (!tombstones->texts[number]) tombstones->texts[number] = text_retain(text);
        if (text_equals(tombstones->texts[number], text)) return number;
    }
    return -1;
}

/* A wait on the handle holds the job too, but makes no other handle. */
static bool has_one_handle(const struct job *job) {
    return !job->remembered && job->base.references == 1U + job->awaited_at_home;
}

/* Whether a summary is all that `get` and `info` need. */
static bool has_little_to_tell(const struct job *job) {
    const struct job_extra *extra = job->extra;
    return job->kind == LSCHED_ONCE && !job->options && job->outcome != OUTCOME_FAILED &&
           !extra->result && !extra->failures && !extra->last_error && !extra->trigger;
}

bool tombstone_make(handle_word *handle, const struct job *job) {
    if (!has_one_handle(job) || !has_little_to_tell(job)) return false;
    struct tombstones *tombstones = job->home->tombstones;
    struct text *text = job->extra->reason;
    int name = intern(tombstones, job->name, job->name->hash),
        reason = text ? intern(tombstones, text, hash_bytes(text->bytes, text->length)) : 0;
    if (name < 0 || reason < 0) return false;
    union summary summary = {{job->outcome, job->runs > 0, job_placement(job), job->asked_home,
                              (unsigned)name, (unsigned)reason, text != NULL}};
    *handle = (handle_word)summary.bits << 1 | HANDLE_SUMMARY;
    return true;
}

static union summary summary_of(handle_word handle) {
    return (union summary){.bits = (uint32_t)(handle >> 1)};
}

enum outcome tombstone_outcome(handle_word handle) {
    return handle & HANDLE_SUMMARY ? (enum outcome)summary_of(handle).outcome : OUTCOME_NONE;
}

void tombstone_restore(lua_State *L, int index) {
    struct state *state = state_find(L);
    if (!state || !state->vm.L) return;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    handle_table_reserve(L);
    handle_word handle = *(handle_word *)lua_touserdata(L, index);
    if (!(handle & HANDLE_SUMMARY)) return; /* a finaliser has got there first */

    union summary summary = summary_of(handle);
    struct text *const *texts = state->tombstones->texts;
    struct job *job =
        job_table_begin(L, state, state->host->default_scheduler, 0, summary.has_reason);
    job_own(job);
    job->name = text_retain(texts[summary.name]);
    job->outcome = (uint8_t)summary.outcome;
    job->placement = (uint8_t)summary.placement;
    job->runs = summary.runs;
    job->asked_home = (uint8_t)summary.asked_home;
    job->ended = true;
    if (summary.has_reason) job->extra->reason = text_retain(texts[summary.reason]);
    handle_table_add(L, index, &job->base);
    job_table_abandon(state->job_table);
}
