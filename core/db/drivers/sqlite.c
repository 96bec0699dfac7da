/* The database in a file. It may be the application's own database, so everything here is named
 * sched_, and user_version is left alone. Statements can call sched_now(), the time in
 * microseconds. */
#include "core/base/nanos.h"
#include "core/db/drivers/sqlite_rows.h"
#include "core/db/drivers/statement_cache.h"

#include <ctype.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* SQLite's own pauses grow to 100 ms, and a busy neighbour would win the lock every time. */
#define LOCK_PAUSE (500 * LSCHED_MICROSECOND)

enum { STEPS_BETWEEN_CHECKS = 100000, CHECKPOINT_PAGES = 8000 };

static const char *const STEPS[] = {"BEGIN IMMEDIATE", "COMMIT", "ROLLBACK"};

struct file {
    struct db base;
    sqlite3 *db;
    sqlite3 *lock_holder; /* holds the write lock during a checkpoint; opened on first need */
    struct statement_cache statements;
    sqlite3_stmt *read_version;
    struct query *rows; /* gives sched_rows its rows */
    int descriptor;     /* SQLite's, once the log is open; or -1 */
    int64_t data_version;
    lsched_nanos locked_since;
};

static bool fail(struct file *file) {
    int code = sqlite3_errcode(file->db), cause = sqlite3_system_errno(file->db);
    bool by_system = cause && (code == SQLITE_CANTOPEN || code == SQLITE_IOERR);
    snprintf(file->base.error, sizeof file->base.error, "%s%s%s", sqlite3_errmsg(file->db),
             by_system ? ": " : "", by_system ? strerror(cause) : "");
    if (code == SQLITE_CONSTRAINT || code == SQLITE_TOOBIG) file->base.failure = FAILURE_REJECTED;
    if (code == SQLITE_FULL) file->base.failure = FAILURE_FULL;
    if (strstr(file->base.error, "no such ") || strstr(file->base.error, "has no column"))
        file->base.failure = FAILURE_STALE;
    return false;
}

static bool is_in_memory(const struct file *file) {
    return strncmp(file->base.options.where, DB_IN_MEMORY, strlen(DB_IN_MEMORY)) == 0;
}

/* ---- Callbacks ---- */

static int is_out_of_time(void *context) {
    const struct file *file = context;
    return nanos_now() >= *file->base.options.deadline;
}

static int wait_for_lock(void *context, int tries) {
    struct file *file = context;
    if (tries == 0) file->locked_since = nanos_now();
    nanosleep(&(struct timespec){.tv_nsec = LOCK_PAUSE}, NULL);
    return nanos_now() - file->locked_since < file->base.options.timeout && !is_out_of_time(file);
}

static void read_clock(sqlite3_context *call, int count, sqlite3_value **arguments) {
    (void)count, (void)arguments;
    sqlite3_result_int64(call, nanos_read(CLOCK_REALTIME) / LSCHED_MICROSECOND);
}

/* In place of SQLite's automatic checkpoint. Before 3.51.3, a checkpoint that begins while another
 * connection's commit starts the log afresh takes the new pages for copied, and they are lost (the
 * "WAL-reset bug"). So the write lock is held throughout, by a second connection: the checkpoint
 * modes that take that lock go on without it when it is busy. If it is, a later commit tries. */
