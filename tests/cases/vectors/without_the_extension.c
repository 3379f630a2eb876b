// cpu: rva22u64
// asm-not: vsetvli
void fill(int *to, long n, char *bytes) {
    for (long i = 0; i < n; i++) to[i] = i;
    __builtin_memset(bytes, 1, 100);
}
