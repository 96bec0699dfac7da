/* The database on a server. Statements go through a pipeline without blocking, so that many take
 * one round trip and a silent server is noticed.
 *
 * A pooler may lend the server's end of a connection to another client between transactions. So
 * behind one nothing outlasts a transaction: no setting, no prepared statement and no LISTEN. */
#include "core/db/drivers/postgres_address.h"
#include "core/db/drivers/postgres_connect.h"
#include "core/db/drivers/statement_cache.h"

#include "core/base/nanos.h"

#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PIPELINE_DEPTH = 1000, DEADLINE_POLL_MS = 50, DIGITS_SIZE = 24 };
enum { OID_BYTEA = 17, OID_INT8 = 20, OID_INT2 = 21, OID_INT4 = 23 };

/* A plan that was made while the table was small would scan it once it has grown. */
#define PLAN_LIFE LSCHED_SECOND

static const char *const STEPS[] = {"BEGIN ISOLATION LEVEL READ COMMITTED", "COMMIT", "ROLLBACK"};

/* Our tables' statistics are always out of date, so the planner is left no choice but an index. A
 * process that is frozen in a transaction must not keep its locks. Takes a timeout in milliseconds,
 * and 1 if the settings are to end with the transaction. */
static const char SETTINGS[] =
    "SELECT set_config(name, value, $2) FROM (VALUES"
    " ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('enable_sort', 'off'),"
    " ('enable_hashjoin', 'off'), ('enable_mergejoin', 'off'), ('enable_material', 'off'),"
    " ('jit', 'off'), ('plan_cache_mode', 'force_generic_plan'),"
    " ('default_transaction_isolation', 'read committed'),"
    " ('lock_timeout', $1),"
    " ('idle_in_transaction_session_timeout', '5s'),"
    " ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'))"
    ") AS settings (name, value)";

struct server {
    struct db base;
    PGconn *connection;
    bool pooled, read_only, in_transaction;
    lsched_nanos replan_at;
    struct statement_cache statements;
};

/* ---- Failing ---- */

static bool fail(struct server *server, const char *message) {
    snprintf(server->base.error, sizeof server->base.error, "%.*s", (int)strcspn(message, "\n"),
             message);
    return false;
}

static bool break_connection(struct server *server, const char *message) {
    server->base.broken = true;
    return fail(server, message);
}

static bool lose_connection(struct server *server) {
    return break_connection(server, PQerrorMessage(server->connection));
}

static enum db_failure classify(const char *sqlstate) {
    static const struct {
        const char *prefix;
        enum db_failure failure;
    } KINDS[] = {
        {"40P01", FAILURE_DEADLOCK}, {"25006", FAILURE_STALE}, /* read-only */
        {"42P01", FAILURE_STALE},                              /* no such table */
        {"42703", FAILURE_STALE},                              /* no such column */
        {"42883", FAILURE_STALE},                              /* no such function */
        {"22", FAILURE_REJECTED},                              /* a value */
        {"23", FAILURE_REJECTED},                              /* a constraint */
        {"P0", FAILURE_REJECTED},                              /* a trigger */
    };
    for (size_t i = 0; sqlstate && i < sizeof KINDS / sizeof *KINDS; i++)
        if (strncmp(sqlstate, KINDS[i].prefix, strlen(KINDS[i].prefix)) == 0)
            return KINDS[i].failure;
    return FAILURE_OTHER;
}

/* ---- Receiving ---- */

static bool await_result(struct server *server) {
    PGconn *connection = server->connection;
    const struct db_options *options = &server->base.options;
    lsched_nanos waited = 0; /* counted, since this process may be the one that stands still */
    while (PQisBusy(connection)) {
        if (waited - options->timeout >= options->max_silence || nanos_now() >= *options->deadline)
            return break_connection(server, "the server does not answer");
        int unsent = PQflush(connection);
        if (unsent < 0) return lose_connection(server);
        if (!PQisBusy(connection)) break;
        struct pollfd socket = {PQsocket(connection), unsent ? POLLIN | POLLOUT : POLLIN, 0};
        bool silent = poll(&socket, 1, DEADLINE_POLL_MS) == 0;
        waited = silent ? waited + DEADLINE_POLL_MS * LSCHED_MILLISECOND : 0;
        if (!PQconsumeInput(connection)) return lose_connection(server);
    }
    return true;
}

