// A little of each common instruction, for the express lane.
// stdout: 13 -20 5.5 7
#include <stdio.h>

struct item {
    struct item *next;
    signed char weight;
    unsigned short count;
    double score;
};

static int total;

__attribute__((noinline)) static unsigned mix(unsigned x, _Bool odd) { return odd ? (x << 1 | 1) ^ 6 : x >> 2; }

__attribute__((noinline)) static double tally(struct item *item, long scale) {
    double sum = 0;
    for (; item != NULL; item = item->next) {
        total += item->weight * (int)scale - (item->count & 3);
        sum += item->score * item->score - sum * sum;
    }
    return sum;
}

__attribute__((noinline)) static long largest(const long *numbers, int count) {
    long best = -1;
    for (int index = 0; index < count; index++)
        if (numbers[index] > best && numbers[index] % 2)
            best = numbers[index];
    return best;
}

int main(void) {
    struct item last = {NULL, -7, 1, 2.5}, first = {&last, 1, 5, 1.5};
    long numbers[] = {3, 8, 7, 5};
    double sum = tally(&first, 3);
    printf("%u %d %g %ld\n", mix(5, total < 0), total, sum + 2.0625, largest(numbers, 4));
}
