/* Calls each of `entries` on inputs from stdin, and writes each result and the memory that it left to stdout. */
#include <stdio.h>
#include <sys/resource.h>

extern long (*const entries[])(long *);

/* It overwrites every register that a callee may. */
__asm__(".globl scramble\n"
        "scramble: slli t0, a0, 17; srli a0, a0, 47; or a0, a0, t0; li t0, 0x5555; xor a0, a0, t0\n"
        ".irp n, 5,6,7,11,12,13,14,15,16,17,28,29,30,31\n li x\\n, -1234\n .endr\n"
        ".irp n, 0,1,2,3,4,5,6,7,10,11,12,13,14,15,16,17,28,29,30,31\n fmv.d.x f\\n, t0\n .endr\n"
        "ret");

int main(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_CPU, &(struct rlimit){SECONDS, SECONDS});
    _Alignas(64) long memory[64];
    for (long entry; fread(&entry, sizeof entry, 1, stdin) && fread(memory, sizeof memory, 1, stdin);) {
        long result = entries[entry](memory);
        fwrite(&result, sizeof result, 1, stdout);
        fwrite(memory, sizeof memory, 1, stdout);
    }
}
