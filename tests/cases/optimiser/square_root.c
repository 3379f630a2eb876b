// `sqrt` is an instruction, and still sets `errno`.
// asm: fsqrt.d
// stdout: 1.5 0
// stdout: 1 1

#include <errno.h>
#include <math.h>
#include <stdio.h>

volatile double input = 2.25;

int main(void) {
    errno = 0;
    double root = sqrt(input);
    printf("%g %d\n", root, errno);
    root = sqrt(-input);
    printf("%d %d\n", root != root, errno == EDOM);
}
