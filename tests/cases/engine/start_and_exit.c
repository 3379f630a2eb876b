// stdout: first second plain main exit-2 exit-1 plain second first
#include <stdio.h>
#include <stdlib.h>

static _Thread_local const char *volatile last = "lost";

__attribute__((constructor)) static void plain_in(void) { printf("plain "); }
__attribute__((constructor(300))) static void second_in(void) { printf("second "); }
__attribute__((constructor(200))) static void first_in(void) { printf("first "); }
__attribute__((destructor(200))) static void first_out(void) { puts(last); }
__attribute__((destructor)) static void plain_out(void) { printf("plain "); }
__attribute__((destructor(300))) static void second_out(void) { printf("second "); }

static void one(void) { printf("exit-1 "); }
static void two(void) { printf("exit-2 "); }

int main(void) {
    int (*volatile indirect)(void (*)(void)) = atexit;
    atexit(one);
    indirect(two);
    last = "first";
    printf("main ");
    exit(0);
}
