/* `sched history`. It reads the runs here, and lua/sched/history.lua reads --since and words them.
 */
#include "core/history/host_lock.h"
#include "core/history/tables.h"
#include "host/api/calendar.h"
#include "host/base/fields.h"
#include "host/command/history/retention.h"
#include "host/command/history/state_database.h"
#include "host/command/layout.h"
#include "host/command/load.h"
#include "host/command/subcommands.h"
#include "host/json/convert.h"

#include <stdlib.h>
#include <string.h>

#define TIMEOUT (10 * LSCHED_SECOND)

static const unsigned char WORDING[] = {
#include "lua/sched/history.inc"
};

/* Outside the Lua state, so that an error leaks nothing. */
struct listing {
    const struct invocation *invocation;
    struct state_database database;
    struct run_copy *runs;
};

/* ---- For --since. Each takes text, and returns seconds or else nothing. ---- */

static int parse_age(lua_State *L) {
    size_t length;
    const char *text = luaL_checklstring(L, 1, &length);
    lsched_nanos age;
    if (retention_parse_age(text, length, &age)) return 0;
    lua_pushnumber(L, nanos_to_seconds(age));
    return 1;
}

/* Raises for what is not a time. */
static int parse_time(lua_State *L) {
    push_time(L, check_time((struct call){L, "--since"}, 1, NULL));
    return 1;
}

/* ---- Reading ---- */

static void read_runs(lua_State *L, struct listing *listing, epoch_micros since) {
    static const _Atomic lsched_nanos NO_DEADLINE = LSCHED_NEVER;
    const struct invocation *invocation = listing->invocation;
    const char *task = invocation->operand;
    char name[HISTORY_NAME_SIZE];
    if (task) history_encode_name(task, strlen(task), name);
    /* One more than is shown tells whether there are more. */
    struct run_query query = {task ? name : NULL, since, invocation->failed, invocation->output,
                              .limit = invocation->count + 1};
    struct connection connection = {listing->database.driver, &HISTORY_SCHEMA,
                                    .options = {listing->database.address->where,
                                                .timeout = TIMEOUT, .max_silence = TIMEOUT,
                                                .deadline = &NO_DEADLINE}};
    bool read = connection_connect(&connection) &&
                host_lock_is_held(&connection, &query.has_host) &&
                history_read_runs(&connection, &query, &listing->runs);
    connection_close(&connection);
    if (!read)
        luaL_error(L, "cannot read the state \"%s\": %s", listing->database.label,
                   connection.error);
}

/* ---- Printing ---- */

static json_t *json_of(const struct run_record *run, bool with_output) {
    // clang-format off
    json_t *object = json_pack("{so sf so? ss sI so so sI}",
        "task", convert_text(run->task, SIZE_MAX),
        "started", (double)run->started / CIVIL_MICROS,
        "duration", run_record_has_duration(run) ? json_real((double)run->duration / CIVIL_MICROS) : NULL,
        "outcome", HISTORY_OUTCOMES[run->outcome],
        "attempt", (json_int_t)run->attempt,
        "error", convert_text(run_record_error(run), SIZE_MAX),
        "traceback", convert_text(run->traceback, SIZE_MAX),
        "printed", (json_int_t)run->printed);
    // clang-format on
    if (with_output)
        json_object_set_new(object, "output",
                            convert_excerpt(run->output, run->output_size, SIZE_MAX));
    return object;
}

/* In ASCII, so that no control character reaches a terminal. */
static bool print_json(const struct listing *listing) {
    enum { MICROSECOND_DIGITS = 16 };
    json_t *runs = json_array();
    long left = listing->invocation->count;
    for (const struct run_copy *each = listing->runs; each && left-- > 0; each = each->next)
        convert_append(&runs, json_of(&each->record, listing->invocation->output));
    size_t flags = JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(MICROSECOND_DIGITS);
    bool written = json_dumpf(runs, stdout, flags) == 0 && puts("") >= 0;
    json_decref(runs);
    return written;
}

static void push_runs(lua_State *L, const struct run_copy *runs) {
    lua_newtable(L);
    for (lua_Integer i = 1; runs; runs = runs->next) {
        const struct run_record *run = &runs->record;
        lua_newtable(L);
        set_text(L, "task", run->task);
        set_time(L, "started", run->started);
        if (run_record_has_duration(run)) set_time(L, "duration", run->duration);
        set_text(L, "outcome", HISTORY_OUTCOMES[run->outcome]);
        set_integer(L, "attempt", run->attempt);
        set_text(L, "error", run_record_error(run));
        set_text(L, "traceback", run->traceback);
        set_bytes(L, "output", run->output, run->output_size);
        set_integer(L, "printed", run->printed);
        lua_rawseti(L, -2, i++);
    }
}

static int list(lua_State *L) {
    struct listing *listing = lua_touserdata(L, 1);
    const struct invocation *invocation = listing->invocation;
    script_set_up(L, &(struct host_setup){.owned = true}, NULL);
    layout_load(L, WORDING, sizeof WORDING, "=sched history");
    int wording = lua_gettop(L);

    epoch_micros since = INT64_MIN;
    if (invocation->since) {
        lua_getfield(L, wording, "since");
        lua_pushstring(L, invocation->since);
        lua_pushcfunction(L, parse_age);
        lua_pushcfunction(L, parse_time);
        lua_call(L, 3, 1);
        if (lua_isnil(L, -1)) {
            lua_pushinteger(L, STATUS_USAGE);
            return 1;
        }
        since = lua_tointeger(L, -1);
    }
    read_runs(L, listing, since);
    bool written = !invocation->json || print_json(listing);
    if (!invocation->json) {
        lua_getfield(L, wording, "print");
        push_runs(L, listing->runs);
        lua_pushinteger(L, invocation->count);
        lua_pushboolean(L, invocation->output);
        lua_call(L, 3, 0);
    }
    if (!written || fflush(stdout) != 0 || ferror(stdout))
        return luaL_error(L, "cannot write the runs");
    lua_pushinteger(L, STATUS_SUCCESS);
    return 1;
}

enum exit_status history_command(struct invocation *invocation) {
    struct listing listing = {.invocation = invocation};
    enum exit_status status = state_database_find(invocation->state, &listing.database)
                                  ? load_in_new_state(list, &listing, NULL)
                                  : STATUS_FAILURE;
    run_copies_free(listing.runs);
    free(listing.database.address);
    return status;
}
