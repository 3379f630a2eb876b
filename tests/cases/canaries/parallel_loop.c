// clang: -fopenmp -g
// signal: 6
// stderr: 'digits' (4 bytes) overflowed by 1 byte
#include <stdio.h>

int main(void) {
#pragma omp parallel for num_threads(2)
    for (int i = 0; i <= 1000; i++) {
        char digits[4];
        sprintf(digits, "%d", i);
        __asm__ volatile("" : : "r"(digits) : "memory");
    }
}
