// A canary on a rare path is filled when that path first runs, and not again, which would hide the damage.
// clang: -O2 -g
// asm: deferred canary of 'rare'
// signal: 6
// stdout: unused, used in bounds
// stderr: canary overwritten in function 'sometimes': 'rare' (12 bytes) overflowed by 2 bytes
#include <stdio.h>

__attribute__((noinline)) void fill(volatile char *buffer, int size) {
    while (size--)
        buffer[size] = 1;
}

// Leaves no stale canary for the next frame to find.
__attribute__((noinline)) void scrub(void) {
    char stack[1000];
    fill(stack, sizeof stack);
}

__attribute__((noinline)) void sometimes(int first, int second, int other) {
    char rare[12], rows[2][16];
    if (__builtin_expect(first, 0))
        fill(rare, first);
    if (__builtin_expect(other, 0))
        fill(rows[0], other);
    if (__builtin_expect(second, 0))
        fill(rare, second);
}

int main(void) {
    for (volatile int paths = 0; paths < 8; paths++) {
        scrub();
        sometimes(paths & 1 ? 12 : 0, paths & 2 ? 12 : 0, paths & 4 ? 32 : 0);
    }
    puts("unused, used in bounds");
    fflush(stdout);
    sometimes(14, 12, 0);
}
