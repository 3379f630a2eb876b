// One symbol each from libm, libgcc and libatomic. Half floats need none.
// clang: -w
// stdout: 3 0.75 5 0.333252 2.5
#include <math.h>
#include <stdio.h>

typedef struct { long words[4]; } Large;

int main(void) {
    volatile double cube = 27;
    volatile long double quarter = 0.25;
    static Large stored = {{0, 0, 0, 5}}, loaded;
    __atomic_load(&stored, &loaded, __ATOMIC_SEQ_CST);
    volatile _Float16 third = 9 / cube, wide = quarter * 10;
    printf("%g %Lg %ld %g %g\n", cbrt(cube), quarter * 3, loaded.words[3], (double)third, (double)wide);
}
