/* The C API as a contestant: build/bench/c_api WORKLOAD
 * The sizes, the delays and the proof of work are those of common.lua. */
#include "lsched.h"

#include <glob.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    WORKERS = 2,
    SAMPLE = 1000,
    CHURN_PENDING = 100000,
    CHURN_PAIRS = 2000000,
    ONE_SHOTS = 1000000,
    PERIODIC_TASKS = 10000,
    PERIODIC_RUNS = 400,
    LATE_RUNS = 3000,
    IDLE_TASKS = 10000,
    IDLE_SECONDS = 5,
    SETTLE_MICROSECONDS = 300000,
    DELAYS = 65536,
    ROUND_TRIPS = 50000,
};

static lsched *pool;
static lsched_nanos delays[DELAYS];
static atomic_long tally;

static void check(bool holds, const char *otherwise) {
    if (holds) return;
    fprintf(stderr, "c_api: %s\n", otherwise);
    exit(EXIT_FAILURE);
}

static void report(const char *key, double value) {
    printf("%s=%.3f\n", key, value);
}

static void report_rate(long count, lsched_nanos start) {
    report("million_per_s", 1e3 * (double)count / (double)(lsched_now(pool) - start));
}

static void draw_delays(lsched_nanos low, lsched_nanos high) {
    uint32_t state = 1;
    for (int i = 0; i < DELAYS; i++) {
        state = state * 1664525 + 1013904223;
        delays[i] = low + (lsched_nanos)((double)(high - low) * (state / 0x1p32));
    }
}

/* step + 2 * step + ... + last */
static long series(long step, long last) {
    return (step + last) * (last / step) / 2;
}

/* Adds up one field of the status files that match `pattern`. */
static long status_sum(const char *pattern, const char *field) {
    glob_t paths;
    check(glob(pattern, 0, NULL, &paths) == 0, "cannot list /proc");
    long sum = 0;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        FILE *file = fopen(paths.gl_pathv[i], "r");
        check(file, "cannot read /proc");
        for (char line[256]; fgets(line, sizeof line, file);)
            if (strncmp(line, field, strlen(field)) == 0)
                sum += strtol(line + strlen(field), NULL, 10);
        fclose(file);
    }
    globfree(&paths);
    return sum;
}

static long resident_bytes(void) {
    return status_sum("/proc/self/status", "VmRSS:") * 1024;
}

static long context_switches(void) {
    return status_sum("/proc/self/task/*/status", "voluntary_ctxt_switches:");
}

static void finish(void) {
    check(lsched_wait_idle(pool, 60 * LSCHED_SECOND), "the tasks did not finish");
}

static void check_pending(uint64_t count) {
    check(lsched_stats(pool).pending == count, "tasks were lost");
}

static void sample(void *data, struct lsched_run *run) {
    (void)run;
    intptr_t i = (intptr_t)data;
    if (i % SAMPLE == 0) tally += i;
}

static lsched_id one_shot(intptr_t i) {
    return lsched_after(pool, delays[i % DELAYS], sample, (void *)i);
}

static void churn(void) {
    static lsched_id ring[CHURN_PENDING];
    draw_delays(60 * LSCHED_SECOND, 120 * LSCHED_SECOND);
    for (int i = 1; i <= CHURN_PENDING; i++) ring[i % CHURN_PENDING] = one_shot(i);

    lsched_nanos start = lsched_now(pool);
    for (int i = CHURN_PENDING + 1; i <= CHURN_PENDING + CHURN_PAIRS; i++) {
        lsched_id *oldest = &ring[i % CHURN_PENDING];
        check(lsched_cancel(pool, *oldest), "a cancel failed");
        *oldest = one_shot(i);
    }
    report_rate(CHURN_PAIRS, start);
    check_pending(CHURN_PENDING);
}

static void burst(void) {
    draw_delays(0, 10 * LSCHED_MILLISECOND);
    lsched_nanos start = lsched_now(pool);
    for (int i = 1; i <= ONE_SHOTS; i++) one_shot(i);
    finish();
    report_rate(ONE_SHOTS, start);
    check(tally == series(SAMPLE, ONE_SHOTS), "tasks were lost");
    check(lsched_stats(pool).completed == ONE_SHOTS, "tasks were lost");
}

struct counter {
    int i, runs;
};

static void count_run(void *data, struct lsched_run *run) {
    struct counter *counter = data;
    if (++counter->runs < PERIODIC_RUNS) return;
    tally += counter->i;
    run->last = true;
}

