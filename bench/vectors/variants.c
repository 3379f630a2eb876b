/* The kinds of loop in kernels.c, with other types, indices and spellings. */
#include "kernels.h"

typedef struct { float x, y, z; } Point;
typedef struct { int key; float weight; double rest; } Entry;

KERNEL void widen_bytes(size_t n, const uint8_t *from, float *to) {
    PARALLEL for (size_t i = 0; i < n; i++) to[i] = from[i] * (1.0f / 255);
}
KERNEL void widen_product(unsigned n, const int *a, const int *b, int64_t *out) {
    PARALLEL for (unsigned i = 0; i < n; i++) out[i] = (int64_t)a[i] * b[i];
}
KERNEL void to_double(int n, const float *x, double *y) {
    PARALLEL for (int i = 0; i < n; i++) y[i] = x[i] * 0.5;
}
KERNEL void to_float(long n, const double *x, float *y) {
    PARALLEL for (long i = 0; i < n; i++) y[i] = x[i] + 1;
}
KERNEL void pack_pixels(unsigned n, const int *from, uint8_t *to) {
    PARALLEL for (unsigned i = 0; i < n; i++) {
        int level = (from[i] >> 6) - 100;
        to[i] = level < 0 ? 0 : level > 255 ? 255 : level;
    }
}
KERNEL void expose(int n, const float *x, uint8_t *to) {
    PARALLEL for (int i = 0; i < n; i++) to[i] = fminf(fmaxf(x[i] * 100, 0), 255);
}
KERNEL void fixed_gain(int n, int16_t gain, const int16_t *x, int16_t *y) {
    PARALLEL for (int i = 0; i < n; i++) y[i] = (x[i] * gain + 0x4000) >> 15;
}
KERNEL void average(size_t n, const uint8_t *a, const uint8_t *b, uint8_t *out) {
    PARALLEL for (size_t i = 0; i < n; i++) out[i] = (a[i] + b[i] + 1) >> 1;
}
KERNEL void darken(int n, const uint8_t *a, const uint8_t *b, uint8_t *out) {
    PARALLEL for (int i = 0; i < n; i++) out[i] = a[i] > b[i] ? a[i] - b[i] : 0;
}
KERNEL void alpha(int n, const uint8_t *a, const uint8_t *b, uint8_t *out) {
    PARALLEL for (int i = 0; i < n; i++) out[i] = a[i] * b[i] / 255;
}
KERNEL void threshold(unsigned n, uint8_t level, const uint8_t *from, uint8_t *to) {
    PARALLEL for (unsigned i = 0; i < n; i++) to[i] = from[i] > level ? 255 : 0;
}
KERNEL void upper_case(size_t n, const char *from, char *to) {
    PARALLEL for (size_t i = 0; i < n; i++) to[i] = from[i] >= 'a' && from[i] <= 'z' ? from[i] - 32 : from[i];
}
KERNEL void column(int n, int stride, const float *from, float *to) {
    PARALLEL for (int i = 0; i < n; i++) to[i] = 2 * from[i * stride];
}
KERNEL void spread_out(unsigned n, const int *from, int *to) {
    PARALLEL for (unsigned i = 0; i < n; i++) to[2 * i] = from[i] + 1;
}
KERNEL void weights(size_t n, const Entry *entries, float *to) {
    PARALLEL for (size_t i = 0; i < n; i++) to[i] = entries[i].weight * entries[i].key;
}
KERNEL void stereo(unsigned n, const int16_t *left, const int16_t *right, int16_t *out) {
    PARALLEL for (unsigned i = 0; i < n; i++) out[2 * i] = left[i], out[2 * i + 1] = right[i];
}
KERNEL void mono(size_t n, const int16_t *pairs, int16_t *out) {
    PARALLEL for (size_t i = 0; i < n; i++) out[i] = (pairs[2 * i] + pairs[2 * i + 1]) / 2;
}
KERNEL void norms(int n, const Point *points, float *out) {
    PARALLEL for (int i = 0; i < n; i++)
        out[i] = points[i].x * points[i].x + points[i].y * points[i].y + points[i].z * points[i].z;
}
KERNEL void drop_alpha(int n, const uint8_t *rgba, uint8_t *bgr) {
    PARALLEL for (int i = 0; i < n; i++) {
        uint8_t red = rgba[4 * i], green = rgba[4 * i + 1], blue = rgba[4 * i + 2];
        bgr[3 * i] = blue, bgr[3 * i + 1] = green, bgr[3 * i + 2] = red;
    }
}
KERNEL void look_up(int n, const uint8_t *keys, const float *table, float *out) {
    PARALLEL for (int i = 0; i < n; i++) out[i] = table[keys[i]];
}
KERNEL void gather(int n, const int *index, const float *restrict from, float *restrict to) {
    PARALLEL for (int i = 0; i < n; i++) to[i] = from[index[i]] + 1;
}
KERNEL void scatter(int n, const int *index, const int *from, int *to) {
    PARALLEL for (int i = 0; i < n; i++) to[index[i]] = from[i];
}
KERNEL void hash_index(unsigned n, unsigned *out) {
    PARALLEL for (unsigned i = 0; i < n; i++) out[i] = (i * 2654435761u) ^ (i >> 3);
}
KERNEL void grid(size_t n, double step, double *out) {
    PARALLEL for (size_t i = 0; i < n; i++) out[i] = i * step;
}
KERNEL void alternate(int n, const float *x, float *y) {
    PARALLEL for (int i = 0; i < n; i++) y[i] = i % 2 ? -x[i] : x[i];
}
KERNEL void digits(int n, const int *x, int *y) {
    PARALLEL for (int i = 0; i < n; i++) y[i] = x[i] / 10 + x[i] % 7;
}
KERNEL void clamp(int n, float low, float high, const float *x, float *y) {
    PARALLEL for (int i = 0; i < n; i++) y[i] = x[i] < low ? low : x[i] > high ? high : x[i];
}
KERNEL void relu(long n, const float *x, float *y) {
    PARALLEL for (long i = 0; i < n; i++) y[i] = x[i] > 0 ? x[i] : 0;
}
KERNEL void choose(int n, const uint8_t *flags, const float *a, const float *b, float *out) {
    PARALLEL for (int i = 0; i < n; i++) out[i] = flags[i] & 1 ? a[i] : b[i];
}
KERNEL void safe_root(int n, const double *x, double *y) {
    PARALLEL for (int i = 0; i < n; i++)
        if (x[i] > 500) y[i] = sqrt(x[i]); else y[i] = x[i] / 4;
}
KERNEL void magnitude(int n, const int16_t *x, int16_t *y) {
    PARALLEL for (int i = 0; i < n; i++) y[i] = abs(x[i]);
}
KERNEL void whole_parts(int n, const float *x, float *y) {
    PARALLEL for (int i = 0; i < n; i++) y[i] = floorf(x[i] * 0.3f);
}
KERNEL void nearest(int n, const float *x, int *y) {
    PARALLEL for (int i = 0; i < n; i++) y[i] = roundf(x[i] * 2.5f);
}
KERNEL void swap_bytes(int n, const uint32_t *x, uint32_t *y) {
    PARALLEL for (int i = 0; i < n; i++) y[i] = __builtin_bswap32(x[i]);
}
KERNEL void filter(int n, const float *x, const float *taps, float *y) {
    PARALLEL for (int i = 0; i < n; i++) y[i] = taps[0] * x[i] + taps[1] * x[i + 1] + taps[2] * x[i + 2];
}
KERNEL void blur(unsigned width, unsigned height, const uint8_t *from, uint8_t *to) {
    PARALLEL for (unsigned y = 1; y < height - 1; y++)
        for (unsigned x = 1; x < width - 1; x++) {
            const uint8_t *up = from + (y - 1) * width, *here = up + width, *down = here + width;
            to[y * width + x] = (up[x] + down[x] + here[x - 1] + here[x + 1] + 4 * here[x]) >> 3;
        }
}
KERNEL void edges(int side, const uint8_t *p, uint8_t *to) {
    PARALLEL for (int y = 1; y < side - 1; y++)
        for (int x = 1; x < side - 1; x++) {
            int across = p[(y - 1) * side + x + 1] + 2 * p[y * side + x + 1] + p[(y + 1) * side + x + 1] -
                         p[(y - 1) * side + x - 1] - 2 * p[y * side + x - 1] - p[(y + 1) * side + x - 1];
            to[y * side + x] = abs(across) > 255 ? 255 : abs(across);
        }
}
KERNEL void heat(size_t side, const double *from, double *to) {
    PARALLEL for (size_t y = 1; y < side - 1; y++)
        for (size_t x = 1; x < side - 1; x++)
            to[y * side + x] = from[(y - 1) * side + x] + from[(y + 1) * side + x] + from[y * side + x - 1] +
                               from[y * side + x + 1] - 4 * from[y * side + x];
}
KERNEL void transpose(int side, const float *from, float *to) {
    PARALLEL for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++) to[y * side + x] = from[x * side + y];
}
KERNEL unsigned product(int n, const unsigned *x) {
    unsigned total = 1;
    REDUCING(* : total) for (int i = 0; i < n; i++) total *= x[i] | 1;
    return total;
}
KERNEL float signs(size_t n, const float *x) {
    float total = 1;
    REDUCING(* : total) for (size_t i = 0; i < n; i++) total *= 1 - 2 * ((int)x[i] & 1);
    return total;
}
KERNEL float peak(int n, const float *x) {
    float most = 0;
    REDUCING(max : most) for (int i = 0; i < n; i++) most = fmaxf(most, fabsf(x[i]));
    return most;
}
KERNEL float lowest(int n, const float *x) {
    float least = 100;
    REDUCING(min : least) for (int i = 0; i < n; i++)
        if (x[i] < least) least = x[i];
    return least;
}
KERNEL int brightest(unsigned n, const uint8_t *x) {
    uint8_t most = 0;
    REDUCING(max : most) for (unsigned i = 0; i < n; i++) most = x[i] > most ? x[i] : most;
    return most;
}
KERNEL unsigned parity(size_t n, const unsigned *x) {
    unsigned bits = 0;
    REDUCING(^ : bits) for (size_t i = 0; i < n; i++) bits ^= x[i];
    return bits;
}
KERNEL int any_negative(int n, const float *x) {
    int found = 0;
    REDUCING(|| : found) for (int i = 0; i < n; i++) found = found || x[i] < -5;
    return found;
}
KERNEL int all_small(int n, const int *x) {
    int all = 1;
    REDUCING(& : all) for (int i = 0; i < n; i++)
        if (x[i] > N) all = 0;
    return all;
}
KERNEL long energy(unsigned n, const int16_t *x) {
    long sum = 0;
    REDUCING(+ : sum) for (unsigned i = 0; i < n; i++) sum += x[i] * x[i];
    return sum;
}
KERNEL unsigned long checksum(size_t n, const uint8_t *x) {
    unsigned long sum = 0;
    REDUCING(+ : sum) for (size_t i = 0; i < n; i++) sum += x[i];
    return sum;
}
KERNEL int in_range(int n, const double *x, double low, double high) {
    int count = 0;
    REDUCING(+ : count) for (int i = 0; i < n; i++)
        if (x[i] >= low && x[i] < high) count++;
    return count;
}
KERNEL double moment(int n, const float *x) {
    double sum = 0;
    REDUCING(+ : sum) for (int i = 0; i < n; i++) sum += (double)i * x[i];
    return sum;
}

