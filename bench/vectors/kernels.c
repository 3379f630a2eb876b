/* Data-parallel loops of many kinds. */
#include "kernels.h"

KERNEL void triad(long n, double scale, const double *b, const double *c, double *a) {
    PARALLEL for (long i = 0; i < n; i++) a[i] = b[i] + scale * c[i];
}
KERNEL void polynomial(int n, const float *x, float *y) {
    PARALLEL for (int i = 0; i < n; i++) y[i] = ((3 * x[i] + 5) * x[i] - 7) * x[i] + 2;
}
KERNEL void distance(int n, const float *x, const float *y, float *length) {
    PARALLEL for (int i = 0; i < n; i++) length[i] = sqrtf(x[i] * x[i] + y[i] * y[i]);
}
KERNEL void leaky_relu(int n, float slope, const float *x, float *y) {
    PARALLEL for (int i = 0; i < n; i++) y[i] = x[i] > 0 ? x[i] : slope * x[i];
}
KERNEL void replace_large(int n, int limit, const int *from, int *to) {
    PARALLEL for (int i = 0; i < n; i++)
        if (from[i] > limit) to[i] = from[i] - limit;
}
KERNEL void ramp(int n, float start, float step, float *y) {
    PARALLEL for (int i = 0; i < n; i++) y[i] = start + step * i;
}
KERNEL void quantise(int n, float scale, const float *x, int16_t *out) {
    PARALLEL for (int i = 0; i < n; i++) out[i] = (int16_t)(x[i] * scale);
}
KERNEL void brighten(int n, const uint8_t *a, const uint8_t *b, uint8_t *out) {
    PARALLEL for (int i = 0; i < n; i++) out[i] = a[i] + b[i] > 255 ? 255 : a[i] + b[i];
}
KERNEL void mix_audio(int n, const int16_t *a, const int16_t *b, int16_t *out) {
    PARALLEL for (int i = 0; i < n; i++) {
        int sum = a[i] + b[i];
        out[i] = sum > 32767 ? 32767 : sum < -32768 ? -32768 : sum;
    }
}
KERNEL void grey(int n, const uint8_t *rgb, uint8_t *out) {
    PARALLEL for (int i = 0; i < n; i++) out[i] = (rgb[3 * i] * 77 + rgb[3 * i + 1] * 150 + rgb[3 * i + 2] * 29) >> 8;
}
KERNEL void complex_product(int n, const float *a, const float *b, float *out) {
    PARALLEL for (int i = 0; i < n; i++) {
        float re = a[2 * i] * b[2 * i] - a[2 * i + 1] * b[2 * i + 1];
        float im = a[2 * i] * b[2 * i + 1] + a[2 * i + 1] * b[2 * i];
        out[2 * i] = re, out[2 * i + 1] = im;
    }
}
KERNEL void decimate(int n, const float *x, float *y) {
    PARALLEL for (int i = 0; i < n; i++) y[i] = x[4 * i];
}
KERNEL void reverse(int n, const int *from, int *to) {
    PARALLEL for (int i = 0; i < n; i++) to[i] = from[n - 1 - i];
}
KERNEL void jacobi(int side, const float *from, float *to) {
    PARALLEL for (int row = 1; row < side - 1; row++)
        for (int i = 1; i < side - 1; i++) {
            int at = row * side + i;
            to[at] = 0.25f * (from[at - 1] + from[at + 1] + from[at - side] + from[at + side]);
        }
}
KERNEL void matrix_vector(int side, const float *matrix, const float *x, float *y) {
    PARALLEL for (int row = 0; row < side; row++) {
        float sum = 0;
        for (int i = 0; i < side; i++) sum += matrix[row * side + i] * x[i];
        y[row] = sum;
    }
}
KERNEL int differences(int n, const uint8_t *a, const uint8_t *b) {
    int sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < n; i++) sum += abs(a[i] - b[i]);
    return sum;
}
KERNEL int correlate(int n, const int16_t *a, const int8_t *b) {
    int sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}
KERNEL int spread(int n, const int *x) {
    int least = INT32_MAX, most = INT32_MIN;
#pragma omp parallel for reduction(min : least) reduction(max : most)
    for (int i = 0; i < n; i++) {
        if (x[i] < least) least = x[i];
        if (x[i] > most) most = x[i];
    }
    return most - least;
}
KERNEL long count_byte(long n, const uint8_t *text, uint8_t wanted) {
    long count = 0;
#pragma omp parallel for reduction(+ : count)
    for (long i = 0; i < n; i++) count += text[i] == wanted;
    return count;
}
KERNEL float sum_above(int n, const float *x, float limit) {
    float sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < n; i++)
        if (x[i] > limit) sum += x[i];
    return sum;
}
KERNEL double variance(int n, const float *x, double mean) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < n; i++) sum += (x[i] - mean) * (x[i] - mean);
    return sum;
}
KERNEL float sparse_dot(int n, const float *values, const int *columns, const float *x) {
    float sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < n; i++) sum += values[i] * x[columns[i]];
    return sum;
}

int main(void) {
    prepare();
    ramp(1, 0, 0, out);
    mark("setup");
    RUN(triad, N, 3, wide, wide + N);
    RUN(polynomial, N, x);
    RUN(distance, N, x, y);
    RUN(leaky_relu, N, 0.125f, x);
    RUN(replace_large, N, N / 2, whole);
    RUN(ramp, N, 5, 2);
    RUN(quantise, N, 1000.5f, x);
    RUN(brighten, N, bytes, bytes + N);
    RUN(mix_audio, N, (int16_t *)bytes, (int16_t *)bytes + N);
    RUN(grey, N, bytes);
    RUN(complex_product, N, x, y);
    RUN(decimate, N, x);
    RUN(reverse, N, whole);
    RUN(jacobi, SIDE, x);
    RUN(matrix_vector, SIDE, x, y);
    REDUCE(differences, N, bytes, bytes + N);
    REDUCE(correlate, N, (int16_t *)bytes, (int8_t *)bytes + 2 * N);
    REDUCE(spread, N, whole);
    REDUCE(count_byte, N, bytes, 'e');
    REDUCE(sum_above, N, x, 1);
    REDUCE(variance, N, x, 1);
    REDUCE(sparse_dot, N, y, whole, x);
}
