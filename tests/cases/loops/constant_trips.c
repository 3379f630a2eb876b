// Once both loops are unrolled, the array is promoted and the sum is a constant.
// clang: -O0
// ir: ret i32 140
// ir-not: alloca

int squares(void) {
    int table[8], sum = 0;
    for (unsigned i = 0; i < 8; i++)
        table[i] = i * i;
    for (int i = 7; i >= 0; i--)
        sum += table[i];
    return sum;
}
