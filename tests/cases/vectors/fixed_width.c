// clang: -O1
// cpu: rv64gcv
// stdout: 5 33 10 66
#include <stdio.h>
typedef float floats __attribute__((vector_size(32)));

// Eight floats need two registers of the shortest length. The second statement loads what the first stored.
// asm: scale:
// asm: e32, m2
// asm: vse32.v
// asm: vfadd.vv
// asm: vse32.v
// asm: ret
__attribute__((noinline)) void scale(floats *x, float factor) {
    x[1] = x[0] * factor + 1;
    x[2] = x[1] + x[1];
}

int main(void) {
    static floats x[3] = {{1, 2, 3, 4, 5, 6, 7, 8}};
    scale(x, 4);
    printf("%g %g %g %g\n", x[1][0], x[1][7], x[2][0], x[2][7]);
}
