// Vector code keeps the order of accesses that meet, in the last iteration and within a promised one.
// clang: -fopenmp-simd -fno-unroll-loops
// stdout: 2943 982
// stdout: 78
// stdout: -1 -2 3
#include <stdio.h>
#define APART __attribute__((noinline))

int a[200], b[200], c[200];

APART void overwrite(int *cell, int *from, int *to, long n) {
    for (long i = 0; i < n; i++) {
        int value = from[i];
        to[i] = value * 3;
        *cell = value + 1;
    }
}

APART void read_own_store(long n) {
#pragma omp simd
    for (long i = 0; i < n; i++) {
        a[i] = b[i] + 1;
        if (b[i] == 77) c[i] = a[5];
    }
}

APART void choose_private(int *from, int *to, int first) {
#pragma omp simd
    for (long i = 0; i < 100; i++) {
        int one[2], other[2], *own = first ? one : other, odd = from[i] & 1;
        own[odd] = from[i], own[odd ^ 1] = -from[i];
        to[i] = own[from[i] >> 1 & 1];
    }
}

int main(void) {
    for (int i = 0; i < 100; i++) a[i] = i * 10;
    overwrite(a + 99, a, b, 100);
    printf("%d %d\n", b[99], a[99]);

    b[5] = 77;
    read_own_store(200);
    printf("%d\n", c[5]);

    for (int i = 0; i < 100; i++) a[i] = i;
    choose_private(a, b, 1);
    printf("%d %d %d\n", b[1], b[2], b[3]);
}
