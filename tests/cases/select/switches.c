// Tables, bit tests and trees, with keys at the ends of their types.
// stdout: 0 wrong
#include <limits.h>
#include <stdio.h>

#define KEYS(each) each(LONG_MIN) each(LONG_MIN + 1) each(LONG_MIN + 2) each(LONG_MIN + 4) each(LONG_MIN + 5) \
    each(-129) each(-128) each(-3) each(-1) each(0) each(2) each(3) each(7) each(63) each(64) each(127) each(4096) \
    each(LONG_MAX - 6) each(LONG_MAX - 4) each(LONG_MAX - 3) each(LONG_MAX - 1) each(LONG_MAX)
#define CASE(key) case key: seen = key; return 1;
#define ITEM(key) key,

static const long keys[] = {KEYS(ITEM)};
static volatile long seen;

__attribute__((noinline)) static int wide(long x) {
    switch (x) { KEYS(CASE) }
    return 0;
}

__attribute__((noinline)) static int narrow(signed char x) {
    switch (x) { CASE(-128) CASE(-127) CASE(-125) CASE(-124) CASE(-122) CASE(122) CASE(123) CASE(125) CASE(126) CASE(127) }
    return 0;
}

__attribute__((noinline)) static int blank(int x) {
    switch (x) { case 9: case 11: case 13: case 32: case 63: seen = x; return 1; }
    return 0;
}

int main(void) {
    int wrong = 0, count = sizeof keys / sizeof *keys;
    for (int i = 0; i < count; i++)
        for (int step = -2; step <= 2; step++) {
            long x = (unsigned long)keys[i] + step, known = 0;
            for (int j = 0; j < count; j++) known |= keys[j] == x;
            wrong += wide(x) != known || (known && seen != x);
        }
    int narrow_sum = 0, blank_sum = 0;
    for (int x = -128; x < 128; x++) {
        narrow_sum += narrow(x) ? seen * 1000 + 1 : 0;
        blank_sum += blank(x) ? seen : 0;
    }
    printf("%d wrong\n", wrong + (narrow_sum != -3000 + 10) + (blank_sum != 128));
}
