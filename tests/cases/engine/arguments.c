// args: one --two
// env: GREETING=hello
// stdout: constructor sees 3
// stdout: 3 one --two 1 hello 1
// stderr: arguments.ll: unbuffered
// status: 3
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

extern char **environ;

__attribute__((constructor)) static void early(int count) { printf("constructor sees %d\n", count); }

int main(int count, char **words, char **environment) {
    printf("%d %s %s %d %s %d", count, words[1], words[2], !words[3], getenv("GREETING"), environment == environ);
    warnx("unbuffered");
    return 256 + count;
}
