// stdout: 107 107 7 0 214
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

_Thread_local volatile int counter = 7;
static _Thread_local _Alignas(256) char page[5000];
static int shared;
static _Thread_local int *volatile pointer = &shared;
static pthread_key_t key;

static void leave(void *unused) { __atomic_fetch_add(pointer, counter, __ATOMIC_RELAXED); }

static void *work(void *unused) {
    pthread_setspecific(key, page);
    for (int step = 0; step < 100; step++) counter++;
    char *volatile start = page;
    return (void *)((uintptr_t)start % 256 + start[4999]++ + counter);
}

int main(void) {
    pthread_t threads[2];
    void *results[2];
    counter;
    pthread_key_create(&key, leave);
    for (int index = 0; index < 2; index++) pthread_create(&threads[index], 0, work, 0);
    for (int index = 0; index < 2; index++) pthread_join(threads[index], &results[index]);
    printf("%ld %ld %d %d %d\n", (long)results[0], (long)results[1], counter, page[4999], shared);
}