static void periodic(void) {
    static struct counter counters[PERIODIC_TASKS];
    const lsched_nanos period = 100 * LSCHED_MICROSECOND;
    lsched_nanos start = lsched_now(pool);
    for (int i = 0; i < PERIODIC_TASKS; i++) {
        counters[i].i = i + 1;
        lsched_every_rate(pool, period, period, count_run, &counters[i]);
    }
    finish();
    report_rate((long)PERIODIC_TASKS * PERIODIC_RUNS, start);
    check(tally == series(1, PERIODIC_TASKS), "runs were lost");
}

struct lateness {
    int runs;
    lsched_nanos first_due, of_run[LATE_RUNS];
};

static void record_lateness(void *data, struct lsched_run *run) {
    lsched_nanos now = lsched_now(run->pool);
    struct lateness *late = data;
    if (late->runs == 0) late->first_due = run->due;
    late->of_run[late->runs] = now - late->first_due - late->runs * LSCHED_MILLISECOND;
    run->last = ++late->runs == LATE_RUNS;
}

static int compare_nanos(const void *left, const void *right) {
    lsched_nanos a = *(const lsched_nanos *)left, b = *(const lsched_nanos *)right;
    return (a > b) - (a < b);
}

static void late(void) {
    static struct lateness late;
    lsched_every_rate(pool, 50 * LSCHED_MILLISECOND, LSCHED_MILLISECOND, record_lateness, &late);
    clock_t cpu = clock();
    lsched_nanos start = lsched_now(pool);
    finish();
    double cpu_nanos = 1e9 * (double)(clock() - cpu) / CLOCKS_PER_SEC;
    report("cpu_percent", 100 * cpu_nanos / (double)(lsched_now(pool) - start));

    check(late.runs == LATE_RUNS, "runs were lost");
    qsort(late.of_run, LATE_RUNS, sizeof *late.of_run, compare_nanos);
    check(late.of_run[0] >= 0, "a run started early");
    lsched_nanos p50 = late.of_run[LATE_RUNS / 2], p99 = late.of_run[LATE_RUNS * 99 / 100];
    report("p50_us", (double)p50 / 1e3);
    report("p99_us", (double)p99 / 1e3);
}

static void precise(void) {
    struct lsched_config config = lsched_get_config(pool);
    config.precise = true;
    check(lsched_configure(pool, &config) == LSCHED_OK, "cannot set precise");
    late();
}

static void memory(void) {
    draw_delays(60 * LSCHED_SECOND, 120 * LSCHED_SECOND);
    long before = resident_bytes();
    for (int i = 1; i <= ONE_SHOTS; i++) one_shot(i);
    usleep(SETTLE_MICROSECONDS);
    report("bytes_per_task", (double)(resident_bytes() - before) / ONE_SHOTS);
    check_pending(ONE_SHOTS);
}

static void idle(void) {
    draw_delays(3600 * LSCHED_SECOND, 3600 * LSCHED_SECOND);
    for (int i = 1; i <= IDLE_TASKS; i++) one_shot(i);
    usleep(SETTLE_MICROSECONDS);
    long before = context_switches();
    sleep(IDLE_SECONDS);
    report("wakeups",
           (double)(context_switches() - before - 1)); /* one is this thread's own sleep */
    check_pending(IDLE_TASKS);
}

static void round_trip(void) {
    lsched_nanos start = lsched_now(pool);
    for (int i = 1; i <= ROUND_TRIPS; i++) lsched_wait(pool, one_shot(i), LSCHED_NEVER);
    report("thousand_per_s", 1e6 * ROUND_TRIPS / (double)(lsched_now(pool) - start));
    check(tally == series(SAMPLE, ROUND_TRIPS), "runs were lost");
}

static const struct workload {
    const char *name;
    void (*run)(void);
} workloads[] = {
    {"churn", churn}, {"burst", burst},           {"periodic", periodic},
    {"late", late},   {"precise", precise},       {"memory", memory},
    {"idle", idle},   {"round_trip", round_trip}, {NULL, NULL},
};

int main(int argc, char **argv) {
    const struct workload *workload = workloads;
    while (workload->name && (argc != 2 || strcmp(workload->name, argv[1]) != 0)) workload++;
    check(workload->name, "usage: c_api churn|burst|periodic|late|precise|memory|idle|round_trip");

    struct lsched_config config = lsched_defaults();
    config.workers = WORKERS;
    check(lsched_create(&config, &pool) == LSCHED_OK, "cannot create the scheduler");
    workload->run();
    lsched_destroy(pool);
    return EXIT_SUCCESS;
}
