// Rotation moves what comes before the test into the previous iteration, where the promise does not cover it.
// clang: -O0
// stdout: 1 2 3
// stdout: 0 0 0
#include <stdio.h>

long a[101], b[101];

void store_first(long *a, long *b, long n) {
#pragma clang loop vectorize(assume_safety)
    for (long i = 0;; i++) {
        a[i] = i;
        if (i >= n) break;
        b[i] = a[i];
    }
}

void load_first(long *a, long *b, long n) {
#pragma clang loop vectorize(assume_safety)
    for (long i = 0;; i++) {
        long old = a[i];
        if (i >= n) break;
        a[i] = 7, b[i] = old - i;
    }
}

int main(void) {
    store_first(a, b, 100);
    printf("%ld %ld %ld\n", b[1], b[2], b[3]);
    load_first(a, b, 100);
    printf("%ld %ld %ld\n", b[1], b[2], b[3]);
}