/* Bytes come as \x and hexadecimal digits, and are decoded where they are. */
static struct datum decode_bytes(char *text) {
    size_t size;
    unsigned char *bytes = PQunescapeBytea((unsigned char *)text, &size);
    if (!bytes) return datum_text(NULL);
    *(char *)mempcpy(text, bytes, size) = '\0';
    PQfreemem(bytes);
    return datum_bytes(text, size);
}

static struct datum read_column(const PGresult *result, int row, int column) {
    if (PQgetisnull(result, row, column)) return datum_text(NULL);
    char *text = PQgetvalue(result, row, column);
    Oid type = PQftype(result, column);
    if (type == OID_BYTEA) return decode_bytes(text);
    bool is_integer = type == OID_INT8 || type == OID_INT4 || type == OID_INT2;
    return is_integer ? datum_integer(strtoll(text, NULL, 10)) : datum_text(text);
}

static void deliver_rows(PGresult *result, struct query *query, size_t index) {
    if (strncmp(PQcmdStatus(result), "SELECT", strlen("SELECT")) != 0)
        query->changed += strtoll(PQcmdTuples(result), NULL, 10);
    if (!query->on_row || PQntuples(result) == 0) return;
    struct datum columns[DB_MAX_VALUES] = {0};
    for (int row = 0; row < PQntuples(result); row++) {
        for (int i = PQnfields(result); i-- > 0;) columns[i] = read_column(result, row, i);
        query->on_row(query->context, index, columns);
    }
}

/* Ends the pipeline and reads its results, the first of which is for `index`. */
static bool receive(struct server *server, struct query *query, size_t index) {
    if (!PQpipelineSync(server->connection)) return lose_connection(server);
    for (bool succeeded = true; await_result(server);) {
        PGresult *result = PQgetResult(server->connection);
        ExecStatusType status = PQresultStatus(result);
        if (status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK) {
            if (query) deliver_rows(result, query, index++);
        } else if (result && status != PGRES_PIPELINE_SYNC && succeeded) {
            const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
            server->base.failure = classify(PQresultErrorField(result, PG_DIAG_SQLSTATE));
            succeeded = fail(server, message ? message : PQresultErrorMessage(result));
        }
        PQclear(result);
        if (status == PGRES_PIPELINE_SYNC) return succeeded;
        if (PQstatus(server->connection) == CONNECTION_BAD) return lose_connection(server);
    }
    return false;
}

/* ---- Sending ---- */

static int count_parameters(const char *sql) {
    long count = 0;
    for (; (sql = strchr(sql, '$')); sql++) {
        long number = strtol(sql + 1, NULL, 10);
        if (number > count) count = number;
    }
    return (int)count;
}

static const char *name_of(const struct server *server, const struct statement *statement,
                           char name[DIGITS_SIZE]) {
    snprintf(name, DIGITS_SIZE, "sched_%d", (int)(statement - server->statements.entries));
    return name;
}

/* NULL after a failure. */
static const struct statement *prepare(struct server *server, const char *sql) {
    struct statement *statement = statement_cache_find(&server->statements, sql);
    if (!statement) fail(server, "not enough memory");
    if (!statement || statement->prepared) return statement;
    statement->parameters = count_parameters(sql);
    if (server->pooled) return statement;
    char name[DIGITS_SIZE];
    if (!PQsendPrepare(server->connection, name_of(server, statement, name), sql, 0, NULL))
        lose_connection(server);
    else if (receive(server, NULL, 0))
        statement->prepared = server;
    return statement->prepared ? statement : NULL;
}

