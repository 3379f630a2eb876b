// An OpenMP loop loads its bound again after each store. Only the runtime saw its address, so no store can change it.
// cpu: rv64gcv_zba_zbb
// clang: -O2 -fopenmp -fno-unroll-loops
// asm: vsoxei
// asm: vsoxei
// stdout: 99 0 297 0
int printf(const char *, ...);

__attribute__((noinline)) void scatter(int n, int *indices, int *to) {
#pragma omp parallel for num_threads(2)
    for (int i = 0; i < n; i++) to[indices[i]] = i;
}

__attribute__((noinline)) void scatter_in_chunks(int n, int *indices, int *to) {
#pragma omp parallel for num_threads(2) schedule(monotonic : dynamic, 40)
    for (int i = 0; i < n; i++) to[indices[i]] = 3 * i;
}

int indices[100], first[100], second[100];

int main(void) {
    for (int i = 0; i < 100; i++) indices[i] = 99 - i;
    scatter(100, indices, first);
    scatter_in_chunks(100, indices, second);
    printf("%d %d %d %d\n", first[0], first[99], second[0], second[99]);
}
