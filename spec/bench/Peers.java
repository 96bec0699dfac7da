// The JDK's schedulers as contestants: java Peers stpe|forkjoin WORKLOAD
// The sizes, the delays and the proof of work are those of common.lua.

import static java.util.concurrent.TimeUnit.MICROSECONDS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicLong;

/** One run of one workload, on a pool of its own. */
public final class Peers {
    static final int WORKERS = 2;
    static final int SAMPLE = 1000;
    static final int CHURN_PENDING = 100_000;
    static final int CHURN_PAIRS = 2_000_000;
    static final int ONE_SHOTS = 1_000_000;
    static final int PERIODIC_TASKS = 10_000;
    static final int PERIODIC_RUNS = 400;
    static final int LATE_RUNS = 3000;
    static final int IDLE_TASKS = 10_000;
    static final int IDLE_SECONDS = 5;
    static final int SETTLE_MILLISECONDS = 300;
    static final int DELAYS = 65536;
    static final int ROUND_TRIPS = 50_000;
    static final int WARM_UPS = 3;

    /** Throwing is how a periodic task ends itself. One instance spares it the stack traces. */
    static final RuntimeException LAST_RUN = new RuntimeException();

    final ScheduledExecutorService pool;
    final boolean warmingUp;
    final long[] delays = new long[DELAYS];
    final AtomicLong tally = new AtomicLong();

    Peers(String kind, boolean warmingUp) {
        this.warmingUp = warmingUp;
        pool = switch (kind) {
            case "stpe" -> {
                var executor = new ScheduledThreadPoolExecutor(WORKERS);
                executor.setRemoveOnCancelPolicy(true);
                yield executor;
            }
            // The cast compiles on JDK 17 and succeeds from JDK 25.
            case "forkjoin" -> (ScheduledExecutorService) new ForkJoinPool(WORKERS);
            default -> throw new IllegalArgumentException("unknown pool: " + kind);
        };
    }

    static void check(boolean holds, String otherwise) {
        if (!holds) throw new IllegalStateException(otherwise);
    }

    /** step + 2 * step + ... + last */
    static long series(long step, long last) {
        return (step + last) * (last / step) / 2;
    }

    static Map<String, Double> rate(long count, long start) {
        return Map.of("million_per_s", 1e3 * count / (System.nanoTime() - start));
    }

    /** The number that follows `label` at the start of a line. */
    static long field(Path file, String label) throws IOException {
        for (String line : Files.readAllLines(file)) {
            if (!line.startsWith(label)) continue;
            return Long.parseLong(line.substring(label.length()).trim().split(" ")[0]);
        }
        throw new IOException(file + " has no " + label);
    }

    /** One counter of every thread. They are kept apart because the JVM's threads come and go. */
    static Map<File, Long> perThread(String file, String label) throws IOException {
        var counts = new HashMap<File, Long>();
        for (File thread : new File("/proc/self/task").listFiles()) {
            try {
                counts.put(thread, field(thread.toPath().resolve(file), label));
            } catch (IOException unreadable) {
                if (thread.exists()) throw unreadable;
            }
        }
        return counts;
    }

    static double growth(Map<File, Long> before, Map<File, Long> after) {
        long sum = 0;
        for (File thread : after.keySet()) {
            sum += after.get(thread) - before.getOrDefault(thread, 0L);
        }
        return sum;
    }

    /** The JDK's own figure for the process moves in steps of 10 ms, which is too coarse. */
    static Map<File, Long> cpuNanos() throws IOException {
        return perThread("schedstat", "");
    }

    static Map<File, Long> contextSwitches() throws IOException {
        return perThread("status", "voluntary_ctxt_switches:");
    }

    static long residentBytes() throws Exception {
        System.gc();
        Thread.sleep(SETTLE_MILLISECONDS); // the heap is given back in the background
        return field(Path.of("/proc/self/status"), "VmRSS:") * 1024;
    }

    int scaled(int size) {
        return warmingUp ? size / 10 : size;
    }

    void drawDelays(long low, long high) {
        long state = 1;
        for (int i = 0; i < DELAYS; i++) {
            state = (state * 1664525 + 1013904223) & 0xffffffffL;
            delays[i] = low + (long) ((high - low) * (state / 0x1p32));
        }
    }

    Future<?> oneShot(int i) {
        return pool.schedule(() -> {
            if (i % SAMPLE == 0) tally.addAndGet(i);
        }, delays[i % DELAYS], NANOSECONDS);
    }

    /** Returns once the pool has taken in every earlier call and started all that is due. */
    void catchUp(int milliseconds) throws Exception {
        pool.schedule(() -> {}, milliseconds, MILLISECONDS).get();
    }

    long pending() throws Exception {
        return pool instanceof ScheduledThreadPoolExecutor executor
                ? executor.getQueue().size()
                : (Long) ForkJoinPool.class.getMethod("getDelayedTaskCount").invoke(pool);
    }

    /** ForkJoinPool's count is an estimate that lags, and may include the task of catchUp. */
    void checkPending(long count) throws Exception {
        for (int tries = 0; tries < 10; tries++) {
            long pending = pending();
            if (pending == count || pending == count + 1) return;
            catchUp(50);
        }
        check(false, "tasks were lost");
    }

    Map<String, Double> churn() throws Exception {
        int pairs = scaled(CHURN_PAIRS);
        var ring = new Future<?>[CHURN_PENDING];
        drawDelays(SECONDS.toNanos(60), SECONDS.toNanos(120));
        for (int i = 1; i <= CHURN_PENDING; i++) ring[i % CHURN_PENDING] = oneShot(i);

        long start = System.nanoTime();
        for (int i = CHURN_PENDING + 1; i <= CHURN_PENDING + pairs; i++) {
            check(ring[i % CHURN_PENDING].cancel(false), "a cancel failed");
            ring[i % CHURN_PENDING] = oneShot(i);
        }
        catchUp(1);
        var figures = rate(pairs, start);
        checkPending(CHURN_PENDING);
        return figures;
    }