static bool send_statement(struct server *server, const struct statement *statement,
                           const struct datum *arguments) {
    char digits[DB_MAX_VALUES][DIGITS_SIZE], name[DIGITS_SIZE];
    const char *values[DB_MAX_VALUES];
    int count = statement->parameters, sizes[DB_MAX_VALUES], is_binary[DB_MAX_VALUES];
    for (int i = 0; i < count; i++) {
        const struct datum *argument = &arguments[i];
        values[i] = argument->type == DATUM_INTEGER ? digits[i] : argument->text;
        if (argument->type == DATUM_INTEGER) sprintf(digits[i], "%" PRId64, argument->integer);
        sizes[i] = (int)argument->size;
        is_binary[i] = argument->type == DATUM_BYTES;
    }
    PGconn *connection = server->connection;
    int sent = statement->prepared
                   ? PQsendQueryPrepared(connection, name_of(server, statement, name), count,
                                         values, sizes, is_binary, 0)
                   : PQsendQueryParams(connection, statement->sql, count, NULL, values, sizes,
                                       is_binary, 0);
    return sent || lose_connection(server);
}

static bool send_each(struct server *server, const struct statement *statement, struct query *query,
                      size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        query_bind(query, i);
        if (!send_statement(server, statement, query->arguments)) return false;
    }
    return true;
}

static void put_element(FILE *array, const struct datum *element) {
    if (element->type == DATUM_INTEGER) {
        fprintf(array, "%" PRId64, element->integer);
        return;
    }
    putc_unlocked('"', array);
    for (const char *at = element->text; *at; putc_unlocked(*at++, array))
        if (*at == '"' || *at == '\\') putc_unlocked('\\', array);
    putc_unlocked('"', array);
}

static bool send_arrays(struct server *server, const struct statement *statement,
                        struct query *query, size_t first, size_t end) {
    struct {
        FILE *stream;
        char *text;
        size_t size;
    } arrays[DB_MAX_VALUES] = {0};
    int count = statement->parameters;
    bool whole = true;
    for (int n = 0; n < count; n++)
        whole &= (arrays[n].stream = open_memstream(&arrays[n].text, &arrays[n].size)) != NULL;
    for (size_t i = first; whole && i < end; i++) {
        query_bind(query, i);
        for (int n = 0; n < count; n++) {
            putc_unlocked(i == first ? '{' : ',', arrays[n].stream);
            put_element(arrays[n].stream, &query->arguments[n]);
        }
    }
    struct datum arguments[DB_MAX_VALUES] = {0};
    for (int n = 0; n < count; n++) {
        FILE *stream = arrays[n].stream;
        whole &= stream && putc_unlocked('}', stream) != EOF && !ferror(stream);
        whole &= stream && fclose(stream) == 0 && arrays[n].text;
        arguments[n] = datum_text(arrays[n].text);
    }
    bool sent =
        whole ? send_statement(server, statement, arguments) : fail(server, "not enough memory");
    for (int n = 0; n < count; n++) free(arrays[n].text);
    return sent;
}

static bool execute(struct server *server, struct query *query) {
    const struct statement *statement = prepare(server, query->sql);
    size_t times = query_times(query);
    for (size_t first = 0; statement && first < times; first += PIPELINE_DEPTH) {
        size_t end = first + PIPELINE_DEPTH < times ? first + PIPELINE_DEPTH : times;
        if (!(query->takes_arrays ? send_arrays : send_each)(server, statement, query, first,
                                                             end) ||
            !receive(server, query, first))
            return false;
    }
    return statement;
}

static bool apply_settings(struct server *server) {
    int64_t timeout = server->base.options.timeout / LSCHED_MILLISECOND;
    return execute(server, &(struct query){SETTINGS, .arguments = {datum_integer(timeout),
                                                                   datum_integer(server->pooled)}});
}

static bool set_up(struct db *db) {
    struct server *server = (struct server *)db;
    return server->pooled || apply_settings(server);
}

static bool replan_if_due(struct server *server) {
    if (server->pooled || server->in_transaction || nanos_now() < server->replan_at) return true;
    server->replan_at = nanos_now() + PLAN_LIFE;
    return execute(server, &(struct query){.sql = "DISCARD PLANS"});
}

static bool take_step(struct db *db, enum db_step step) {
    struct server *server = (struct server *)db;
    if (step == DB_BEGIN && !replan_if_due(server)) return false;
    server->in_transaction = step == DB_BEGIN;
    bool done = execute(server, &(struct query){.sql = STEPS[step]});
    if (step != DB_BEGIN) return done;
    db->broken |= !done || (server->pooled && !apply_settings(server));
    return !db->broken;
}

