// On RISC-V Linux, the thread's descriptor lies just below its thread pointer.
#include <pthread.h>

int main(void) {
    unsigned long distance = (unsigned long)__builtin_thread_pointer() - pthread_self();
    return distance > 0 && distance < 4096 ? 0 : 1;
}
