// The total stays in a register, since the array is another object; the one behind a pointer cannot.
// clang: -O0
// ir: @separate(
// ir: load i64, ptr @total
// ir: phi i64
// ir: @overlapping(

long total, numbers[100];

__attribute__((noinline)) void separate(int count) {
    for (int i = 0; i < count; i++)
        total += numbers[i];
}

__attribute__((noinline)) void overlapping(long *sum, int count) {
    for (int i = 0; i < count; i++)
        *sum += numbers[i];
}

int main(void) {
    numbers[0] = 1, numbers[1] = 2, numbers[2] = 4;
    separate(3);
    overlapping(&numbers[2], 3);
    overlapping(0, 0);
    return total != 7 || numbers[2] != 14;
}
