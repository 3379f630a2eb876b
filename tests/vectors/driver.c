/* Runs each loop that scripts/vector-loops made, and prints a hash of all that it did. */
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

enum { ARRAYS = 4, TRIALS = 24, RESULTS = 8, PAGE = 4096, REGION = 96 * PAGE, MARGIN = 64, MAX_COUNT = 2200 };

/* The loop stays within the first (count - 1) * stride + tail bytes of an array. */
struct Array { int64_t element, stride, tail; };
struct Loop {
    int64_t seed;
    void (*run)(char **arrays, int64_t *count, int64_t p, int64_t q, uint64_t *results);
    struct Array arrays[ARRAYS];
};
extern const struct Loop loops[];
extern const int64_t loop_count;

static uint64_t state;
static char *regions[ARRAYS];

static uint64_t draw(void) {
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    return state;
}

/* Any bits, small integers, or floats of ordinary size. */
static uint64_t draw_word(int kind) {
    uint64_t bits = draw();
    return kind == 0 ? bits : kind == 1 ? bits & 0x0000000300000107 : (bits & 0x81f0000081f00000) | 0x4000000040000000;
}

static uint64_t trial(const struct Loop *loop, int index) {
    int64_t count = index < 4 ? index : draw() % (index < 12 ? 70 : index < 21 ? 400 : MAX_COUNT);
    int layout = draw() % 6, kind = draw() % 3;
    char *arrays[ARRAYS];
    uint64_t *first[ARRAYS], *end[ARRAYS], results[RESULTS] = {0}, hash = 0;
    for (int i = 0; i < ARRAYS; i++) {
        struct Array array = loop->arrays[i];
        int64_t size = count ? (count - 1) * array.stride + array.tail : 0, near = draw() % 2 ? 3 : 2 * count + 9;
        /* Before an unmapped page, after one, mostly on top of each other, or meeting at their ends. */
        char *region = regions[layout > 2 && draw() % 4 ? 0 : i];
        int64_t start = layout < 2 ? REGION - size : layout == 2 ? 0 : (int64_t)(draw() % near) * array.element;
        if (layout == 5) {
            int64_t seam = REGION / 2 + ((int64_t)(draw() % 3) - 1) * array.element;
            start = draw() % 2 ? seam : (seam - size) / array.element * array.element;
        }
        arrays[i] = region + start;
        first[i] = (uint64_t *)(region + (start < MARGIN ? 0 : (start - MARGIN) / 8 * 8));
        end[i] = (uint64_t *)(region + (start + size + MARGIN > REGION ? REGION : (start + size + MARGIN) / 8 * 8));
        for (uint64_t *word = first[i]; word < end[i]; word++) *word = draw_word(kind);
    }
    loop->run(arrays, &count, draw_word(kind), draw() % 4, results);
    for (int i = 0; i < ARRAYS; i++)
        for (uint64_t *word = first[i]; word < end[i]; word++) hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15 + *word;
    for (int i = 0; i < RESULTS; i++) hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15 + results[i];
    return hash;
}

int main(void) {
    for (int i = 0; i < ARRAYS; i++) {
        regions[i] = (char *)mmap(0, REGION + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
        if (mprotect(regions[i], REGION, PROT_READ | PROT_WRITE)) return 1;
    }
    for (const struct Loop *loop = loops; loop < loops + loop_count; loop++) {
        uint64_t hash = 0;
        state = (loop->seed + 1) * 0x2545f4914f6cdd1d;
        for (int index = 0; index < TRIALS; index++) hash = hash * 31 + trial(loop, index);
        printf("%ld %016lx\n", loop->seed, hash);
        fflush(stdout);
    }
}
