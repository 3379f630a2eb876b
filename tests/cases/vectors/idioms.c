// Each loop gets the instructions that are made for it, at its narrowest width.
// cpu: rv64gcv_zba_zbb
// clang: -O2 -fno-unroll-loops -fno-math-errno
#include "../../../include/multicanary.h"
#include <stdint.h>
#define EACH for (long i = 0; i < n; i++)

// asm: blend:
// asm: e8, m4
// asm: vwmulu.vx
// asm: vwmaccu.vx
// asm: vnsrl.wi
void blend(long n, uint8_t *a, uint8_t *b, uint8_t *out) { EACH out[i] = (a[i] * 77 + b[i] * 179) >> 8; }

// asm: saturate:
// asm: vsadd.vv
void saturate(long n, int16_t *a, int16_t *b) { EACH a[i] = __builtin_elementwise_add_sat(a[i], b[i]); }

// asm: clip:
// asm: vmax.vx
// asm: vnclipu.wi
void clip(long n, int16_t *a, uint8_t *out) { EACH out[i] = a[i] < 0 ? 0 : a[i] > 255 ? 255 : a[i]; }

// asm: swap_channels:
// asm: vlseg2e32.v
// asm: vsseg2e32.v
void swap_channels(long n, int *restrict in, int *restrict out) {
    EACH out[2 * i] = in[2 * i + 1] + 1, out[2 * i + 1] = in[2 * i] * 3;
}

// asm: column:
// asm: vlse64.v
// asm: vfsqrt.v
void column(long n, long stride, double *in, double *out) { EACH out[i] = __builtin_sqrt(in[i * stride]); }

// asm: look_up:
// asm: vluxei8.v
void look_up(long n, uint8_t *table, uint8_t *in, uint8_t *out) { EACH out[i] = table[in[i]] * 3 + in[i] / 5; }

// asm: filtered_sum:
// asm: vmslt.vx v0
// asm: vwadd.wv
// asm: v0.t
// asm: vredsum.vs
long filtered_sum(long n, int *x, int limit) {
    long sum = 0;
    EACH sum += x[i] < limit ? x[i] : 0;
    return sum;
}

// Nothing allows another order.
// asm: ordered_sum:
// asm: vfredosum.vs
// asm-not: vfredusum
float ordered_sum(long n, float *x) {
    float sum = 0;
    EACH sum += x[i];
    return sum;
}

// Only the promise makes this one safe.
// asm: promised:
// asm: vsoxei64.v
void promised(long n, int *order, double *x) {
#pragma clang loop vectorize(assume_safety)
    EACH x[order[i]] = __builtin_sqrt(x[order[i]]);
}

// asm: copy:
// asm: e8, m4
// asm: vle8.v v0, (a1) vse8.v v0, (a0)
void copy(char *to, char *from) { __builtin_memmove(to, from, 50); }

// asm: copy_any:
// asm: vle8.v
// asm: bne
void copy_any(char *to, char *from, long n) { __builtin_memcpy(to, from, n); }

// asm: average:
// asm: vxrm, 0
// asm: vaaddu.vv
void average(long n, uint8_t *a, uint8_t *b) { EACH a[i] = (a[i] + b[i] + 1) >> 1; }

// asm: scale:
// asm: vmulh.v
void scale(long n, int16_t *a, int16_t *b) { EACH a[i] = a[i] * b[i] >> 16; }

// asm: quantise:
// asm: vfncvt.rtz.x.f.w
void quantise(long n, float *x, int16_t *out) { EACH out[i] = x[i]; }

// asm: round_down:
// asm: frm, 2
// asm: vfcvt.x.f.v
void round_down(long n, float *x) { EACH x[i] = __builtin_floorf(x[i]); }

// asm: rectify:
// asm: vfmax.vf
void rectify(long n, float *x, float *y) { EACH y[i] = x[i] > 0 ? x[i] : 0; }

// asm: product:
// asm: vmul.vv
// asm: vslidedown.vx
int product(long n, unsigned *x) {
    unsigned total = 1;
    EACH total *= x[i];
    return total;
}

// Each strip tests that its indices stay short of `out`.
// asm: fenced:
// asm: vfirst.m
// asm: vluxei64.v
void fenced(long n, int *index, float *x, float *out) { EACH out[i] = x[index[i]] / 3; }

// The end of each row goes in smaller groups.
// asm: rows:
// asm: e32, m2
void rows(long n, float **x) {
    for (; *x; x++) EACH (*x)[i] *= 3;
}

// asm: long_canary:
// asm: vse64.v
// asm: call
// asm: vmsne.vx
void use(char *);
void long_canary(void) {
    __attribute__((multicanary_size(200))) char name[16];
    use(name);
}
