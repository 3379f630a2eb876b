// A name that is too long runs into the buffer beside it, and never reaches the one canary of a stack protector.
// docs/canaries.md runs this both ways; canary.rs is the same program through the builder.
#include <stdio.h>
#include <string.h>

__attribute__((noinline)) void log_in(const char *typed) {
    char role[16], name[16];
    strcpy(role, "guest");
    strcpy(name, typed);
    printf("logged in as %s\n", role);
    printf("welcome, %.8s\n", name);
    fflush(stdout);
}

int main(int count, char **arguments) {
    log_in(count > 1 ? arguments[1] : "0123456789abcdefroot");
}
