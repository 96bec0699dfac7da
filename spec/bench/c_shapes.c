/* What each C call costs, in nanoseconds a task, with few, many and very many tasks, and on shapes
 * of work that the main benchmark lacks: build/bench/c_shapes */
#include "lsched.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { WORKERS = 2, THREADS = 8, MOST = 1000000, LEAST_OPERATIONS = 100000 };

#define HOUR (3600 * LSCHED_SECOND)

static lsched *pool;
static lsched_id ids[MOST];
static long size;
static lsched_nanos started;

static void check(bool holds) {
    if (holds) return;
    fputs("c_shapes: a call failed\n", stderr);
    exit(EXIT_FAILURE);
}

static void nothing(void *data, struct lsched_run *run) {
    (void)data, (void)run;
}

/* Not the pool's clock, which may be virtual. */
static lsched_nanos now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * LSCHED_SECOND + time.tv_nsec;
}

static void start_clock(void) {
    started = now();
}

static void fill(void) {
    for (long i = 0; i < size; i++)
        check((ids[i] = lsched_after(pool, HOUR + i * 7919 % 1000 * LSCHED_SECOND, nothing, NULL)));
}

static void fill_and_start_clock(void) {
    fill();
    start_clock();
}

static void finish(void) {
    check(lsched_wait_idle(pool, 60 * LSCHED_SECOND));
}

/* ---- Calls ---- */

static void every_rate(void) {
    for (long i = 0; i < size; i++)
        check((ids[i] = lsched_every_rate(pool, HOUR, HOUR, nothing, NULL)));
}

static void cancel(void) {
    fill_and_start_clock();
    for (long i = 0; i < size; i++) check(lsched_cancel(pool, ids[i]));
}

static void cancel_first(void) {
    fill_and_start_clock();
    for (long i = 0; i < size; i++) check(lsched_cancel_first(pool));
}

static void due(void) {
    fill_and_start_clock();
    for (long i = 0; i < size; i++) check(lsched_due(pool, ids[i], &(lsched_nanos){0}));
}

static void pause_resume(void) {
    fill_and_start_clock();
    for (long i = 0; i < size; i++)
        check(lsched_pause(pool, ids[i]) == LSCHED_OK && lsched_resume(pool, ids[i]) == LSCHED_OK);
}

static void reschedule(void) {
    fill_and_start_clock();
    for (long i = 0; i < size; i++) check(lsched_reschedule(pool, ids[i], 2 * HOUR) == LSCHED_OK);
}

static void trigger(void) {
    fill_and_start_clock();
    for (long i = 0; i < size; i++) check(lsched_trigger(pool, ids[i]) == LSCHED_OK);
    finish();
}

static void move(void) {
    fill_and_start_clock();
    for (long i = 0; i < size; i++) check(lsched_move(pool, ids[i], LSCHED_HOME) == LSCHED_OK);
}

static void count(void *context, void *data, bool running) {
    (void)data, (void)running;
    ++*(long *)context;
}

static void each(void) {
    fill_and_start_clock();
    long seen = 0;
    lsched_each(pool, count, &seen);
    check(seen == size);
}

static void cron(void) {
    for (long i = 0; i < size; i++)
        check((ids[i] = lsched_cron(pool, "30 2 29 2 *", "Europe/Berlin", nothing, NULL)));
}

static void at(void) {
    for (long i = 0; i < size; i++)
        check((ids[i] = lsched_at(pool, lsched_time(pool) + HOUR, nothing, NULL)));
}

static void timeout(void) {
    struct lsched_task task = {.fn = nothing, .timeout = HOUR};
    for (long i = 0; i < size; i++) check(lsched_schedule(pool, &task, NULL) == LSCHED_OK);
    finish();
}

static void ask_if_interrupted(void *data, struct lsched_run *run) {
    (void)data;
    for (long i = 0; i < size; i++) check(!lsched_interrupted(run));
}

static void interrupted(void) {
    struct lsched_task task = {.fn = ask_if_interrupted, .timeout = HOUR};
    check(lsched_schedule(pool, &task, NULL) == LSCHED_OK);
    finish();
}

static void last_error(void) {
    for (long i = 0; i < size; i++)
        check(!lsched_cron(pool, "61 * * * *", "UTC", nothing, NULL) && *lsched_last_error());
}

static void set_time(void) {
    struct lsched_config config = lsched_defaults();
    config.virtual_clock = true;
    check(lsched_configure(pool, &config) == LSCHED_OK);
    at();
    start_clock();
    check(lsched_set_time(pool, lsched_time(pool) + LSCHED_SECOND) == LSCHED_OK);
}

/* ---- Queues, in memory so that the disk is not what is timed ---- */

static lsched_queue *queue;

static void queue_open(void) {
    for (long i = 0; i < size; i++) {
        lsched_queue *opened;
        check(lsched_queue_open(pool, ":memory:", NULL, &opened) == LSCHED_OK);
        lsched_queue_close(opened);
    }
}

