// One of everything that an object file has to say.
#include <pthread.h>
#include <stdio.h>

#define OPAQUE __attribute__((noinline))

int initialised = 7, zeroed[1000];
static const char *const volatile words[] = {"one", "two"};
volatile double real = 1.25;
_Thread_local int seeded = 5;
static _Thread_local int counter;

extern int other_name __attribute__((alias("initialised")));
__attribute__((weak)) int replaceable(void) { return 3; }
__attribute__((weak)) extern void missing(void);

__attribute__((constructor(200))) static void late(void) { puts("late"); }
__attribute__((constructor(101))) static void early(void) { printf("early "); }
__attribute__((destructor)) static void end(void) { puts("end"); }

static void *in_thread(void *unused) {
    printf("thread %d %d ", seeded, counter);
    return unused;
}

OPAQUE int by_difference(int which) {
    static const int distances[] = {&&first - &&first, &&second - &&first};
    goto *(&&first + distances[which]);
first:
    return 10;
second:
    return 20;
}

// Clang makes this a table of distances from the table to the strings.
OPAQUE const char *letter(int which) {
    switch (which) {
    case 0: return "a";
    case 1: return "b";
    case 2: return "c";
    case 3: return "d";
    default: return "?";
    }
}

int main(int one, char **arguments) {
    printf("data %d %d %s %g\n", initialised, zeroed[999], words[one], real += 1.25);
    seeded++, counter++;
    pthread_t thread;
    pthread_create(&thread, 0, in_thread, arguments);
    pthread_join(thread, 0);
    printf("main %d %d\n", seeded, counter);
    printf("weak %d %s alias %d\n", replaceable(), missing ? "present" : "absent", other_name);
    printf("goto %d %d\n", by_difference(one - 1), by_difference(one));
    printf("switch %s\n", letter(one + 1));
    return 0;
}
