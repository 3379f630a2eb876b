// A frame or an allocation that is larger than the stack meets the guard page, and not what lies beyond it.
// stdout: fixed: stopped
// stdout: dynamic: stopped
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, STACK = 64 * PAGE, BEYOND = 4 * STACK };

static volatile int size = 2 * STACK;
static char *volatile escaped;

static void *fixed(void *unused) {
    char buffer[2 * STACK];
    escaped = buffer;
    _exit(0);
}

static void *dynamic(void *unused) {
    char buffer[size];
    escaped = buffer;
    _exit(0);
}

static const char *attempt(void *(*body)(void *)) {
    if (!fork()) {
        char *memory = mmap(0, BEYOND + STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(memory + BEYOND - PAGE, PAGE, PROT_NONE);
        close(2);
        pthread_attr_t attributes;
        pthread_t thread;
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, memory + BEYOND, STACK);
        pthread_create(&thread, &attributes, body, 0);
        pthread_join(thread, 0);
        _exit(0);
    }
    int status;
    wait(&status);
    return WIFSIGNALED(status) ? "stopped" : "stepped over";
}

int main(void) {
    const char *first = attempt(fixed), *second = attempt(dynamic);
    printf("fixed: %s\ndynamic: %s\n", first, second);
}
