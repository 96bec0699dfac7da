/* The store on a server. Statements go through a pipeline without blocking, so that many take one
 * round trip and a silent server is noticed. */
#include "postgres_sql.h"

#include "../../nanos.h"

#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PIPELINE_DEPTH = 1000, DEADLINE_LOOK_MS = 50, DIGITS_SIZE = 24 };
enum { OID_INT8 = 20, OID_INT2 = 21, OID_INT4 = 23 };

#define DEADLOCK_DETECTED "40P01"

struct server {
    struct store base;
    PGconn *connection;
    bool prepared[SQL_STATEMENTS];
};

/* ---- Failing ---- */

static bool fail(struct server *server, const char *message) {
    snprintf(server->base.error, sizeof server->base.error, "%.*s", (int)strcspn(message, "\n"),
             message);
    return false;
}

static bool give_up(struct server *server, const char *message) {
    server->base.broken = true;
    return fail(server, message);
}

static bool lose_connection(struct server *server) {
    return give_up(server, PQerrorMessage(server->connection));
}

/* ---- Receiving ---- */

static bool await_result(struct server *server) {
    PGconn *connection = server->connection;
    const struct store_options *options = &server->base.options;
    lsched_nanos waited = 0; /* counted, since this process may be the one that stands still */
    while (PQisBusy(connection)) {
        if (waited - options->timeout >= options->patience || nanos_now() >= *options->deadline)
            return give_up(server, "the server does not answer");
        int unsent = PQflush(connection);
        if (unsent < 0) return lose_connection(server);
        if (!PQisBusy(connection)) break;
        struct pollfd socket = {PQsocket(connection), unsent ? POLLIN | POLLOUT : POLLIN, 0};
        bool silent = poll(&socket, 1, DEADLINE_LOOK_MS) == 0;
        waited = silent ? waited + DEADLINE_LOOK_MS * LSCHED_MILLISECOND : 0;
        if (!PQconsumeInput(connection)) return lose_connection(server);
    }
    return true;
}

static struct datum read_column(const PGresult *result, int row, int column) {
    if (PQgetisnull(result, row, column)) return datum_text(NULL);
    const char *text = PQgetvalue(result, row, column);
    Oid type = PQftype(result, column);
    bool is_integer = type == OID_INT8 || type == OID_INT4 || type == OID_INT2;
    return is_integer ? datum_integer(strtoll(text, NULL, 10)) : datum_text(text);
}

static void hand_over_rows(PGresult *result, struct query *query, size_t index) {
    query->changed += strtoll(PQcmdTuples(result), NULL, 10);
    for (int row = 0; query->on_row && row < PQntuples(result); row++) {
        struct datum columns[STORE_MAX_VALUES];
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
            if (query) hand_over_rows(result, query, index++);
        } else if (result && status != PGRES_PIPELINE_SYNC && succeeded) {
            const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
            const char *code = PQresultErrorField(result, PG_DIAG_SQLSTATE);
            server->base.deadlocked = code && strcmp(code, DEADLOCK_DETECTED) == 0;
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
    int count = 0;
    for (; (sql = strchr(sql, '$')); sql++)
        if (sql[1] - '0' > count && sql[1] <= '9') count = sql[1] - '0';
    return count;
}

static const char *name_of(enum statement statement, char name[DIGITS_SIZE]) {
    snprintf(name, DIGITS_SIZE, "sched_%d", statement);
    return name;
}

static bool prepare(struct server *server, enum statement statement) {
    char name[DIGITS_SIZE];
    if (!PQsendPrepare(server->connection, name_of(statement, name), SQL[statement], 0, NULL))
        return lose_connection(server);
    return server->prepared[statement] = receive(server, NULL, 0);
}

static bool send_query(struct server *server, const struct query *query) {
    char digits[STORE_MAX_VALUES][DIGITS_SIZE], name[DIGITS_SIZE];
    const char *values[STORE_MAX_VALUES];
    int count = count_parameters(SQL[query->statement]);
    for (int i = 0; i < count; i++) {
        const struct datum *argument = &query->arguments[i];
        values[i] = argument->type == DATUM_INTEGER ? digits[i] : argument->text;
        if (argument->type == DATUM_INTEGER) sprintf(digits[i], "%" PRId64, argument->integer);
    }
    return PQsendQueryPrepared(server->connection, name_of(query->statement, name), count, values,
                               NULL, NULL, 0) ||
           lose_connection(server);
}

static bool send_each(struct server *server, struct query *query, size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        query_bind(query, i);
        if (!send_query(server, query)) return false;
    }
    return true;
}

/* For a statement that takes an array of each of its two integers. */
static bool send_arrays(struct server *server, struct query *query, size_t first, size_t end) {
    char arrays[2][PIPELINE_DEPTH * DIGITS_SIZE], *ends[2] = {arrays[0], arrays[1]};
    for (size_t i = first; i < end; i++) {
        query_bind(query, i);
        for (int n = 0; n < 2; n++)
            ends[n] += sprintf(ends[n], "%c%" PRId64 "%s", i == first ? '{' : ',',
                               query->arguments[n].integer, i + 1 == end ? "}" : "");
    }
    struct query whole = {query->statement,
                          .arguments = {datum_text(arrays[0]), datum_text(arrays[1])}};
    return send_query(server, &whole);
}

