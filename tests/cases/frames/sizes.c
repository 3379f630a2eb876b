// Frames on both sides of each size at which an offset takes more instructions, with all that a frame can hold.
// stdout: 0 wrong
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define KEEP(buffer) ({ __asm__ volatile("" : : "r"(buffer) : "memory"); })

static int wrong;

__attribute__((noinline)) long sum(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
    return a + b + c + d + e + f + g + h + i + j;
}

#define BODY(size, extra)                                                                    \
    {                                                                                        \
        char low[size], high[size + 1];                                                      \
        volatile double real[size / 8 + 2];                                                  \
        extra;                                                                               \
        memset(low, 1, sizeof low), memset(high, 2, sizeof high);                            \
        real[size / 8 + 1] = 0.5;                                                            \
        KEEP(low), KEEP(high);                                                               \
        va_list list;                                                                        \
        va_start(list, one);                                                                 \
        long total = sum(1, 1, 1, 1, 1, 1, 1, one, low[size - 1], high[size]);               \
        for (int i = 0; i < 9; i++)                                                          \
            total += va_arg(list, int);                                                      \
        va_end(list);                                                                        \
        wrong += total != 11 + 45 || real[size / 8 + 1] != 0.5;                              \
    }
#define DYNAMIC                                  \
    _Alignas(4096) char page[10];                \
    char varying[one * 5000];                    \
    memset(varying, 3, sizeof varying);          \
    char *volatile address = page;               \
    wrong += (uintptr_t)address % 4096 != 0;     \
    KEEP(varying)
#define DEFINE(size)                                                   \
    __attribute__((noinline)) void fixed##size(int one, ...) BODY(size, ) \
    __attribute__((noinline)) void moving##size(int one, ...) BODY(size, DYNAMIC)
#define CALL(size) fixed##size(one, 1, 2, 3, 4, 5, 6, 7, 8, 9), moving##size(one, 1, 2, 3, 4, 5, 6, 7, 8, 9);
#define SIZES(each) each(8) each(160) each(600) each(640) each(680) each(1300) each(1360) each(2047) each(6200) each(300000)

SIZES(DEFINE)

int main(int one, char **arguments) {
    SIZES(CALL)
    printf("%d wrong\n", wrong);
}