int main(void) {
    prepare();
    const int16_t *halves = (int16_t *)bytes;
    hash_index(1, out);
    mark("setup");
    RUN(widen_bytes, N, bytes);
    RUN(widen_product, N, whole, (int *)bytes);
    RUN(to_double, N, x);
    RUN(to_float, N, wide);
    RUN(pack_pixels, N, whole);
    RUN(expose, N, x);
    RUN(fixed_gain, N, 12345, halves);
    RUN(average, N, bytes, bytes + N);
    RUN(darken, N, bytes, bytes + N);
    RUN(alpha, N, bytes, bytes + N);
    RUN(threshold, N, 100, bytes);
    RUN(upper_case, N, (char *)bytes);
    volatile int stride = 3;
    RUN(column, N, stride, x);
    RUN(spread_out, N, whole);
    RUN(weights, N, (Entry *)x);
    RUN(stereo, N, halves, halves + N);
    RUN(mono, N, halves);
    RUN(norms, N, (Point *)x);
    RUN(drop_alpha, N, bytes);
    RUN(look_up, N, bytes, x);
    RUN(gather, N, whole, x);
    RUN(scatter, N, whole, whole);
    RUN(hash_index, N);
    RUN(grid, N, 0.25);
    RUN(alternate, N, x);
    RUN(digits, N, whole);
    RUN(clamp, N, -1, 2, x);
    RUN(relu, N, x);
    RUN(choose, N, bytes, x, y);
    RUN(safe_root, N, wide);
    RUN(magnitude, N, halves);
    RUN(whole_parts, N, x);
    RUN(nearest, N, x);
    RUN(swap_bytes, N, (uint32_t *)bytes);
    RUN(filter, N, x, y);
    RUN(blur, 2 * SIDE, 2 * SIDE, bytes);
    RUN(edges, 2 * SIDE, bytes);
    RUN(heat, SIDE, wide);
    RUN(transpose, SIDE, x);
    REDUCE(product, N, (unsigned *)bytes);
    REDUCE(signs, N, x);
    REDUCE(peak, N, x);
    REDUCE(lowest, N, x);
    REDUCE(brightest, N, bytes);
    REDUCE(parity, N, (unsigned *)bytes);
    REDUCE(any_negative, N, x);
    REDUCE(all_small, N, whole);
    REDUCE(energy, N, halves);
    REDUCE(checksum, N, bytes);
    REDUCE(in_range, N, wide, 100, 600);
    REDUCE(moment, N, x);
}
