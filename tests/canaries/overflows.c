// Kinds of small stack overflow. In each, the buffer that overflows is `victim`.
//
// `overflows KIND 1` commits one, `overflows KIND 0` stays just in bounds, and
// `overflows` lists the kinds.
#include <alloca.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Hides what becomes of a buffer from the optimiser.
#define KEEP(buffer) ({ __asm__ volatile("" : : "r"(buffer) : "memory"); })
#define KIND(name) __attribute__((noinline)) static void name(int extra)

static volatile int zero;

__attribute__((noinline)) static void fill(void *buffer, int byte, size_t size) {
    memset(buffer, byte, size);
    KEEP(buffer);
}

KIND(only_buffer) {
    char victim[16];
    fill(victim, 'A', sizeof victim + extra);
}

KIND(terminator) {
    char victim[8];
    strcpy(victim, &"12345678"[1 - extra]);
    KEEP(victim);
}

KIND(odd_size) {
    char victim[13];
    fill(victim, 0, sizeof victim + extra);
}

KIND(first_of_three) {
    char victim[16], second[16], third[16];
    KEEP(second), KEEP(third);
    fill(victim, 'A', sizeof victim + extra);
    KEEP(second), KEEP(third);
}

KIND(second_of_three) {
    char first[16], victim[16], third[16];
    KEEP(first), KEEP(third);
    fill(victim, 'A', sizeof victim + extra);
    KEEP(first), KEEP(third);
}

KIND(third_of_three) {
    char first[16], second[16], victim[16];
    KEEP(first), KEEP(second);
    fill(victim, 'A', sizeof victim + extra);
    KEEP(first), KEEP(second);
}

KIND(loop_bound) {
    int victim[10];
    for (int i = 0; i < 10 + extra; i++)
        victim[i] = -1 - zero;
    KEEP(victim);
}

KIND(scalar) {
    int32_t before, victim, after;
    KEEP(&before), KEEP(&after);
    fill(&victim, 0, extra ? sizeof(int64_t) : sizeof(int32_t));
    KEEP(&before), KEEP(&after);
}

KIND(structure) {
    struct { long id; char text[16]; } before, victim;
    KEEP(&before);
    fill(victim.text, 'A', sizeof victim.text + 4 * extra);
    KEEP(&before);
}

KIND(row) {
    int victim[4][8];
    victim[3 + extra][7] = 1;
    KEEP(victim);
}

KIND(over_aligned) {
    _Alignas(64) char victim[20];
    fill(victim, 0xff, sizeof victim + extra);
}

KIND(inner_scope) {
    char outer[32];
    KEEP(outer);
    if (zero) {
        char other[100];
        KEEP(other);
    } else {
        char victim[24];
        fill(victim, 'A', sizeof victim + extra);
    }
    KEEP(outer);
}

KIND(variable_length) {
    size_t size = 21 + zero;
    char victim[size];
    fill(victim, 0, size + extra);
}

KIND(alloca_in_loop) {
    for (int i = zero; i < 4; i++) {
        char *victim = alloca(16);
        fill(victim, 'A', 16 + (i == 2 ? extra : 0));
    }
}

__attribute__((always_inline)) static inline void callee(int extra) {
    char victim[16];
    fill(victim, 'A', sizeof victim + extra);
}

KIND(inlined) {
    char own[64];
    KEEP(own);
    callee(extra);
    KEEP(own);
}

KIND(huge_frame) {
    char victim[100000];
    fill(victim, 'A', sizeof victim + extra);
}

#define ROW(name, description) {#name, name, description}
static const struct {
    const char *name;
    void (*run)(int);
    const char *description;
} kinds[] = {
    ROW(only_buffer, "One byte past the only buffer"),
    ROW(terminator, "`strcpy` of a string whose NUL does not fit"),
    ROW(odd_size, "A NUL past a buffer of 13 bytes"),
    ROW(first_of_three, "One byte past the first of three buffers"),
    ROW(second_of_three, "One byte past the second of three"),
    ROW(third_of_three, "One byte past the third of three"),
    ROW(loop_bound, "A loop that writes one `int` too many"),
    ROW(scalar, "Eight bytes stored in a 32-bit variable"),
    ROW(structure, "Four bytes past a struct's last member"),
    ROW(row, "The last element of the row after the last"),
    ROW(over_aligned, "0xFF past a buffer aligned to 64"),
    ROW(inner_scope, "One byte past a buffer in an inner scope"),
    ROW(variable_length, "A NUL past a variable-length array"),
    ROW(alloca_in_loop, "One byte past one `alloca` of a loop"),
    ROW(inlined, "One byte past an inlined callee's buffer"),
    ROW(huge_frame, "One byte past a buffer of 100,000 bytes"),
};

int main(int count, char **arguments) {
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (count < 3)
            printf("%s\t%s\n", kinds[i].name, kinds[i].description);
        else if (!strcmp(arguments[1], kinds[i].name))
            kinds[i].run(atoi(arguments[2]));
    }
    return 0;
}
