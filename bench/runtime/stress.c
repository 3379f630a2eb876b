/* usage: stress [REGIONS]
 * Runs a seeded mix of parallel regions, a million by default, and checks that
 * each runs every iteration exactly as often as it should. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_COUNT = 200 };
static int visits[MAX_COUNT], count, chunk, threads;

static unsigned random_below(unsigned limit) {
    static unsigned long state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 33) % limit;
}

static void visit(int i) { __atomic_fetch_add(&visits[i], 1, __ATOMIC_RELAXED); }

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), abort()))

/* Each kind of region returns how often it visits every iteration. */

static int static_chunks(void) {
#pragma omp parallel for schedule(static, chunk) num_threads(threads)
    for (int i = 0; i < count; i++) visit(i);
    return 1;
}

static int reduction(void) {
    long sum = 0;
    int last = -1;
#pragma omp parallel for schedule(dynamic, chunk) reduction(+ : sum) lastprivate(last) num_threads(threads)
    for (int i = 0; i < count; i++) visit(i), sum += i, last = i;
    CHECK(sum == count * (count - 1) / 2 && (count == 0 || last == count - 1));
    return 1;
}

static int running_ahead(void) {
#pragma omp parallel num_threads(threads)
    for (int round = 0; round < 3; round++) {
#pragma omp for schedule(dynamic) nowait
        for (long i = count - 1; i >= 0; i--) visit(i);
#pragma omp for schedule(guided, chunk) nowait
        for (unsigned i = 0; i < (unsigned)count; i++) visit(i);
#pragma omp single nowait
        for (int i = 0; i < count; i++) visit(i);
    }
    return 9;
}

static int barriers(void) {
#pragma omp parallel num_threads(threads)
    {
        int copy = 0;
#pragma omp for schedule(auto)
        for (int i = 0; i < count; i++) visit(i);
#pragma omp single copyprivate(copy)
        for (int i = 0; i < count; i++) copy += visits[i];
        CHECK(copy == count);
#pragma omp masked filter(threads - 1)
        for (int i = 0; i < count; i++) visit(i);
    }
    return 2;
}

static int ordered(void) {
    int next = 0;
#pragma omp parallel for ordered schedule(dynamic, 8 * chunk) num_threads(threads)
    for (int i = 0; i < count; i++) {
        visit(i);
        if (i % 3 != 0) continue;
#pragma omp ordered
        CHECK(i == next), next += 3;
    }
    return 1;
}

static int doacross(void) {
#pragma omp parallel for ordered(1) schedule(static, 8 * chunk) num_threads(threads)
    for (int i = 0; i < count; i++) {
#pragma omp ordered depend(sink : i - 1)
        CHECK(i == 0 || visits[i - 1] == 1), visit(i);
#pragma omp ordered depend(source)
    }
    return 1;
}

static int taskloop(void) {
    long sum = 0;
#pragma omp parallel num_threads(threads)
#pragma omp single nowait
#pragma omp taskloop grainsize(4 * chunk) reduction(+ : sum)
    for (int i = 0; i < count; i++) visit(i), sum += i;
    CHECK(sum == count * (count - 1) / 2);
    return 1;
}

static int dependences(void) {
#pragma omp parallel num_threads(threads)
#pragma omp master
    for (int round = 0; round < 2; round++)
        for (int start = 0; start < count; start += 32) {
#pragma omp task depend(inout : visits[start]) untied
            for (int i = start; i < count && i < start + 32; i++) CHECK(visits[i] == round), visit(i);
        }
    return 2;
}

static int nested(void) {
    int entered = 0;
#pragma omp parallel num_threads(2) if (chunk > 1)
    {
#pragma omp parallel for schedule(dynamic) num_threads(threads)
        for (int i = 0; i < count; i++) visit(i);
#pragma omp critical
        entered++;
    }
    return entered;
}

int main(int argc, char **argv) {
    int (*const kinds[])(void) = {static_chunks, reduction, running_ahead, barriers, ordered,
                                  doacross,      taskloop,  dependences,   nested};
    long regions = argc > 1 ? atol(argv[1]) : 1000000, total = 0;
    omp_set_max_active_levels(2);
    for (long region = 0; region < regions; region++) {
        if (region % 16 == 0) threads = 1 + random_below(random_below(4) ? 3 : 9);
        /* Now and then, long enough for the workers to fall asleep. */
        if (random_below(1000) == 0) usleep(random_below(500));
        count = random_below(MAX_COUNT), chunk = 1 + random_below(5);
        int expected = kinds[random_below(sizeof kinds / sizeof *kinds)]();
        for (int i = 0; i < MAX_COUNT; i++) CHECK(visits[i] == (i < count ? expected : 0)), visits[i] = 0;
        total += expected * count;
    }
    printf("%ld regions ran each of %ld iterations once\n", regions, total);
}