static void queue_submit(void) {
    check(lsched_queue_open(pool, ":memory:", NULL, &queue) == LSCHED_OK);
    start_clock();
    struct lsched_job job = {.handler = "job", .json = "{\"to\": 7}"};
    for (long i = 0; i < size; i++) check(lsched_queue_submit(queue, &job, NULL) == LSCHED_OK);
}

static void queue_cancel(void) {
    queue_submit();
    start_clock();
    for (long id = 1; id <= size; id++) check(lsched_queue_cancel(queue, id) == LSCHED_OK);
}

static const char *post(void *handled, const struct lsched_job *job, struct lsched_run *run) {
    (void)job, (void)run;
    sem_post(handled);
    return NULL;
}

static void queue_handle(void) {
    static sem_t handled;
    sem_init(&handled, false, 0);
    queue_submit();
    start_clock();
    struct lsched_handler handler = {"job", post, &handled, .concurrency = WORKERS};
    check(lsched_queue_handle(queue, &handler) == LSCHED_OK);
    for (long i = 0; i < size; i++) sem_wait(&handled);
}

/* ---- Shapes ---- */

static void run_all(lsched_nanos step) {
    lsched_nanos first = lsched_now(pool) + size * 60;
    for (long i = 0; i < size; i++) {
        struct lsched_task task = {.fn = nothing, .not_before = first + (size - i) * step};
        check(lsched_schedule(pool, &task, NULL) == LSCHED_OK);
    }
    finish();
}

static void equal_deadlines(void) {
    run_all(0);
}

static void descending(void) {
    run_all(1);
}

static void next_link(void *data, struct lsched_run *run) {
    long *left = data;
    if (--*left > 0) check(lsched_after(run->pool, 0, next_link, left));
}

static void chain(void) {
    long left = size;
    check(lsched_after(pool, 0, next_link, &left));
    finish();
}

static void *produce(void *first) {
    for (long i = (lsched_id *)first - ids; i < size; i += THREADS)
        check(lsched_after(pool, 0, nothing, NULL));
    return NULL;
}

static void *await(void *first) {
    for (long i = (lsched_id *)first - ids; i < size; i += THREADS)
        check(lsched_wait(pool, ids[i], 60 * LSCHED_SECOND));
    return NULL;
}

static void on_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) check(pthread_create(&threads[i], NULL, work, &ids[i]) == 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    finish();
}

static void many_producers(void) {
    on_threads(produce);
}

static void many_waiters(void) {
    for (long i = 0; i < size; i++) check((ids[i] = lsched_after(pool, i * 100, nothing, NULL)));
    on_threads(await);
}

static double measure(void (*shape)(void)) {
    struct lsched_config config = lsched_defaults();
    config.workers = WORKERS;
    check(lsched_create(&config, &pool) == LSCHED_OK);
    lsched_prestart(pool);
    lsched_nanos total = 0;
    long operations = 0;
    for (lsched_nanos until = now() + LSCHED_SECOND / 4;
         operations < LEAST_OPERATIONS && now() < until; operations += size) {
        start_clock();
        shape();
        total += now() - started;
        lsched_queue_close(queue);
        queue = NULL;
        for (long i = 0; i < size; i++) lsched_cancel(pool, ids[i]);
    }
    lsched_destroy(pool);
    return (double)total / (double)operations;
}

#define SHAPE(name) SHAPE_UP_TO(name, MOST)
#define SHAPE_UP_TO(name, most)                                                                    \
    { #name, name, most }

int main(void) {
    static const long SIZES[] = {10, 10000, MOST};
    static const struct {
        const char *name;
        void (*run)(void);
        long most;
    } SHAPES[] = {{"after", fill, MOST},
                  SHAPE(every_rate),
                  SHAPE(cancel),
                  SHAPE(cancel_first),
                  SHAPE(due),
                  SHAPE(pause_resume),
                  SHAPE(reschedule),
                  SHAPE(trigger),
                  SHAPE(move),
                  SHAPE(each),
                  SHAPE(equal_deadlines),
                  SHAPE(descending),
                  SHAPE(chain),
                  SHAPE(many_producers),
                  SHAPE(many_waiters),
                  SHAPE(cron),
                  SHAPE(at),
                  SHAPE(set_time),
                  SHAPE(timeout),
                  SHAPE(interrupted),
                  SHAPE(last_error),
                  SHAPE_UP_TO(queue_open, 10),
                  SHAPE_UP_TO(queue_submit, 10000),
                  SHAPE_UP_TO(queue_cancel, 10000),
                  SHAPE_UP_TO(queue_handle, 10000)};
    printf("%-18s %10ld %10ld %10ld\n", "ns, with tasks:", SIZES[0], SIZES[1], SIZES[2]);
    for (size_t i = 0; i < sizeof SHAPES / sizeof *SHAPES; i++) {
        printf("%-18s", SHAPES[i].name);
        for (size_t n = 0; n < sizeof SIZES / sizeof *SIZES && SIZES[n] <= SHAPES[i].most; n++) {
            size = SIZES[n];
            printf(" %10.0f", measure(SHAPES[i].run));
        }
        putchar('\n');
    }
    return EXIT_SUCCESS;
}
