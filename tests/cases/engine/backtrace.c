// Each kind of frame is unwound: plain, entered late, probed, moving, variadic, and reached through a jump table.
// run-flags: --tool unwind
// stdout: 7
#include <execinfo.h>
#include <stdarg.h>
#include <stdio.h>

#define FRAME __attribute__((noinline, disable_tail_calls))

static volatile int zero;

FRAME int depth(void) {
    void *frames[64];
    return backtrace(frames, 64);
}

FRAME int late(int early) { return early ? early : depth() + zero; }

FRAME int probed(void) {
    volatile char buffer[100000];
    buffer[zero] = 0;
    return late(zero) + buffer[zero];
}

FRAME int moving(int size) {
    volatile char buffer[size];
    buffer[zero] = 0;
    return probed() + buffer[zero];
}

FRAME int variadic(int first, ...) {
    va_list rest;
    va_start(rest, first);
    volatile char buffer[va_arg(rest, int)];
    va_end(rest);
    buffer[zero] = 0;
    return moving(5000) + buffer[zero];
}

FRAME int table(int choice) {
    switch (choice) {
    case 0: return variadic(0, 100) + zero;
    case 1: return zero;
    case 2: return puts("two") + 1;
    case 3: return zero * 3;
    case 4: return zero + 4;
    case 5: return late(5) + 1;
    case 6: return zero ^ 6;
    default: return 0;
    }
}

FRAME int outer(void) { return table(zero) + zero; }
FRAME int outermost(void) { return outer() + zero; }

int main(void) { printf("%d\n", outermost() - depth()); }
