/* Cache-line transfers per construct at 2, 8 and 64 threads, as counted by a
 * runtime built with `--cfg count_lines` (see rt/src/sync/counted.rs). */
#include <omp.h>
#include <stdint.h>
#include <stdio.h>

uint64_t rvjit_work(uint64_t ticks), rvjit_transfers(void);

enum { REPEATS = 10, CHUNKS_PER_THREAD = 20, CHUNK_TICKS = 5 };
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

static void dynamic_loop(void) {
    for (int n = 0; n < REPEATS; n++) {
#pragma omp parallel for schedule(dynamic)
        for (int i = 0; i < CHUNKS_PER_THREAD * omp_get_max_threads(); i++) rvjit_work(CHUNK_TICKS);
    }
}

static void monotonic_loop(void) {
    for (int n = 0; n < REPEATS; n++) {
#pragma omp parallel for schedule(monotonic : dynamic)
        for (int i = 0; i < CHUNKS_PER_THREAD * omp_get_max_threads(); i++) rvjit_work(CHUNK_TICKS);
    }
}

static void report(const char *name, void (*work)(void), int useful_ticks) {
    printf("%-18s", name);
    for (int threads = 2; threads <= 64; threads *= threads == 2 ? 4 : 8) {
        uint64_t transfers[2], path[2];
        omp_set_num_threads(threads);
        for (int round = 0; round < 2; round++) work(), path[round] = rvjit_work(0), transfers[round] = rvjit_transfers();
        printf("%10.1f%8.1f", (double)(path[1] - path[0]) / REPEATS - useful_ticks,
               (double)(transfers[1] - transfers[0]) / REPEATS / threads);
    }
    printf("\n");
}

int main(void) {
    printf("Transfers on the critical path, and per thread\n");
    printf("%-18s%18s%18s%18s\n", "", "2 threads", "8 threads", "64 threads");
    report("fork_join", fork_join, 0);
    report("barrier", barrier, 0);
    report("single", single, 0);
    report("static_reduction", static_reduction, 0);
    report("dynamic_loop", dynamic_loop, CHUNKS_PER_THREAD * CHUNK_TICKS);
    report("monotonic_loop", monotonic_loop, CHUNKS_PER_THREAD * CHUNK_TICKS);
}
