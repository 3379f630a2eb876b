// A function may look at its callers' frames, even those that have no other use for a frame pointer.
// clang: -O0
#define FRAME __attribute__((noinline))

static void *seen[2];

FRAME static void inner(void) {
    seen[0] = __builtin_return_address(1);
    seen[1] = __builtin_return_address(2);
}

FRAME static int middle(void) {
    inner();
    return seen[0] == __builtin_return_address(0);
}

FRAME static int outer(void) { return middle() && seen[1] == __builtin_return_address(0); }

int main(void) { return !outer(); }
