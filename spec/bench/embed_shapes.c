/* What each call of lsched_lua.h costs, in microseconds, for a script with few, many and very many
 * tasks or items: build/bench/embed_shapes */
#include "core/base/nanos.h"
#include "lsched_lua.h"

#include <lualib.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 8, CALLS_EACH = 100, MOST = 100000 };

#define PATIENCE (60 * LSCHED_SECOND)

static const char SCRIPT[] = "local calls, prices = 0, {}\n"
                             "for i = 1, %ld do\n"
                             "  prices[i] = i\n"
                             "  sched.every_rate('1h', function() end, { name = 'task ' .. i })\n"
                             "end\n"
                             "return { echo = function(...) return ... end,\n"
                             "  write = function() calls = calls + 1 end,\n"
                             "  read = function() return prices[1] end,\n"
                             "  compute = function() local sum = 0 for i = 1, 1e6 do sum = sum + i "
                             "%% 7 end return sum end }";

static char text[sizeof SCRIPT + 16];
static char path[] = "/tmp/sched-shapes-XXXXXX";
static struct lsched_value items[MOST];
static lsched_script *script;
static lua_State *attached;
static long size;

static void check(bool holds) {
    if (holds) return;
    fputs("embed_shapes: a call failed\n", stderr);
    exit(EXIT_FAILURE);
}

static void log_errors(void *context, enum lsched_log_level level, const char *task,
                       const char *message) {
    (void)context, (void)task;
    if (level == LSCHED_LOG_ERROR) fprintf(stderr, "%s\n", message);
}

static void call_with(const char *name, struct lsched_value argument, lsched_nanos timeout) {
    struct lsched_reply reply;
    check(lsched_script_call(script, name, &argument, 1, timeout, &reply) == LSCHED_CALL_OK);
    lsched_script_free_reply(&reply);
}

/* Each returns how many calls it has made. */

static int call(void) {
    call_with("echo", lsched_string("text"), PATIENCE);
    return 1;
}

static int call_writer(void) {
    call_with("write", items[0], PATIENCE);
    return 1;
}

static int call_reader(void) {
    call_with("read", items[0], PATIENCE);
    return 1;
}

static int call_with_list(void) {
    call_with("echo", (struct lsched_value){LSCHED_VALUE_LIST, (size_t)size, .items = items},
              PATIENCE);
    return 1;
}

static void *call_often(void *unused) {
    for (int i = 0; i < CALLS_EACH; i++) call();
    return unused;
}

static int many_callers(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        check(pthread_create(&threads[i], NULL, call_often, NULL) == 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    return THREADS * CALLS_EACH;
}

static int compute(void) {
    call_with("compute", items[0], LSCHED_NEVER);
    return 1;
}

static int compute_timeout(void) {
    call_with("compute", items[0], PATIENCE);
    return 1;
}

static int reload(void) {
    check(lsched_script_reload(script, PATIENCE));
    return 1;
}

static int reload_text(void) {
    check(lsched_script_reload_text(script, text, PATIENCE));
    return 1;
}

static int script_stats(void) {
    check(lsched_stats(lsched_script_pool(script)).pending >= (uint64_t)size);
    return 1;
}

static int lua_stats(void) {
    check(lsched_stats(lsched_lua_pool(attached)).pending == (uint64_t)size);
    return 1;
}

static int use_metrics(char *metrics) {
    check(metrics != NULL);
    free(metrics);
    return 1;
}

static int script_metrics(void) {
    return use_metrics(lsched_script_metrics(script));
}

static int lua_metrics(void) {
    return use_metrics(lsched_lua_metrics(attached));
}

static double measure(int (*shape)(void)) {
    long calls = 0;
    lsched_nanos started = nanos_now(), spent = 0;
    for (; spent < LSCHED_SECOND / 10; spent = nanos_now() - started) calls += shape();
    return (double)spent / LSCHED_MICROSECOND / (double)calls;
}

#define SHAPE(name)                                                                                \
    {                                                                                              \
#name, name, {                                                                             \
            0                                                                                      \
        }                                                                                          \
    }

int main(void) {
    static const long SIZES[] = {10, 1000, MOST};
    struct lsched_lua_config config = {.workers = 2, .log = log_errors};
    struct {
        const char *name;
        int (*run)(void);
        double costs[3];
    } shapes[] = {
        SHAPE(call),         SHAPE(call_writer),    SHAPE(call_reader),     SHAPE(call_with_list),
        SHAPE(many_callers), SHAPE(compute),        SHAPE(compute_timeout), SHAPE(script_stats),
        SHAPE(lua_stats),    SHAPE(script_metrics), SHAPE(lua_metrics),     SHAPE(reload),
        SHAPE(reload_text)};
    const size_t count = sizeof shapes / sizeof *shapes;
    int file = mkstemp(path);
    for (long i = 0; i < MOST; i++)
        items[i] = (struct lsched_value){LSCHED_VALUE_INTEGER, .integer = i};
    for (size_t n = 0; n < sizeof SIZES / sizeof *SIZES; n++) {
        snprintf(text, sizeof text, SCRIPT, size = SIZES[n]);
        check(pwrite(file, text, strlen(text), 0) > 0); /* each is longer than the last */
        check((script = lsched_script_start(path, &config)) && (attached = luaL_newstate()));
        luaL_openlibs(attached);
        check(lsched_lua_attach(attached, &config) == LSCHED_OK && !luaL_dostring(attached, text));
        call();
        for (size_t i = 0; i < count; i++) shapes[i].costs[n] = measure(shapes[i].run);
        check(lsched_script_stop(script, PATIENCE) == LSCHED_SCRIPT_OK);
        lua_close(attached);
    }
    close(file);
    unlink(path);
    printf("%-18s %10ld %10ld %10ld\n", "us, with tasks:", SIZES[0], SIZES[1], SIZES[2]);
    for (size_t i = 0; i < count; i++)
        printf("%-18s %10.1f %10.1f %10.1f\n", shapes[i].name, shapes[i].costs[0],
               shapes[i].costs[1], shapes[i].costs[2]);
    return EXIT_SUCCESS;
}
