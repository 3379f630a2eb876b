/* The data for kernels, and one rvcount span for each. The floats that are summed
 * hold small whole numbers, so no result depends on the order of a sum. */
#include <math.h>
#include "../workloads/workload.h"

#define KERNEL __attribute__((noinline))
#define PRAGMA(text) _Pragma(#text)
#define PARALLEL PRAGMA(omp parallel for)
#define REDUCING(clause) PRAGMA(omp parallel for reduction(clause))
enum { N = 60013, SIDE = 200 };

static uint8_t *bytes;
static float *x, *y;
static double *wide;
static int *whole;
static void *out;

static void prepare(void) {
    bytes = malloc(4 * N), x = malloc(16 * N), y = malloc(16 * N), wide = malloc(16 * N), whole = malloc(4 * N);
    out = calloc(8, N);
    uint32_t state = 1;
    for (int i = 0; i < 4 * N; i++) {
        state = state * 1664525 + 1013904223;
        bytes[i] = state >> 24, x[i] = (int)(state >> 29) - 3, y[i] = state >> 20 & 3;
        wide[i / 2] = state >> 22, whole[i / 4] = (state >> 8) % N;
    }
}

/* Ends a kernel's span, and prints its result with a hash of all that it may have written. */
static void report(const char *name, double result) {
    mark(name);
    uint32_t hash = 0;
    for (int i = 0; i < 2 * N; i++) hash = hash * 31 + ((volatile uint32_t *)out)[i];
    printf("%s %.0f %08x\n", name, result, hash);
    mark("setup");
}
#define RUN(kernel, ...) (kernel(__VA_ARGS__, out), report(#kernel, 0))
#define REDUCE(kernel, ...) report(#kernel, kernel(__VA_ARGS__))
