// Copies and fills of every length around a strip's touch their own bytes and no others.
// cpu: rv64gcv
// stdout: 0 wrong
#include <stdio.h>
#include <string.h>

static unsigned char from[700], to[700];

static int wrong(int start, int length, int fill) {
    int count = 0;
    for (int i = 0; i < sizeof to; i++) {
        volatile unsigned char *byte = &to[i];
        count += *byte != (i < start || i >= start + length ? 0 : fill ? fill : from[i - start + 1]);
        *byte = 0;
    }
    return count;
}

int main(void) {
    int count = 0;
    for (int i = 0; i < sizeof from; i++) from[i] = i % 251 + 1;
    for (int length = 0; length < 600; length++) {
        memcpy(to + length % 5, from + 1, length);
        count += wrong(length % 5, length, 0);
        memset(to + length % 3, length << 8 | 0x93, length);
        count += wrong(length % 3, length, 0x93);
    }
    printf("%d wrong\n", count);
}
