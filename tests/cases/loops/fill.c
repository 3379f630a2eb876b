// A loop that stores one byte everywhere is a memset, and its counter still ends where it would have.
// clang: -O0
// ir: @llvm.memset

__attribute__((noinline)) int clear(int *array, int first, int end) {
    int i = first;
    do
        array[i] = -1;
    while (++i < end);
    return i;
}

int array[8];

int main(void) {
    if (clear(array, 2, 5) != 5 || clear(array, 6, 0) != 7)
        return 255;
    int filled = 0;
    for (int i = 0; i < 8; i++)
        filled |= (array[i] == -1) << i;
    return filled;
}
// status: 92