    Map<String, Double> burst() throws Exception {
        int count = scaled(ONE_SHOTS);
        drawDelays(0, MILLISECONDS.toNanos(10));
        long start = System.nanoTime();
        for (int i = 1; i <= count; i++) oneShot(i);
        catchUp(10); // a pool that is shutting down drains more slowly
        pool.shutdown();
        check(pool.awaitTermination(60, SECONDS), "the tasks did not finish");
        var figures = rate(count, start);
        check(tally.get() == series(SAMPLE, count), "tasks were lost");
        return figures;
    }

    Map<String, Double> periodic() throws Exception {
        int times = scaled(PERIODIC_RUNS);
        var unfinished = new CountDownLatch(PERIODIC_TASKS);
        long start = System.nanoTime();
        for (int next = 1; next <= PERIODIC_TASKS; next++) {
            int i = next;
            pool.scheduleAtFixedRate(new Runnable() {
                int runs;

                public void run() {
                    if (++runs < times) return;
                    tally.addAndGet(i);
                    unfinished.countDown();
                    throw LAST_RUN;
                }
            }, 100, 100, MICROSECONDS);
        }
        unfinished.await();
        var figures = rate(PERIODIC_TASKS * times, start);
        check(tally.get() == series(1, PERIODIC_TASKS), "runs were lost");
        return figures;
    }

    Map<String, Double> late() throws Exception {
        long period = MICROSECONDS.toNanos(warmingUp ? 20 : 1000);
        var nanos = new long[LATE_RUNS];
        var unfinished = new CountDownLatch(1);
        var task = pool.scheduleAtFixedRate(new Runnable() {
            int runs;

            public void run() {
                nanos[runs] = System.nanoTime();
                if (++runs < LATE_RUNS) return;
                unfinished.countDown();
                throw LAST_RUN;
            }
        }, MILLISECONDS.toNanos(50), period, NANOSECONDS);
        // Each reading is early by the time between its two clock reads, so the latest is best.
        long firstDue = Long.MIN_VALUE;
        for (int i = 0; i < 100; i++) {
            firstDue = Math.max(firstDue, System.nanoTime() + task.getDelay(NANOSECONDS));
        }
        var cpu = cpuNanos();
        long start = System.nanoTime();
        unfinished.await();
        double cpuShare = growth(cpu, cpuNanos()) / (System.nanoTime() - start);

        for (int run = 0; run < LATE_RUNS; run++) nanos[run] -= firstDue + run * period;
        Arrays.sort(nanos);
        check(warmingUp || nanos[0] >= 0, "a run started early");
        return Map.of("p50_us", nanos[LATE_RUNS / 2] / 1e3,
                "p99_us", nanos[LATE_RUNS * 99 / 100] / 1e3, "cpu_percent", 100 * cpuShare);
    }

    Map<String, Double> memory() throws Exception {
        drawDelays(SECONDS.toNanos(60), SECONDS.toNanos(120));
        long before = residentBytes();
        for (int i = 1; i <= ONE_SHOTS; i++) oneShot(i);
        catchUp(1);
        long bytes = residentBytes() - before;
        checkPending(ONE_SHOTS);
        return Map.of("bytes_per_task", (double) bytes / ONE_SHOTS);
    }

    Map<String, Double> idle() throws Exception {
        drawDelays(SECONDS.toNanos(3600), SECONDS.toNanos(3600));
        for (int i = 1; i <= IDLE_TASKS; i++) oneShot(i);
        Thread.sleep(SETTLE_MILLISECONDS);
        var before = contextSwitches();
        SECONDS.sleep(IDLE_SECONDS);
        double wakeups = growth(before, contextSwitches()) - 1; // one is this thread's own sleep
        checkPending(IDLE_TASKS);
        return Map.of("wakeups", wakeups);
    }

    Map<String, Double> roundTrip() throws Exception {
        int count = warmingUp ? ROUND_TRIPS / 5 : ROUND_TRIPS;
        long start = System.nanoTime();
        for (int i = 1; i <= count; i++) oneShot(i).get();
        double rate = 1e6 * count / (System.nanoTime() - start);
        check(tally.get() == series(SAMPLE, count), "runs were lost");
        return Map.of("thousand_per_s", rate);
    }

    Map<String, Double> run(String workload) throws Exception {
        try {
            return switch (workload) {
                case "churn" -> churn();
                case "burst" -> burst();
                case "periodic" -> periodic();
                case "late" -> late();
                case "memory" -> memory();
                case "idle" -> idle();
                case "round_trip" -> roundTrip();
                default -> throw new IllegalArgumentException("unknown workload: " + workload);
            };
        } finally {
            pool.shutdownNow();
            pool.awaitTermination(60, SECONDS);
        }
    }

    public static void main(String[] args) throws Exception {
        check(args.length == 2, "usage: Peers stpe|forkjoin WORKLOAD");
        String kind = args[0], workload = args[1];
        if (!workload.equals("memory") && !workload.equals("idle")) {
            for (int i = 0; i < WARM_UPS; i++) new Peers(kind, true).run(workload);
            Thread.sleep(SETTLE_MILLISECONDS); // lets the compiler finish
        }
        new Peers(kind, false).run(workload).forEach(
                (key, value) -> System.out.printf(Locale.ROOT, "%s=%.3f%n", key, value));
    }
}
