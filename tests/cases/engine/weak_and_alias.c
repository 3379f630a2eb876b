// stdout: 1 1 4 4 9 9
#include <stdio.h>

extern int absent_datum __attribute__((weak));
extern void absent_function(void) __attribute__((weak));
__attribute__((weak)) int fallback(void) { return 4; }
int other_name(void) __attribute__((alias("fallback")));
int value = 8;
extern int same_value __attribute__((alias("value")));

int main(void) {
    if (absent_function) absent_function();
    ++*(volatile int *)&same_value;
    printf("%d %d %d %d ", !&absent_datum, !absent_function, fallback(), other_name());
    printf("%d %d\n", *(volatile int *)&value, same_value);
}
