// Values that are spilled in turn share slots: the frame holds one round's worth, not eight.
// clang: -O2
// cpu: rv64gc
// asm: rounds:
// asm: spills, 40 bytes
// stdout: 1234473888
#include <stdio.h>

__attribute__((noinline)) void disturb(long *values) {
    for (int i = 0; i < 16; i++) values[i] = values[i] * 3 + i;
}

#define EACH(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15)
#define KEEP(i) long kept##i = values[i];
#define MIX(i) values[i] ^= kept##i;
#define ROUND { EACH(KEEP) disturb(values); EACH(MIX) disturb(values); }

__attribute__((noinline)) void rounds(long *values) { ROUND ROUND ROUND ROUND ROUND ROUND ROUND ROUND }

int main(void) {
    long values[16] = {0}, sum = 0;
    rounds(values);
    for (int i = 0; i < 16; i++) sum += values[i];
    printf("%ld\n", sum);
}
