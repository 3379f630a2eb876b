// stdout: child 101
// stdout: parent 11
// stdout: quick
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int seen;
static void prepare(void) { seen += 1; }
static void parent(void) { seen += 10; }
static void child(void) { seen += 100; }
static void quick(void) { puts("quick"), fflush(stdout); }

int main(void) {
    pthread_atfork(prepare, parent, child);
    if (!fork()) return printf("child %d\n", seen);
    wait(0);
    printf("parent %d\n", seen);
    at_quick_exit(quick);
    quick_exit(0);
}
