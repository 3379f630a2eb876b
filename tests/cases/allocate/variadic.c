// An early return must not let the variadic registers be overwritten before they are stored, and a `va_list`
// that is not on the stack still points into the frame.
// stdout: 1 2 3 4 5 6 7 8
// stdout: last 9
#include <stdarg.h>
#include <stdio.h>

struct quiet { long first, second, third; };
static va_list shared;

__attribute__((noinline)) static void say(volatile struct quiet *quiet, const char *format, ...) {
    long first = quiet->first, second = quiet->second, third = quiet->third;
    if (first || second == third) return;
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    quiet->first = second + third;
}

__attribute__((noinline)) static int say_last(const char *format, ...) {
    va_start(shared, format);
    return vprintf(format, shared);
}

int main(void) {
    struct quiet quiet = {0, 1, 2};
    say(&quiet, "%d %d %d %d %d %d %d %d\n", 1, 2, 3, 4, 5, 6, 7, 8);
    say(&quiet, "silent\n");
    say_last("%s %d\n", "last", 9);
}
