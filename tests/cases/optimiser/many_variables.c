// With 512 variables and as many ways to one exit, SSA form is too large, so some variables stay in memory.
// clang: -O0
// ir: store volatile
// stdout: 0 15 45150 131328

#include <stdio.h>

#define BY_8(each, more, name) \
    more(each, name##0) more(each, name##1) more(each, name##2) more(each, name##3) \
    more(each, name##4) more(each, name##5) more(each, name##6) more(each, name##7)
#define EIGHT(each, name) each(name##0) each(name##1) each(name##2) each(name##3) each(name##4) each(name##5) each(name##6) each(name##7)
#define SIXTY_FOUR(each, name) BY_8(each, EIGHT, name)
#define ALL(each) \
    SIXTY_FOUR(each, a) SIXTY_FOUR(each, b) SIXTY_FOUR(each, c) SIXTY_FOUR(each, d) \
    SIXTY_FOUR(each, e) SIXTY_FOUR(each, f) SIXTY_FOUR(each, g) SIXTY_FOUR(each, h)

#define DECLARE(name) long name = 0;
#define SET(name) if (count == limit) goto done; name = ++count;
#define ADD(name) + name

long sum_up_to(long limit) {
    long count = 0;
    ALL(DECLARE)
    ALL(SET)
done:
    return 0 ALL(ADD);
}

int main(void) {
    printf("%ld %ld %ld %ld\n", sum_up_to(0), sum_up_to(5), sum_up_to(300), sum_up_to(1000));
}
