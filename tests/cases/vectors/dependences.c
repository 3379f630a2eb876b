// None of these may become vector code.
// cpu: rv64gcv_zba_zbb
// clang: -O2 -fno-unroll-loops
// asm-not: vsetvli
#define EACH for (long i = 0; i < n; i++)

void prefix_sums(long n, int *x) { EACH x[i + 1] += x[i]; }
void near_recurrence(long n, int *x) { EACH x[i + 5] = x[i] * 3; }
void histogram(long n, unsigned char *text, int *counts) { EACH counts[text[i]]++; }
void permute(long n, int *order, double *x) { EACH x[order[i]] /= 3; }
void device(long n, volatile int *x) { EACH x[i] = 1; }

// The promise is of the outer loop alone.
void promised_outside(long n, int **order, double **x) {
#pragma clang loop vectorize(assume_safety)
    for (long row = 0; row < n; row++) EACH x[row][order[row][i]] /= 3;
}

float products(long n, float *x, float *y) {
    float sum = 0;
    EACH sum = __builtin_fmaf(x[i], y[i], sum);
    return sum;
}

typedef int unaligned __attribute__((aligned(1)));
void misaligned(long n, unaligned *x) { EACH x[i] *= 3; }

// Only the last iteration's store counts, but what it loads may be what the one before stored.
int overwritten(long n, unsigned char *restrict keys, float *table) {
    int sum = 0;
    EACH table[0] = table[keys[i]] + 1, sum += keys[i];
    return sum;
}
