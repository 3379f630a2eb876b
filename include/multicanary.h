/* Sizes for rvjit's stack canaries, in C that stock clang compiles:
 *
 *     __attribute__((multicanary_size(128))) char name[16];
 *     __attribute__((multicanary_sizefor(2, 3))) int m[2][3];
 *
 * Other compilers ignore both. Compile with -g or -fno-discard-value-names,
 * or a report can give only the buffer's number. */
#ifndef RVJIT_MULTICANARY_H
#define RVJIT_MULTICANARY_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __clang__
/* A canary of at least this many bytes, from 2 to 1 MiB. */
#define multicanary_size(bytes) annotate("multicanary_size", bytes)
/* A canary that holds every element whose indices are at most one past the
 * end of these dimensions, outermost first. */
#define multicanary_sizefor(...) annotate("multicanary_sizefor", __VA_ARGS__)
#else
#define multicanary_size(bytes)
#define multicanary_sizefor(...)
#endif

/* A write past the end of a stack buffer. */
struct rvjit_overflow {
    const char *function;
    const char *buffer;
    /* The buffer's size in bytes. */
    size_t size;
    /* How many bytes past its end the damage to its canary reaches. */
    size_t reach;
    /* Whether that is the canary's end, so that the damage may go on. */
    bool may_reach_further;
};

/* Define this in a module, or link it with the module's object file, to hear
 * of a failed canary; a host calls rvjit_set_canary_handler instead. If it
 * returns, the usual report is printed and the process aborts. */
#ifdef __cplusplus
extern "C"
#endif
void rvjit_canary_handler(const struct rvjit_overflow *overflow);

#endif
