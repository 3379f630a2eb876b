// A block that leads back to itself reads its vector parameters before it writes the next ones.
// clang: -O2 -fno-unroll-loops
// cpu: rv64gcv
// stdout: 1449 2 8410 27891
#include <stdio.h>
typedef int ints __attribute__((vector_size(16)));

__attribute__((noinline)) int delay(ints *out, ints *first, int *from) {
    ints last = first[0], before = first[1];
    for (;;) {
        *out++ = (before * before + before) * before ^ before >> 1;
        int x = *from++;
        before = last, last = (ints){x, x ^ 9, x | 64, x & 6};
        switch (x) {
        case 100: return 1;
        case 200: return puts("two");
        case 333: return puts("three") + 7;
        }
    }
}

ints first[2] = {{1, 2, 3, 4}, {11, 12, 13, 14}}, out[4];
int from[] = {20, 30, 40, 100};

int main(void) {
    delay(out, first, from);
    printf("%d %d %d %d\n", out[0][0], out[1][0], out[2][0], out[3][0]);
}
