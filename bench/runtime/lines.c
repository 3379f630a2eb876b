/* Cache-line transfers per construct at 2, 8 and 64 threads, as counted by a
 * runtime built with `--cfg count_lines` (see rt/src/sync/counted.rs). */
#include <omp.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>

void rvjit_count_lines(uint64_t *transfers, uint64_t *critical_path);

enum { REPEATS = 20, CHUNKS_PER_THREAD = 20 };
#define KEEP(value) __asm__ volatile("" : : "r"(value))

static void fork_join(void) {
    for (int n = 0; n < REPEATS; n++) {
#pragma omp parallel
        KEEP(0);
    }
}

static void barrier(void) {
#pragma omp parallel
    for (int n = 0; n < REPEATS; n++) {
#pragma omp barrier
    }
}

static void single(void) {
#pragma omp parallel
    for (int n = 0; n < REPEATS; n++) {
#pragma omp single
        KEEP(0);
    }
}

static void static_reduction(void) {
    for (int n = 0; n < REPEATS; n++) {
        int sum = 0;
#pragma omp parallel for reduction(+ : sum)
        for (int i = 0; i < 1000; i++) sum += i;
        KEEP(sum);
    }
}

/* The threads here take turns on a few processors, so the first would steal all
 * of a plain loop. Yielding in each chunk lets them advance together, as threads
 * with a processor each do. */
static void dynamic_loop(void) {
    for (int n = 0; n < REPEATS; n++) {
#pragma omp parallel for schedule(dynamic)
        for (int i = 0; i < CHUNKS_PER_THREAD * omp_get_max_threads(); i++) sched_yield();
    }
}

static void monotonic_loop(void) {
    for (int n = 0; n < REPEATS; n++) {
#pragma omp parallel for schedule(monotonic : dynamic)
        for (int i = 0; i < CHUNKS_PER_THREAD * omp_get_max_threads(); i++) sched_yield();
    }
}

static void report(const char *name, void (*work)(void)) {
    printf("%-18s", name);
    for (int threads = 2; threads <= 64; threads *= threads == 2 ? 4 : 8) {
        uint64_t transfers[2], path[2];
        omp_set_num_threads(threads);
        for (int round = 0; round < 2; round++) work(), rvjit_count_lines(&transfers[round], &path[round]);
        printf("%10.1f%8.1f", (double)(path[1] - path[0]) / REPEATS,
               (double)(transfers[1] - transfers[0]) / REPEATS / threads);
    }
    printf("\n");
}

int main(void) {
    printf("Transfers on the critical path, and per thread\n");
    printf("%-18s%18s%18s%18s\n", "", "2 threads", "8 threads", "64 threads");
    report("fork_join", fork_join);
    report("barrier", barrier);
    report("single", single);
    report("static_reduction", static_reduction);
    report("dynamic_loop", dynamic_loop);
    report("monotonic_loop", monotonic_loop);
}
