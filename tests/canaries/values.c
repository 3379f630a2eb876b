// Prints the canaries of several buffers, which a read does not disturb.
#include <alloca.h>
#include <stdio.h>

// A buffer that is only read needs no canary, so each address is kept here.
static const volatile void *volatile shown;

__attribute__((noinline)) static void show(const volatile unsigned char *buffer) {
    shown = buffer;
    for (int i = 16; i == 16 || buffer[i - 1]; i++)
        printf("%02x ", buffer[i]);
    puts("");
}

__attribute__((noinline)) static void other(void) {
    unsigned char buffer[16];
    show(buffer);
}

int main(int one, char **arguments) {
    unsigned char first[16], second[16], third[16];
    show(first), show(second), show(third), other();
    for (int i = 0; i < 3 * one; i++)
        show(alloca(16));
}