static bool run(struct db *db, struct query *query) {
    struct server *server = (struct server *)db;
    if (!server->pooled || server->in_transaction)
        return replan_if_due(server) && execute(server, query);
    bool done = take_step(db, DB_BEGIN) && execute(server, query);
    return !db->broken && take_step(db, done ? DB_COMMIT : DB_ROLLBACK) && done;
}

/* A pipeline takes one statement at a time, so the script becomes the body of one. */
static bool run_script(struct db *db, const char *sql) {
    struct server *server = (struct server *)db;
    char *block;
    if (asprintf(&block, "DO $script$ BEGIN %s END $script$", sql) < 0)
        return fail(server, "not enough memory");
    bool sent = send_statement(server, &(struct statement){.sql = block}, NULL);
    free(block);
    return sent && receive(server, NULL, 0);
}

static bool listen_for(struct db *db, const char *sql) {
    struct server *server = (struct server *)db;
    if (server->read_only) return break_connection(server, "the server is read-only");
    return server->pooled || execute(server, &(struct query){.sql = sql});
}

/* ---- The connection ---- */

static void ignore_notice(void *context, const char *message) {
    (void)context, (void)message;
}

static bool holds_any_text(const PGconn *connection) {
    const char *encoding = PQparameterStatus(connection, "server_encoding");
    return !encoding || strcmp(encoding, "UTF8") == 0 || strcmp(encoding, "SQL_ASCII") == 0;
}

static void close_server(struct db *db) {
    struct server *server = (struct server *)db;
    if (!server) return;
    PQfinish(server->connection);
    free(server->statements.entries);
    free(server);
}

/* A pooler greets its client with a process id of its own making. */
static void note_connection(void *context, size_t index, const struct datum *columns) {
    (void)index;
    struct server *server = context;
    server->base.polled = server->pooled = columns[0].integer != PQbackendPID(server->connection);
    server->read_only = columns[1].integer;
}

static struct db *open_target(const struct db_options *options, const char *target) {
    struct server *server = malloc(sizeof *server);
    if (!server) return NULL;
    PGconn *connection = postgres_connect(options, target);
    *server = (struct server){{.options = *options}, connection, .pooled = true};
    PQsetNoticeProcessor(connection, ignore_notice, NULL);
    struct query query = {
        "SELECT pg_backend_pid(), current_setting('transaction_read_only')::boolean::integer",
        .on_row = note_connection, .context = server};
    if (PQstatus(connection) != CONNECTION_OK || PQsetnonblocking(connection, true) != 0 ||
        !PQenterPipelineMode(connection))
        lose_connection(server);
    else if (!holds_any_text(connection))
        break_connection(server, "the database's encoding must be UTF8");
    else
        server->base.broken = !execute(server, &query);
    return &server->base;
}

/* An address may lead to several servers. One that is read-only will do for reading. */
static struct db *open_server(const struct db_options *options) {
    struct db *first = open_target(options, NULL);
    if (!first || !((struct server *)first)->read_only) return first;
    struct db_options at_once = *options;
    at_once.awaits_server = false;
    struct db *writable = open_target(&at_once, "read-write");
    bool found = writable && !writable->broken;
    close_server(found ? first : writable);
    return found ? writable : first;
}

static int descriptor(struct db *db) {
    return PQsocket(((struct server *)db)->connection);
}

static bool changed(struct db *db) {
    struct server *server = (struct server *)db;
    /* The address may lead to a primary by the next use. */
    db->broken |= server->read_only;
    /* A server that hangs up says why first. */
    struct pollfd socket = {descriptor(db), POLLIN, 0};
    while (!db->broken && poll(&socket, 1, 0) > 0)
        if (!PQconsumeInput(server->connection)) lose_connection(server);
    bool any = false;
    for (PGnotify *notice; (notice = PQnotifies(server->connection)); any = true) PQfreemem(notice);
    return any;
}

__attribute__((visibility("default"))) const struct db_driver lsched_db_driver = {
    LSCHED_VERSION, DB_POSTGRES, postgres_describe, postgres_without_secrets,
    open_server,    set_up,      close_server,      run,
    run_script,     take_step,   listen_for,        changed,
    descriptor};
