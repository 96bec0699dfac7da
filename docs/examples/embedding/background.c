/* A job script beside the application's own work.
 *     cc background.c $(pkg-config --cflags --libs lsched) && ./a.out jobs.lua */
#include <lsched_lua.h>

int main(int argc, char **argv) {
    lsched_script *jobs = lsched_script_start(argc > 1 ? argv[1] : "jobs.lua", NULL);
    if (!jobs) return 1;
    lsched_script_wait(jobs, 60 * LSCHED_SECOND); /* the application's work goes here */
    return lsched_script_stop(jobs, 5 * LSCHED_SECOND) == LSCHED_SCRIPT_OK ? 0 : 1;
}