static int checkpoint(void *context, sqlite3 *db, const char *name, int pages) {
    struct file *file = context;
    if (pages < CHECKPOINT_PAGES) return SQLITE_OK;
    if (!file->lock_holder &&
        sqlite3_open_v2(file->base.options.where, &file->lock_holder,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK) {
        sqlite3_close(file->lock_holder);
        file->lock_holder = NULL;
    } else if (sqlite3_exec(file->lock_holder, STEPS[DB_BEGIN], NULL, NULL, NULL) == SQLITE_OK) {
        sqlite3_wal_checkpoint(db, name);
        sqlite3_exec(file->lock_holder, STEPS[DB_ROLLBACK], NULL, NULL, NULL);
    }
    return SQLITE_OK;
}

/* ---- Keeping the log ----
 *
 * A connection that closes removes the write-ahead log, unless a lock shows that another is open.
 * But a process loses that lock when it closes any descriptor of the file, as after io.open, and
 * would then commit to a log that is gone. So it is backed by a lock that belongs to a descriptor.
 */

/* Opening one of our own would do the same harm when it was closed. SQLite has no call for its
 * own, so this is read from its structure, and checked. -1 if it is not there. */
static int find_descriptor(const struct file *file) {
    struct {
        sqlite3_file base;
        void *vfs, *inode;
        int descriptor;
    } *unix_file = NULL;
    sqlite3_file_control(file->db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&unix_file);
    struct stat opened, named;
    bool is_same = unix_file && fstat(unix_file->descriptor, &opened) == 0 &&
                   stat(file->base.options.where, &named) == 0 && opened.st_dev == named.st_dev &&
                   opened.st_ino == named.st_ino;
    return is_same ? unix_file->descriptor : -1;
}

static void set_shared_lock(const struct file *file, short type) {
    enum { FIRST_SHARED_BYTE = 0x40000002 }; /* of the file format's lock-byte page */
    struct flock lock = {type, SEEK_SET, .l_start = FIRST_SHARED_BYTE, .l_len = 1};
    if (file->descriptor >= 0) fcntl(file->descriptor, F_OFD_SETLK, &lock);
}

/* ---- Statements ---- */

static int note_journal(void *is_wal, int count, char **values, char **names) {
    (void)count, (void)names;
    *(bool *)is_wal = strcmp(values[0], "wal") == 0;
    return 0;
}

/* With a write-ahead log a commit is one sync, and readers hold nobody up. */
static bool set_up(struct db *db) {
    struct file *file = (struct file *)db;
    if (is_in_memory(file)) return true;
    bool is_wal = false;
    int status, tries = 0;
    /* This change does not always call the busy handler. */
    do status = sqlite3_exec(file->db, "PRAGMA journal_mode = WAL", note_journal, &is_wal, NULL);
    while (status == SQLITE_BUSY && wait_for_lock(file, tries++));
    if (status != SQLITE_OK) return fail(file);
    if (!is_wal) {
        strcpy(file->base.error, "SQLite cannot keep a write-ahead log there");
        return false;
    }
    static const char SETTINGS[] =
        "PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;"
        "PRAGMA cache_size = -16384; PRAGMA journal_size_limit = 67108864;"
        "SELECT 1 FROM sqlite_master"; /* opens the log */
    if (sqlite3_exec(file->db, SETTINGS, NULL, NULL, NULL) != SQLITE_OK) return fail(file);
    file->descriptor = find_descriptor(file);
    set_shared_lock(file, F_RDLCK);
    return true;
}

static sqlite3_stmt *prepare(struct file *file, const char *sql) {
    struct statement *statement = statement_cache_find(&file->statements, sql);
    if (statement && statement->prepared) return statement->prepared;
    char *text = statement ? strdup(sql) : NULL;
    if (!text) {
        strcpy(file->base.error, "not enough memory");
        return NULL;
    }
    /* $1 would be a name, numbered by where it first appears. */
    for (char *mark = text; (mark = strchr(mark, '$')); mark++)
        if (isdigit((unsigned char)mark[1])) *mark = '?';
    sqlite3_stmt *prepared;
    if (sqlite3_prepare_v3(file->db, text, -1, SQLITE_PREPARE_PERSISTENT, &prepared, NULL))
        fail(file);
    free(text);
    return statement->prepared = prepared;
}

static void bind(sqlite3_stmt *prepared, const struct datum *arguments) {
    for (int i = sqlite3_bind_parameter_count(prepared); i > 0; i--) {
        const struct datum *argument = &arguments[i - 1];
        if (argument->type == DATUM_INTEGER)
            sqlite3_bind_int64(prepared, i, argument->integer);
        else if (argument->type == DATUM_BYTES)
            sqlite3_bind_blob64(prepared, i, argument->text, argument->size, SQLITE_STATIC);
        else
            sqlite3_bind_text(prepared, i, argument->text, -1, SQLITE_STATIC);
    }
}

static struct datum read_column(sqlite3_value *value) {
    int type = sqlite3_value_type(value);
    if (type == SQLITE_INTEGER) return datum_integer(sqlite3_value_int64(value));
    const char *text = (const char *)sqlite3_value_text(value);
    return type == SQLITE_BLOB ? datum_bytes(text, (size_t)sqlite3_value_bytes(value))
                               : datum_text(text);
}

static void deliver_row(sqlite3_stmt *prepared, const struct query *query, size_t index) {
    struct datum columns[DB_MAX_VALUES];
    for (int i = sqlite3_column_count(prepared); i-- > 0;)
        columns[i] = read_column(sqlite3_column_value(prepared, i));
    query->on_row(query->context, index, columns);
}

static bool run_once(struct file *file, sqlite3_stmt *prepared, struct query *query, size_t index) {
    query_bind(query, index);
    bind(prepared, query->arguments);
    int status;
    while ((status = sqlite3_step(prepared)) == SQLITE_ROW)
        if (query->on_row) deliver_row(prepared, query, index);
    bool done = status == SQLITE_DONE || fail(file);
    sqlite3_reset(prepared);
    if (!done) return false;
    int changed = sqlite3_stmt_readonly(prepared) ? 0 : sqlite3_changes(file->db);
    query->changed += changed;
    if (query->gives_rowid && changed)
        query->on_row(query->context, index,
                      (struct datum[]){datum_integer(sqlite3_last_insert_rowid(file->db))});
    return true;
}

/* SQLite would go on writing where nobody can read. */
static bool is_in_place(struct file *file) {
    int moved = false;
    sqlite3_file_control(file->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved) strcpy(file->base.error, "the file has been moved or removed");
    return !(file->base.broken = moved);
}

static bool run(struct db *db, struct query *query) {
    struct file *file = (struct file *)db;
    if (sqlite3_get_autocommit(file->db) && !is_in_place(file)) return false;
    sqlite3_stmt *prepared = prepare(file, query->sql);
    bool done = prepared;
    file->rows = query->takes_arrays ? query : NULL;
    for (size_t i = 0; done && i < (file->rows ? 1 : query_times(query)); i++)
        done = run_once(file, prepared, query, i);
    file->rows = NULL;
    return done;
}

static bool run_script(struct db *db, const char *sql) {
    struct file *file = (struct file *)db;
    return sqlite3_exec(file->db, sql, NULL, NULL, NULL) == SQLITE_OK || fail(file);
}

static bool take_step(struct db *db, enum db_step step) {
    /* Some failures end the transaction themselves. */
    if (step == DB_ROLLBACK && sqlite3_get_autocommit(((struct file *)db)->db)) return true;
    return run(db, &(struct query){.sql = STEPS[step]});
}

/* ---- The connection ---- */

static bool describe(const char *where, char text[DB_TEXT_SIZE]) {
    snprintf(text, DB_TEXT_SIZE, "%s", where);
    return true;
}

/* A child would believe that it has the locks of its parent's connections. */
static _Atomic int open_files;
static _Atomic pid_t opener;

static struct db *open_file(const struct db_options *options) {
    struct file *file = calloc(1, sizeof *file);
    if (!file) return NULL;
    file->base.options = *options;
    file->base.polled = true;
    file->descriptor = -1;
    if (open_files == 0) opener = getpid();
    open_files++;
    if (opener != getpid()) {
        strcpy(file->base.error, "SQLite was in use when this process was forked; fork first");
        file->base.broken = true;
        return &file->base;
    }
    int flags =
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (options->create ? SQLITE_OPEN_CREATE : 0);
    /* This file system shares a database whose name begins with a slash. */
    char name[DB_TEXT_SIZE];
    snprintf(name, sizeof name, "/%s", options->where);
    bool in_memory = is_in_memory(file);
    if (sqlite3_open_v2(in_memory ? name : options->where, &file->db, flags,
                        in_memory ? "memdb" : NULL) != SQLITE_OK ||
        sqlite_rows_register(file->db, &file->rows) != SQLITE_OK ||
        sqlite3_create_function(file->db, "sched_now", 0, SQLITE_UTF8, NULL, read_clock, NULL,
                                NULL) != SQLITE_OK) {
        file->base.broken = !fail(file);
        return &file->base;
    }
    sqlite3_busy_handler(file->db, wait_for_lock, file);
    sqlite3_wal_hook(file->db, checkpoint, file);
    sqlite3_progress_handler(file->db, STEPS_BETWEEN_CHECKS, is_out_of_time, file);
    return &file->base;
}

static void close_file(struct db *db) {
    struct file *file = (struct file *)db;
    for (size_t i = 0; i < file->statements.count; i++)
        sqlite3_finalize(file->statements.entries[i].prepared);
    free(file->statements.entries);
    sqlite3_finalize(file->read_version);
    sqlite3_close(file->lock_holder);
    set_shared_lock(file, F_UNLCK);
    sqlite3_close(file->db);
    open_files--;
    free(file);
}

static bool listen_for(struct db *db, const char *sql) {
    (void)db, (void)sql;
    return true;
}

static bool changed(struct db *db) {
    struct file *file = (struct file *)db;
    int64_t before = file->data_version;
    if (!file->read_version)
        sqlite3_prepare_v2(file->db, "PRAGMA data_version", -1, &file->read_version, NULL);
    if (sqlite3_step(file->read_version) == SQLITE_ROW)
        file->data_version = sqlite3_column_int64(file->read_version, 0);
    sqlite3_reset(file->read_version);
    return file->data_version != before;
}

static int descriptor(struct db *db) {
    (void)db;
    return -1;
}

__attribute__((visibility("default"))) const struct db_driver lsched_db_driver = {
    LSCHED_VERSION, DB_SQLITE, describe,   strdup,  open_file, set_up, close_file, run,
    run_script,     take_step, listen_for, changed, descriptor};
