// Counters that wrap around, end at the edge of their type or never start, at each length around an unrolled one.

#include <limits.h>
#include <stddef.h>

#define APART __attribute__((noinline))

static int numbers[256];

APART static int wrapping(unsigned char first, unsigned char end) {
    int sum = 0;
    for (unsigned char i = first; i != end; i++)
        sum += numbers[i];
    return sum;
}

APART static int upwards(int first, int end) {
    int sum = 0;
    for (int i = first; i < end; i++)
        sum += numbers[i - first];
    return sum;
}

APART static int downwards(unsigned first, unsigned end) {
    int sum = 0;
    for (unsigned i = first; i > end; i--)
        sum += numbers[i - end - 1];
    return sum;
}

APART static int every_third(size_t end) {
    int sum = 0;
    for (size_t i = 0; i < end; i += 3)
        sum += numbers[i];
    return sum;
}

APART static int at_least_once(int end) {
    int sum = 0, i = 0;
    do
        sum += numbers[i];
    while (++i < end);
    return sum;
}

int main(void) {
    for (int i = 0; i < 256; i++)
        numbers[i] = i + 1;
    for (int n = 0; n < 20; n++) {
        int sum = n * (n + 1) / 2, thirds = (n + 2) / 3;
        if (wrapping(255, n) != 256 + sum || upwards(INT_MAX - n, INT_MAX) != sum || upwards(n, INT_MIN) != 0)
            return 1;
        if (downwards(n, 0) != sum || downwards(INT_MAX + 3u, INT_MAX + 3u - n) != sum || downwards(n, UINT_MAX) != 0)
            return 2;
        if (every_third(n) != thirds * (3 * thirds - 1) / 2 || at_least_once(n + 1) != sum + n + 1)
            return 3;
    }
    return at_least_once(INT_MIN) != 1;
}
