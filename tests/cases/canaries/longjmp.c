// Frames and allocations that a jump abandons raise no alarm.
// stdout: 5 kept
#include <alloca.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

static jmp_buf again;

__attribute__((noinline)) static void leave(char *buffer, int size) {
    char own[size];
    memset(own, 1, size);
    memcpy(buffer, own, size);
    longjmp(again, 1);
}

int main(int one, char **arguments) {
    static int rounds;
    char *kept = strcpy(alloca(4 + one), "kept");
    setjmp(again);
    char fixed[10], varying[10 + rounds * 7];
    if (++rounds < 5)
        leave(rounds % 2 ? fixed : varying, 10);
    printf("%d %s\n", rounds, kept);
}
