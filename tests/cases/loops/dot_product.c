// A naive loop is rotated, its bound is loaded once, and four iterations share their increments and their branch.
// clang: -O0
// cpu: rv64gc_zba_zbb
// asm: 12(
// asm: , 16
// ir-not: phi i32

struct vector {
    float *items;
    int length;
};

float dot(struct vector *x, struct vector *y) {
    float sum = 0;
    for (int i = 0; i < x->length; i++)
        sum += x->items[i] * y->items[i];
    return sum;
}
