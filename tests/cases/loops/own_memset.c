// The loop of a module's own memset must not become a call of it.
// clang: -O0 -fno-builtin
// ir-not: @llvm.memset

void *memset(void *target, int byte, unsigned long count) {
    for (unsigned long i = 0; i < count; i++)
        ((char *)target)[i] = byte;
    return target;
}
