// The report survives an overflow that wipes out the callers' frames.
// clang: -g
// signal: 6
// stderr: canary overwritten in function 'victim': 'name' (16 bytes) overflowed by 8 bytes or more
#include <string.h>

static volatile size_t length = 400;

__attribute__((noinline)) void victim(void) {
    char name[16], other[32];
    memset(name, 'A', length);
    __asm__ volatile("" : : "r"(name), "r"(other) : "memory");
}

int main(void) {
    volatile char room[1000];
    victim();
    return room[length];
}