static bool run(struct store *store, struct query *query) {
    struct server *server = (struct server *)store;
    enum statement statement = query->statement;
    if (statement != SQL_ROLLBACK) store->deadlocked = false;
    if (!server->prepared[statement] && !prepare(server, statement)) return false;
    size_t times = query_times(query);
    for (size_t first = 0; first < times; first += PIPELINE_DEPTH) {
        size_t end = first + PIPELINE_DEPTH < times ? first + PIPELINE_DEPTH : times;
        if (!(statement == SQL_FINISH ? send_arrays : send_each)(server, query, first, end) ||
            !receive(server, query, first))
            return false;
    }
    return true;
}

/* ---- The connection ---- */

static const char *setting(const PQconninfoOption *options, const char *keyword) {
    while (strcmp(options->keyword, keyword) != 0) options++;
    return options->val ? options->val : "";
}

/* After a wrong separator, the settings that follow are part of a value, which errors quote. */
static bool has_stray_password(const PQconninfoOption *options) {
    for (; options->keyword; options++)
        if (options->val && *options->dispchar != '*' && strcasestr(options->val, "password="))
            return true;
    return false;
}

/* libpq quotes what it cannot parse, and takes the rest of a password after an @ or a / for the
 * host or the database. So its complaint is not passed on, and such an address is not tried. */
static bool describe(const char *where, char text[STORE_TEXT_SIZE]) {
    PQconninfoOption *options = PQconninfoParse(where, NULL);
    bool sound = options && !has_stray_password(options);
    if (sound) {
        const char *user = setting(options, "user"), *host = setting(options, "host"),
                   *port = setting(options, "port"), *database = setting(options, "dbname");
        sound = !strchr(*host ? host + 1 : host, '@') && !strchr(database, '@') &&
                !port[strspn(port, "0123456789, ")];
        snprintf(text, STORE_TEXT_SIZE, "postgresql://%s%s%s%s%s/%s", user, *user ? "@" : "", host,
                 *port ? ":" : "", port, database);
        sound &= !strchr(text, ';');
    }
    PQconninfoFree(options);
    if (!sound)
        snprintf(text, STORE_TEXT_SIZE, "%s",
                 "the address is not valid: expected postgresql://user:password@host:port/db, "
                 "with each @, / or % in the password written as %40, %2F or %25; or words "
                 "such as host=name dbname=db password='two words'");
    return sound;
}

static void ignore_notice(void *context, const char *message) {
    (void)context, (void)message;
}

static bool holds_any_text(const PGconn *connection) {
    const char *encoding = PQparameterStatus(connection, "server_encoding");
    return !encoding || strcmp(encoding, "UTF8") == 0 || strcmp(encoding, "SQL_ASCII") == 0;
}

static struct store *open_server(const struct store_options *options) {
    struct server *server = calloc(1, sizeof *server);
    if (!server) return NULL;
    server->base.options = *options;
    char seconds[DIGITS_SIZE];
    sprintf(seconds, "%" PRId64, options->timeout / LSCHED_SECOND + 1);
    /* What comes before dbname, the address may override. */
    const char *keywords[] = {"connect_timeout", "keepalives_idle", "fallback_application_name",
                              "dbname",          "client_encoding", NULL};
    const char *values[] = {seconds, "60", "sched", options->where, "UTF8", NULL};
    PGconn *connection = server->connection = PQconnectdbParams(keywords, values, true);
    PQsetNoticeProcessor(connection, ignore_notice, NULL);
    if (PQstatus(connection) != CONNECTION_OK || PQsetnonblocking(connection, true) != 0 ||
        !PQenterPipelineMode(connection))
        lose_connection(server);
    else if (!holds_any_text(connection))
        give_up(server, "the database's encoding must be UTF8");
    return &server->base;
}

static void close_server(struct store *store) {
    PQfinish(((struct server *)store)->connection);
    free(store);
}

static int descriptor(struct store *store) {
    return PQsocket(((struct server *)store)->connection);
}

static bool changed(struct store *store) {
    struct server *server = (struct server *)store;
    /* A server that hangs up says why first. */
    struct pollfd socket = {descriptor(store), POLLIN, 0};
    while (!store->broken && poll(&socket, 1, 0) > 0)
        if (!PQconsumeInput(server->connection)) lose_connection(server);
    bool any = false;
    for (PGnotify *notice; (notice = PQnotifies(server->connection)); any = true) PQfreemem(notice);
    return any;
}

__attribute__((visibility("default"))) const struct store_driver lsched_store = {
    LSCHED_VERSION, describe, open_server, close_server, run, changed, descriptor};
