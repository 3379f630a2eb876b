// An indexed store changes what says where later indices are read. No strip may read them from the old place.
// clang: -fno-unroll-loops -fno-strict-aliasing
// stdout: 60 3 1 3
#include <stdio.h>
#include <sys/mman.h>
#define APART __attribute__((noinline))
#define FOUR(x) x + 1, x + 2, x + 3, x + 4
#define SIXTEEN(x) FOUR(x), FOUR(x + 4), FOUR(x + 8), FOUR(x + 12)

static const int places[] = {SIXTEEN(100), SIXTEEN(116), SIXTEEN(132), SIXTEEN(148)};
int numbers[200];
long *pointers[8];

APART void through_table(int *out, int *keys, long n) {
    for (long i = 0; i < n; i++) out[places[keys[i]]] = i + 1;
}

APART void lowers_bound(int *out, long *indices, int *n) {
    for (int i = 0; i < *n; i++) out[indices[i]] = i;
}

APART void replaces_indices(long **out, long **indices, long *value, long n) {
    for (long i = 0; i < n; i++) out[(*indices)[i]] = value;
}

APART void clears_flag(long *out, long *indices, long *flags, long n) {
    for (long i = 0; i < n; i++)
        if (flags[i] == 7) out[indices[i]] = i;
}

int main(void) {
    char *pages = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 4096, 4096, PROT_NONE);
    long *last_four = (long *)(pages + 4096) - 4;
    static long zeros[100], area[110] = {[10] = 7, 7, 7, 7, 7};
    volatile long n = 60;

    for (int i = 101; i < 200; i++) numbers[i] = 0x70000000;
    through_table(numbers, numbers + 100, n);

    last_four[3] = 4, numbers[4] = 1000;
    lowers_bound(numbers, last_four, numbers + 4);

    pointers[4] = last_four;
    replaces_indices(pointers, pointers + 4, zeros, n);

    last_four[3] = 14;
    clears_flag(area, last_four, area + 10, n);
    printf("%d %d %d %ld\n", numbers[160], numbers[4], pointers[4] == zeros, area[14]);
}
