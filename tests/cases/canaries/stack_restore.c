// The overflow is caught where the array's scope ends, although it reaches the frame's spills.
// clang: -g
// signal: 6
// stdout: round 0
// stderr: canary overwritten in function 'main': 'line' (5 bytes) overflowed by
#include <stdio.h>
#include <string.h>

int main(int one, char **arguments) {
    for (int round = 0; round < 3; round++) {
        {
            char line[4 + one];
            memset(line, 0, sizeof line + 64 * round);
            __asm__ volatile("" : : "r"(line) : "memory");
        }
        printf("round %d\n", round);
        fflush(stdout);
    }
}
