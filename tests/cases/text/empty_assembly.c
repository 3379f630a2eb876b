// stdout: 5 6 7 7 2.5 9 11 1 3
#include <stdio.h>

int main(void) {
    int a = 5, b = 6, c = 7, d, e = 9;
    long wide;
    double x = 2.5;
    __int128 pair = (__int128)1 << 64;
    __asm__ volatile("" ::: "memory");
    __asm__("" : "+r"(a), "+m"(b));
    __asm__("" : "=g"(d) : "0"(c));
    __asm__("" : "+f"(x), "+rm"(e) : "i"(3), "m"(c));
    __asm__("# a comment" : "=r"(wide) : "0"(11));
    __asm__("" : "+r"(pair));
    struct { char bytes[3]; } small = {{1, 2, 3}};
    __asm__("" : "+g"(small));
    printf("%d %d %d %d %g %d %d %d %d\n", a, b, c, d, x, e, (int)wide, (int)(pair >> 64), small.bytes[2]);
}
