/* Samples resident memory over a run, and says whether it grew. */
#ifndef SPEC_RESIDENT_H
#define SPEC_RESIDENT_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { SANITIZED = true };
#else
enum { SANITIZED = false };
#endif

enum { SLACK_KIB = 1024, SHORTEST_JUDGED_SECONDS = 60 };

struct resident {
    double seconds, next_report;
    long early_peak, late_floor; /* KiB */
};

static inline struct resident resident_begin(double seconds) {
    return (struct resident){.seconds = seconds, .late_floor = LONG_MAX};
}

static inline long resident_kib(void) {
    char line[128], *second;
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file || !fgets(line, sizeof line, file)) abort();
    fclose(file);
    strtol(line, &second, 10);
    return strtol(second, NULL, 10) * (sysconf(_SC_PAGESIZE) / 1024);
}

static inline void resident_sample(struct resident *resident, double elapsed, long tasks) {
    long kib = resident_kib();
    if (elapsed < resident->seconds / 3 && kib > resident->early_peak) resident->early_peak = kib;
    if (elapsed > resident->seconds * 5 / 6 && kib < resident->late_floor)
        resident->late_floor = kib;
    if (elapsed < resident->next_report && elapsed < resident->seconds) return;
    resident->next_report += resident->seconds < 10 ? 1 : resident->seconds / 10;
    printf("%6.1f s %10ld tasks %8ld KiB resident\n", elapsed, tasks, kib);
    fflush(stdout);
}

/* A late low against an early high, so that a burst does not count. Sanitizers keep freed memory.
 */
static inline bool resident_grew(const struct resident *resident) {
    return !SANITIZED && resident->seconds >= SHORTEST_JUDGED_SECONDS &&
           resident->late_floor > resident->early_peak * 11 / 10 + SLACK_KIB;
}

#endif
