// clang: -g -fno-math-errno
// stdout: 0.75 4 48 3 -4 4 1
// stdout: 4.25 3 -5 10 1.5
// stdout: 11 44 1 1 0
#include <complex.h>
#include <float.h>
#include <math.h>
#include <stdio.h>

typedef int four __attribute__((vector_size(16)));

static volatile double twelve = 12, fraction = -3.5;
static volatile long double quad = 1.25L;
static volatile _Float16 half = 0.75;

__attribute__((noinline)) static four scale(four x, int by) { return x * by + x; }

int main(void) {
    int exponent;
    double mantissa = frexp(twelve, &exponent);
    printf("%g %d %g %d %ld %ld %d\n", mantissa, exponent, ldexp(twelve, 2), (int)floor(-fraction), lround(fraction),
           lrint(-fraction), FLT_ROUNDS);
    double complex z = (twelve / 12 + 2 * I) * (3 + 4 * I);
    printf("%Lg %d %g %g %g\n", quad + 3, (int)(quad * 3), creal(z), cimag(z), (double)(half + half));
    four v = scale((four){1, 2, 3, 4}, 10);
    printf("%d %d %d %d %d\n", v[0], v[3], __builtin_frame_address(0) > (void *)&exponent, isnormal(quad), isinf(twelve));
}
