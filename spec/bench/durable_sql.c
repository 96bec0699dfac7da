/* Bare SQL as a contestant: claims 250 jobs, and then deletes them, with a synchronous commit for
 * each step. It has no handlers, states, attempts or fencing, and does not read the JSON. For
 * the priority workload it claims in that order too; it knows nothing of serial values. */
#include "core/base/nanos.h"

#include <libpq-fe.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { JOBS = 100000, BATCH = 250 };

#define FILL(order, priority)                                                                      \
    "CREATE INDEX jobs_in_order ON jobs (" order ");"                                              \
    "WITH RECURSIVE numbers (n) AS"                                                                \
    " (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 100000)"                             \
    "INSERT INTO jobs SELECT n, n, '{\"n\":' || n || '}', " priority " FROM numbers"
#define DUE(order) "SELECT id FROM jobs WHERE due < 1000000 ORDER BY " order " LIMIT 250"
#define CLAIM "UPDATE jobs SET due = due + 1000000 WHERE id "
#define WORK(order, priority)                                                                      \
    {                                                                                              \
        FILL(order, priority), CLAIM "IN (" DUE(order) ") RETURNING id, data",                     \
            CLAIM "= ANY (ARRAY(" DUE(order) " FOR UPDATE SKIP LOCKED)) RETURNING id, data"        \
    }

static const struct work {
    const char *fill, *sqlite_claim, *postgres_claim;
} PLAIN = WORK("due, id", "NULL"), BY_PRIORITY = WORK("priority DESC, due, id", "n % 10");

static void check(bool condition, const char *complaint) {
    if (condition) return;
    fprintf(stderr, "durable_sql: %s\n", complaint);
    exit(1);
}

static void report(lsched_nanos start, int64_t sum) {
    printf("drained_per_s=%.3f\n", JOBS / nanos_to_seconds(nanos_now() - start));
    check(sum == (int64_t)JOBS * (JOBS + 1) / 2, "jobs were lost or repeated");
}

static void execute(sqlite3 *db, const char *sql) {
    bool done = sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK;
    check(done, sqlite3_errmsg(db));
}

static void drain_sqlite(const char *path, const struct work *work) {
    sqlite3 *db;
    sqlite3_stmt *claim, *finish;
    sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                    NULL);
    execute(db,
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;"
            "CREATE TABLE jobs (id integer PRIMARY KEY, due bigint, data text, priority integer)");
    execute(db, work->fill);
    sqlite3_prepare_v2(db, work->sqlite_claim, -1, &claim, NULL);
    sqlite3_prepare_v2(db, "DELETE FROM jobs WHERE id = ?", -1, &finish, NULL);
    int64_t sum = 0, ids[BATCH];
    lsched_nanos start = nanos_now();
    for (int count = BATCH; count > 0;) {
        for (count = 0; sqlite3_step(claim) == SQLITE_ROW; count++)
            sum += ids[count] = sqlite3_column_int64(claim, 0);
        sqlite3_reset(claim);
        execute(db, "BEGIN");
        for (int i = 0; i < count; i++) {
            sqlite3_bind_int64(finish, 1, ids[i]);
            check(sqlite3_step(finish) == SQLITE_DONE, "cannot delete");
            sqlite3_reset(finish);
        }
        execute(db, "COMMIT");
    }
    report(start, sum);
    sqlite3_finalize(claim);
    sqlite3_finalize(finish);
    sqlite3_close(db);
}

static PGresult *checked(PGresult *result) {
    check(PQresultStatus(result) != PGRES_FATAL_ERROR, PQresultErrorMessage(result));
    return result;
}

static void drain_postgres(const char *address, const struct work *work) {
    PGconn *db = PQconnectdb(address);
    PQclear(checked(PQexec(
        db, "SET enable_seqscan = off; SET enable_bitmapscan = off;"
            "CREATE TABLE jobs (id bigint PRIMARY KEY, due bigint, data text, priority integer)")));
    PQclear(checked(PQexec(db, work->fill)));
    PQclear(checked(PQprepare(db, "claim", work->postgres_claim, 0, NULL)));
    PQclear(checked(PQprepare(db, "finish", "DELETE FROM jobs WHERE id = ANY ($1)", 0, NULL)));
    int64_t sum = 0;
    lsched_nanos start = nanos_now();
    for (int count = BATCH; count > 0;) {
        char ids[BATCH * sizeof ",100000" + sizeof "{0}"], *end = stpcpy(ids, "{0");
        PGresult *jobs = checked(PQexecPrepared(db, "claim", 0, NULL, NULL, NULL, 0));
        count = PQntuples(jobs);
        for (int i = 0; i < count; i++) {
            sum += strtoll(PQgetvalue(jobs, i, 0), NULL, 10);
            end = stpcpy(stpcpy(end, ","), PQgetvalue(jobs, i, 0));
        }
        stpcpy(end, "}");
        PQclear(jobs);
        PQclear(checked(PQexecPrepared(db, "finish", 1, (const char *[]){ids}, NULL, NULL, 0)));
    }
    report(start, sum);
    PQfinish(db);
}

int main(int argc, char **argv) {
    check(argc > 2, "run it through durable.lua");
    (strstr(argv[2], "://") ? drain_postgres : drain_sqlite)(
        argv[2], strcmp(argv[1], "priority") == 0 ? &BY_PRIORITY : &PLAIN);
}
