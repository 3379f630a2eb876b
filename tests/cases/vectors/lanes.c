// clang: -O2 -fno-unroll-loops
// cpu: rv64gcv
// stdout: 1170 242 1 0 8 1 113 28
#include <stdio.h>
#define APART __attribute__((noinline))
typedef float floats __attribute__((vector_size(32)));
typedef int ints __attribute__((vector_size(32)));

// The accumulator stays in a register, and `vtype` is set before the loop. Its lanes are taken one by one.
// asm: dot:
// asm: vsetvli
// asm: vfmacc.vv
// asm: bne
// asm: vse32.v
// asm: flw
APART float dot(const floats *x, const floats *y, long n) {
    floats sum = {0};
    for (long i = 0; i < n; i++) sum += x[i] * y[i];
    return (sum[0] - sum[1]) * (sum[2] - sum[3]) + (sum[4] - sum[5]) * (sum[6] - sum[7]);
}

// asm: total:
// asm: vmax.vv
// asm: bne
// asm: vredsum.vs
APART int total(const ints *x, long n) {
    ints most = {0};
    for (long i = 0; i < n; i++) most = __builtin_elementwise_max(most, x[i] * (ints){1, 2, 3, 4, 5, 6, 7, 0} + 9);
    return __builtin_reduce_add(most);
}

// asm: any_above:
// asm: vmsgt
// asm: vredor.vs
APART int any_above(const ints *x, int limit) { return __builtin_reduce_or(*x > limit) != 0; }

// asm: reverse:
// asm: vrgather.vv
APART void reverse(ints *x) { *x = __builtin_shufflevector(*x, *x, 7, 6, 5, 4, 3, 2, 1, 0); }

// A vector crosses a branch within a loop, and a call.
// asm: across:
// asm: vmacc.vv
// asm: call
// asm: vxor.vv
APART void nothing(void) { __asm__ volatile(""); }
APART void across(ints *x, long n) {
    ints sum = x[0];
    for (long i = 1; i < n; i++) {
        sum += x[i] * x[i];
        if (i & 1) nothing(), sum ^= x[0];
    }
    x[0] = sum;
}

int main(void) {
    static floats x[2] = {{1, 2, 3, 4, 5, 6, 7, 8}, {4, 1, 1, 1, 1, 1, 1, 10}};
    static ints y[3] = {{1, 2, 3, 4, 5, 6, 7, 8}, {8, 7, 6, 5, 4, 3, 2, 1}, {7, 0, 0, 0, 0, 0, 0, 5}};
    printf("%g %d %d %d", dot(x, x, 2), total(y, 3), any_above(y, 7), any_above(y, 8));
    reverse(y);
    printf(" %d %d", y[0][0], y[0][7]);
    across(y, 3);
    printf(" %d %d\n", y[0][0], y[0][7]);
}
