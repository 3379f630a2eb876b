// Writes every byte of every canary in turn, each in a child process, and prints what was not reported rightly.
#include <multicanary.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP(buffer) __asm__ volatile("" : : "r"(buffer) : "memory")

static struct rvjit_overflow expected;
static volatile size_t seven = 7;

void rvjit_canary_handler(const struct rvjit_overflow *overflow) {
    _exit(!strcmp(overflow->function, "poke") && !strcmp(overflow->buffer, expected.buffer) &&
                  overflow->size == expected.size && overflow->reach == expected.reach
              ? 42
              : 1);
}

// Each buffer, with its size and the bytes that its canary must cover.
static const struct { const char *name; size_t size, covered; } buffers[] = {
    {"numbers", 1024, 16}, {"name", 16, 128}, {"line", 24, 256},  {"least", 3, 2},   {"skewed", 13, 5},
    {"aligned", 21, 40},   {"matrix", 24, 16}, {"cube", 60, 26},  {"rows", 48, 16},  {"wide", 400, 64},
    {"scalar", 4, 4},      {"vla", 7, 7},  {"ragged", 13, 150},
};

__attribute__((noinline)) void poke(size_t which, size_t offset, int byte) {
    __attribute__((multicanary_size(16))) int numbers[256];
    __attribute__((multicanary_size(128))) char name[16];
    __attribute__((multicanary_size(256))) char line[24];
    __attribute__((multicanary_size(2))) char least[3];
    __attribute__((multicanary_size(5), aligned(16))) char skewed[13];
    __attribute__((multicanary_size(40), aligned(128))) char aligned[21];
    __attribute__((multicanary_sizefor(2, 3))) int matrix[2][3];
    __attribute__((multicanary_sizefor(3, 4, 5))) char cube[3][4][5];
    char rows[3][16], wide[2][200];
    __attribute__((multicanary_size(150), aligned(16))) char ragged[13];
    int scalar;
    char vla[seven];
    void *all[] = {numbers, name, line, least, skewed, aligned, matrix, cube, rows, wide, &scalar, vla, ragged};
    KEEP(all);
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        memset(all[i], 0, buffers[i].size);
    ((volatile char *)all[which])[offset] = byte;
}

int main(void) {
    int caught = 0;
    for (size_t which = 0; which < sizeof buffers / sizeof *buffers; which++) {
        poke(which, buffers[which].size - 1, 'A');
        for (size_t past = 0; past < buffers[which].covered; past++) {
            expected = (struct rvjit_overflow){0, buffers[which].name, buffers[which].size, past + 1};
            if (!fork()) {
                poke(which, buffers[which].size + past, (int[]){0, 'A', 0xff}[(which + past) % 3]);
                _exit(0);
            }
            int status;
            wait(&status);
            if (WIFEXITED(status) && WEXITSTATUS(status) == 42)
                caught++;
            else
                printf("%s + %zu: status %#x\n", buffers[which].name, past, status);
        }
    }
    printf("%d caught\n", caught);
}
