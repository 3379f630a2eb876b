// The loads of four iterations come before their stores, where the parameters promise that this is safe.
// clang: -O0
// cpu: rv64gc_zba_zbb
// ir: @apart(
// ir: load float
// ir: load float
// ir: load float
// ir: load float
// ir: load float
// ir: store float
// ir: store float
// ir: store float
// ir: store float
// ir: @running(

__attribute__((noinline)) void apart(float *restrict to, float *from, int count) {
    for (int i = 0; i < count; i++)
        to[i] = 2 * from[i];
}

__attribute__((noinline)) void running(float *to, float *from, int count) {
    for (int i = 0; i < count; i++)
        to[i] = 2 * from[i];
}

float powers[11] = {1}, doubled[11];

int main(void) {
    running(powers + 1, powers, 10);
    apart(doubled, powers, 11);
    return doubled[10] != 2048;
}
