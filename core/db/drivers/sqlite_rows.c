#include "core/db/drivers/sqlite_rows.h"

#include <stdlib.h>

struct table {
    sqlite3_vtab base;
    struct query **current;
};

struct cursor {
    sqlite3_vtab_cursor base;
    struct query *query;
    size_t index;
};

static int connect_table(sqlite3 *db, void *current, int count, const char *const *words,
                         sqlite3_vtab **connected, char **error) {
    (void)count, (void)words, (void)error;
    int status = sqlite3_declare_vtab(db, "CREATE TABLE sched_rows (a, b, c)");
    if (status != SQLITE_OK) return status;
    struct table *table = malloc(sizeof *table);
    if (!table) return SQLITE_NOMEM;
    *table = (struct table){.current = current};
    *connected = &table->base;
    return SQLITE_OK;
}

static int plan(sqlite3_vtab *table, sqlite3_index_info *choice) {
    (void)table, (void)choice;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table) {
    free(table);
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **opened) {
    struct cursor *cursor = malloc(sizeof *cursor);
    if (!cursor) return SQLITE_NOMEM;
    *cursor = (struct cursor){.query = *((struct table *)table)->current};
    *opened = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor) {
    free(cursor);
    return SQLITE_OK;
}

static int is_past_end(sqlite3_vtab_cursor *base) {
    const struct cursor *cursor = (struct cursor *)base;
    return !cursor->query || cursor->index >= cursor->query->times;
}

static int move_to(struct cursor *cursor, size_t index) {
    cursor->index = index;
    if (!is_past_end(&cursor->base)) query_bind(cursor->query, index);
    return SQLITE_OK;
}

static int first(sqlite3_vtab_cursor *cursor, int number, const char *text, int count,
                 sqlite3_value **values) {
    (void)number, (void)text, (void)count, (void)values;
    return move_to((struct cursor *)cursor, 0);
}

static int next(sqlite3_vtab_cursor *cursor) {
    return move_to((struct cursor *)cursor, ((struct cursor *)cursor)->index + 1);
}

static int column(sqlite3_vtab_cursor *cursor, sqlite3_context *result, int number) {
    const struct datum *value = &((struct cursor *)cursor)->query->arguments[number];
    if (value->type == DATUM_INTEGER)
        sqlite3_result_int64(result, value->integer);
    else
        sqlite3_result_text(result, value->text, -1, SQLITE_STATIC);
    return SQLITE_OK;
}

static int rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *id) {
    *id = (sqlite3_int64)((struct cursor *)cursor)->index;
    return SQLITE_OK;
}

int sqlite_rows_register(sqlite3 *db, struct query **current) {
    static const sqlite3_module MODULE = {.xConnect = connect_table,
                                          .xBestIndex = plan,
                                          .xDisconnect = disconnect_table,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = first,
                                          .xNext = next,
                                          .xEof = is_past_end,
                                          .xColumn = column,
                                          .xRowid = rowid};
    return sqlite3_create_module(db, "sched_rows", &MODULE, (void *)current);
}
