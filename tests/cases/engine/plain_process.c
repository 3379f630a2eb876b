// The program finds no handler, thread or descriptor of the engine's, and has the usual stack.
// stdout: 1 1 1 1 1
// stdout: 6
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/single_threaded.h>
#include <unistd.h>

static int is_default(int number) {
    struct sigaction action;
    sigaction(number, 0, &action);
    return action.sa_handler == SIG_DFL;
}

static int descriptors_are_free(void) {
    for (int descriptor = 3; descriptor < 32; descriptor++) {
        int flags = fcntl(descriptor, F_GETFD);
        if (flags >= 0 && flags & FD_CLOEXEC) return 0;
    }
    return 1;
}

static int descend(int megabytes) {
    volatile char buffer[1 << 20];
    buffer[0] = 1;
    return megabytes ? descend(megabytes - 1) + buffer[0] : 0;
}

int main(void) {
    printf("%d %d %d ", is_default(SIGPIPE), is_default(SIGSEGV), is_default(SIGBUS));
    printf("%d %d\n%d\n", __libc_single_threaded, descriptors_are_free(), descend(6));
}
