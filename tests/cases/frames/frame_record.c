// The return address and the caller's frame pointer lie just below the frame pointer, in a variadic function too.
// stdout: 1 1
#include <stdarg.h>
#include <stdio.h>

__attribute__((noinline)) int inspect(void *caller, ...) {
    char buffer[3000];
    va_list list;
    va_start(list, caller);
    vsprintf(buffer, "%d", list);
    va_end(list);
    void **frame = __builtin_frame_address(0);
    return printf("%d %d\n", frame[-1] == __builtin_return_address(0), frame[-2] == caller) < 0;
}

int main(void) {
    volatile int status = inspect(__builtin_frame_address(0), 1);
    return status;
}
