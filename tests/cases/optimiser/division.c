// Division by a constant gives what the instruction does, at the edges of each type and around multiples.
// stdout: 0 wrong

#include <stdint.h>
#include <stdio.h>

static int wrong;

#define CHECK(type, constant)                                                       \
    for (int index = 0; index < 64 * 6; index++) {                                  \
        volatile type divisor = (type)(constant);                                   \
        uint64_t edge = (index & 1 ? -1ull : 1ull) << index / 6;                    \
        uint64_t multiple = edge - edge % (uint64_t)(constant);                     \
        type x = (type)((index % 6 < 2 ? edge : multiple) - (index % 6 / 2 != 1));  \
        wrong += (type)(x / (type)(constant)) != (type)(x / divisor);               \
        wrong += (type)(x % (type)(constant)) != (type)(x % divisor);               \
    }

#define CHECK_TYPE(type)                                                                        \
    CHECK(type, 2) CHECK(type, 3) CHECK(type, 7) CHECK(type, 10) CHECK(type, 14) CHECK(type, 64) \
    CHECK(type, 641) CHECK(type, 1000000007) CHECK(type, -2) CHECK(type, -7)                     \
    CHECK(type, 0x7ffffffffffffffd)

int main(void) {
    CHECK_TYPE(int8_t)
    CHECK_TYPE(uint16_t)
    CHECK_TYPE(int32_t)
    CHECK_TYPE(uint32_t)
    CHECK_TYPE(int64_t)
    CHECK_TYPE(uint64_t)
    printf("%d wrong\n", wrong);
}
