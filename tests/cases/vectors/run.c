// What vector loops take for granted is checked when they run.
// clang: -O2 -fopenmp -fno-unroll-loops
// stdout: 41 41 0
// stdout: 1 2 1 2
// stdout: 99 -7 4950
// stdout: 2016 8128 0 1
#include <stdio.h>
#include <string.h>
#define KEEP __attribute__((noinline))

KEEP void fill(int *to, int *count, int value) {
    for (int i = 0; i < *count; i++) to[i] = value;
}

KEEP void repeat(char *to, char *from, long n) {
    for (long i = 0; i < n; i++) to[i] = from[i];
}

KEEP int total(unsigned char *bytes, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += bytes[i];
    return sum;
}

KEEP void move(unsigned char *to, unsigned char *from) { memmove(to, from, 127); }
KEEP void clear(unsigned char *to) { memset(to, 0, 65); }

int main(void) {
    // The loop overwrites its own bound.
    static int x[100] = {[40] = 100};
    fill(x, x + 40, 41);
    printf("%d %d %d\n", x[0], x[40], x[41]);

    static char pattern[300] = {1, 2};
    repeat(pattern + 2, pattern, 298);
    printf("%d %d %d %d\n", pattern[2], pattern[3], pattern[298], pattern[299]);

    int most = -1, least = -7, sum = 0;
    for (int i = 0; i < 100; i++) x[i] = i * 37 % 100;
#pragma omp parallel for num_threads(2) reduction(max : most) reduction(min : least) reduction(+ : sum)
    for (int i = 0; i < 100; i++) {
        if (x[i] > most) most = x[i];
        if (x[i] < least) least = x[i];
        sum += x[i];
    }
    printf("%d %d %d\n", most, least, sum);

    static unsigned char bytes[130];
    for (int i = 0; i < 130; i++) bytes[i] = i;
    int before = total(bytes, 64), all = total(bytes, 128);
    move(bytes + 1, bytes);
    clear(bytes + 2);
    printf("%d %d %d %d\n", before, all, bytes[66], bytes[67] == 66 && bytes[127] == 126 && bytes[128] == 128);
}
