// A buffer needs no canary for a callee that keeps its address nowhere, and writes only what fits.
// clang: -O1 -fno-discard-value-names -w
// asm-not: canary of 'filled'
// asm-not: canary of 'read'
// asm: canary of 'kept'
// asm: canary of 'small'
// asm: canary of 'indexed'
// stderr: 'small' (16 bytes) overflowed by
// signal: 6
#define APART __attribute__((noinline))

long *volatile place;

APART void fill(long *triple, long x) { triple[0] = triple[2] = x; }
APART long pick(const long *from, long index) { return from[index]; }
APART void keep(long *address) { place = address; }
APART void set(long *to, long index) { to[index] = 1; }

int main(int count, char **arguments) {
    long filled[3], read[4] = {count, 2}, kept[1], small[2], indexed[3];
    fill(filled, count);
    keep(kept);
    set(indexed, count);
    fill(small, 0x4141414141414141);
    return pick(read, count) + filled[2] + pick(small, count - 1) + indexed[1];
}
