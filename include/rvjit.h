/* rvjit: an embeddable JIT compiler for 64-bit RISC-V Linux.
 *
 * A function that can fail returns an error, or null for success; the caller frees it. The builder's functions
 * instead keep their first error, do nothing after it, and leave it for rvjit_check or rvjit_compile to return.
 *
 * Strings are UTF-8. What a function is given it copies or only reads, and each _free takes null. Any thread may use
 * an engine or a module; a builder, and the others of its module, stay on the thread that made them. */
#ifndef RVJIT_H
#define RVJIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rvjit_error rvjit_error;
typedef struct rvjit_engine rvjit_engine;
typedef struct rvjit_module rvjit_module;
typedef struct rvjit_retired rvjit_retired;
typedef struct rvjit_ctype rvjit_ctype;
typedef struct rvjit_signature rvjit_signature;
typedef struct rvjit_builder rvjit_builder;

/* Handles that the builder gives out. One that is all zeros stands for none. */
typedef struct { uint32_t opaque[4]; } rvjit_value;
typedef struct { uint32_t opaque[3]; } rvjit_variable;
typedef struct { uint32_t opaque[2]; } rvjit_block;

/* ---- Errors ---- */

typedef enum { RVJIT_INVALID, RVJIT_UNSUPPORTED, RVJIT_LIMIT, RVJIT_LINK, RVJIT_SYSTEM } rvjit_kind;

rvjit_kind rvjit_error_kind(const rvjit_error *error);
/* The cause, after the line and column if it is in a text. It lasts as long as the error. */
const char *rvjit_error_message(const rvjit_error *error);
void rvjit_error_free(rvjit_error *error);

/* ---- Engines and modules ---- */

typedef enum { RVJIT_CANARIES_AUTO, RVJIT_CANARIES_MARKED, RVJIT_CANARIES_OFF } rvjit_canaries;

/* Who is told about compiled code. C++ exceptions and backtrace() pass through it only with UNWIND or GDB. */
enum { RVJIT_LOOKUP = 1, RVJIT_UNWIND = 2, RVJIT_GDB = 4, RVJIT_PERF_MAP = 8, RVJIT_JITDUMP = 16 };

/* Zero is the default of each. */
typedef struct {
    /* A name such as "rv64gc_zba_zbb". The default is this machine. */
    const char *cpu;
    rvjit_canaries canaries;
    int tools;
    /* The most bytes of code and data that the engine holds at once. The default is no limit. */
    size_t memory_limit;
} rvjit_options;

/* Null stands for the default options. */
rvjit_error *rvjit_engine_new(const rvjit_options *options, rvjit_engine **engine);
/* Its modules and builders stay usable. */
void rvjit_engine_free(rvjit_engine *engine);
/* Lets later code use a function or datum of the host by name. */
rvjit_error *rvjit_define(const rvjit_engine *engine, const char *name, const void *address);
/* Lets later code use the symbols of a shared library. */
rvjit_error *rvjit_load_library(const rvjit_engine *engine, const char *path);
/* Compiles LLVM IR text, whose length counts no final NUL, links it and runs its constructors. */
rvjit_error *rvjit_load(const rvjit_engine *engine, const char *text, size_t length, rvjit_module **module);
/* The address of a function or datum, or null if the module has none of this name, or it is internal or thread-local.
 * It is good until the module is freed. */
void *rvjit_lookup(const rvjit_module *module, const char *name);
void rvjit_module_free(rvjit_module *module);
/* The bodies that redefinable functions have had before their present ones. Threads may still be running them, so
 * free them only once each thread has since been outside compiled code. */
rvjit_retired *rvjit_take_retired(const rvjit_engine *engine);
void rvjit_retired_free(rvjit_retired *retired);
/* With RVJIT_LOOKUP, "FUNCTION at FILE:LINE" or else "FUNCTION+OFFSET" for an address in compiled code, which the caller
 * passes to free(). Otherwise null. For a return address from backtrace(), ask about the byte before it. */
char *rvjit_locate(const rvjit_engine *engine, const void *address);

/* Has `handler` called when any canary in the process fails; multicanary.h describes its argument. If it returns, the
 * usual report is printed and the process aborts. */
struct rvjit_overflow;
void rvjit_set_canary_handler(void (*handler)(const struct rvjit_overflow *overflow));

/* ---- Types and signatures ----
 * Those that make a ctype or a signature give null if an argument is null or not in its enumeration. A size or type
 * that no code can have is an error where the builder meets it. */

/* Integers have no sign, and the two unsigned types differ from I8 and I16 only in a signature. */
typedef enum {
    RVJIT_VOID, RVJIT_BOOL, RVJIT_I8, RVJIT_I16, RVJIT_I32, RVJIT_I64, RVJIT_I128, RVJIT_PTR,
    RVJIT_F16, RVJIT_F32, RVJIT_F64, RVJIT_F128, RVJIT_U8, RVJIT_U16,
} rvjit_type;

typedef enum { RVJIT_STRUCT, RVJIT_PACKED, RVJIT_UNION } rvjit_record;

rvjit_ctype *rvjit_ctype_scalar(rvjit_type type);
/* A complex number is an array of two. */
rvjit_ctype *rvjit_ctype_array(const rvjit_ctype *element, uint64_t length);
rvjit_ctype *rvjit_ctype_record(rvjit_record kind, rvjit_ctype *const *members, size_t count);
/* The alignment is rounded up to a power of two. */
rvjit_ctype *rvjit_ctype_aligned(const rvjit_ctype *type, uint32_t bytes);
uint64_t rvjit_ctype_size(const rvjit_ctype *type);
void rvjit_ctype_free(rvjit_ctype *type);

rvjit_signature *rvjit_signature_new(rvjit_type result, const rvjit_type *params, size_t count, bool variadic);
/* With aggregates, which the builder's code handles by their addresses, or with several scalar results. */
rvjit_signature *rvjit_signature_of(rvjit_ctype *const *results, size_t result_count,
                                    rvjit_ctype *const *params, size_t param_count, bool variadic);
void rvjit_signature_free(rvjit_signature *signature);

/* ---- Building a module ---- */

typedef enum {
    RVJIT_INTERNAL, RVJIT_PRIVATE, RVJIT_WEAK, RVJIT_REDEFINABLE, RVJIT_NEVER_INLINE, RVJIT_ALWAYS_INLINE,
    RVJIT_COLD, RVJIT_NO_RETURN, RVJIT_RETURNS_TWICE, RVJIT_READ_ONLY, RVJIT_PROTECTED,
} rvjit_attribute;

typedef enum { RVJIT_BUILT_IR, RVJIT_OPTIMISED_IR, RVJIT_LISTING } rvjit_form;

/* Starts a function in a new module. It gives null only for a null engine. */
rvjit_builder *rvjit_function(const rvjit_engine *engine, const char *name, const rvjit_signature *signature);
/* Starts another function in the module of `f`. */
rvjit_builder *rvjit_add_function(rvjit_builder *f, const char *name, const rvjit_signature *signature);
/* Tells the engine's tools which line of source the operations that follow come from. */
void rvjit_at(rvjit_builder *f, const char *file, uint32_t line);
/* Gives an attribute to a function or datum that has been defined or imported. */
void rvjit_mark(rvjit_builder *f, const char *name, rvjit_attribute attribute);
/* The first misuse so far. */
rvjit_error *rvjit_check(rvjit_builder *f);
/* The module as text, which the caller passes to free(). It works on any host. */
rvjit_error *rvjit_print(rvjit_builder *f, rvjit_form form, char **text);
/* Compiles and loads the module of `f`. Even if that fails, all that is left to do with its builders is to free them. */
rvjit_error *rvjit_compile(rvjit_builder *f, rvjit_module **module);
/* The function stays in its module. */
void rvjit_builder_free(rvjit_builder *f);

enum { RVJIT_DATA_READ_ONLY = 1, RVJIT_DATA_THREAD_LOCAL = 2 };

/* These give addresses. A datum starts as a copy of `bytes`, or as zeros if that is null; `align` is a power of two. */
rvjit_value rvjit_data(rvjit_builder *f, const char *name, const void *bytes, size_t size, uint32_t align, int flags);
rvjit_value rvjit_string(rvjit_builder *f, const char *text);
rvjit_value rvjit_import_data(rvjit_builder *f, const char *name, bool thread_local_data);
rvjit_value rvjit_import(rvjit_builder *f, const char *name, const rvjit_signature *signature);

/* ---- Values and operations ----
 * Each means what the Rust method of its name does. */

typedef enum {
    RVJIT_NOT, RVJIT_NEG, RVJIT_ABS, RVJIT_SQRT, RVJIT_LEADING_ZEROS, RVJIT_TRAILING_ZEROS, RVJIT_COUNT_ONES,
    RVJIT_SWAP_BYTES, RVJIT_ROUND_EVEN, RVJIT_TRUNC, RVJIT_FLOOR, RVJIT_CEIL, RVJIT_ROUND,
} rvjit_unary_op;

/* The overflow tests give a Bool; the plain operation gives the wrapped result. */
typedef enum {
    RVJIT_ADD, RVJIT_SUB, RVJIT_MUL, RVJIT_DIV, RVJIT_DIV_UNSIGNED, RVJIT_REM, RVJIT_REM_UNSIGNED,
    RVJIT_MIN, RVJIT_MAX, RVJIT_MIN_UNSIGNED, RVJIT_MAX_UNSIGNED, RVJIT_AND, RVJIT_OR, RVJIT_XOR, RVJIT_COPY_SIGN,
    RVJIT_SHL, RVJIT_SHR, RVJIT_SHR_UNSIGNED, RVJIT_ROTATE_LEFT, RVJIT_ROTATE_RIGHT,
    RVJIT_SATURATING_ADD, RVJIT_SATURATING_SUB, RVJIT_SATURATING_ADD_UNSIGNED, RVJIT_SATURATING_SUB_UNSIGNED,
    RVJIT_EQ, RVJIT_NE, RVJIT_LT, RVJIT_LE, RVJIT_GT, RVJIT_GE,
    RVJIT_LT_UNSIGNED, RVJIT_LE_UNSIGNED, RVJIT_GT_UNSIGNED, RVJIT_GE_UNSIGNED,
    RVJIT_ADD_OVERFLOWS, RVJIT_SUB_OVERFLOWS, RVJIT_MUL_OVERFLOWS,
    RVJIT_ADD_OVERFLOWS_UNSIGNED, RVJIT_SUB_OVERFLOWS_UNSIGNED, RVJIT_MUL_OVERFLOWS_UNSIGNED,
} rvjit_binary_op;

rvjit_type rvjit_type_of(rvjit_value value);
rvjit_value rvjit_param(rvjit_builder *f, size_t index);
rvjit_value rvjit_integer(rvjit_builder *f, rvjit_type type, int64_t number);
rvjit_value rvjit_real(rvjit_builder *f, rvjit_type type, double number);
rvjit_value rvjit_bits(rvjit_builder *f, rvjit_type type, uint64_t low, uint64_t high);
rvjit_value rvjit_unary(rvjit_builder *f, rvjit_unary_op op, rvjit_value x);
rvjit_value rvjit_binary(rvjit_builder *f, rvjit_binary_op op, rvjit_value x, rvjit_value y);
rvjit_value rvjit_fma(rvjit_builder *f, rvjit_value x, rvjit_value y, rvjit_value z);
rvjit_value rvjit_select(rvjit_builder *f, rvjit_value condition, rvjit_value then, rvjit_value otherwise);
rvjit_value rvjit_convert(rvjit_builder *f, rvjit_type type, rvjit_value x);
rvjit_value rvjit_convert_unsigned(rvjit_builder *f, rvjit_type type, rvjit_value x);
rvjit_value rvjit_bitcast(rvjit_builder *f, rvjit_type type, rvjit_value x);

rvjit_variable rvjit_declare(rvjit_builder *f, rvjit_value initial);
rvjit_value rvjit_get(rvjit_builder *f, rvjit_variable variable);
void rvjit_set(rvjit_builder *f, rvjit_variable variable, rvjit_value value);

/* ---- Memory ---- */

enum { RVJIT_UNALIGNED = 1, RVJIT_VOLATILE = 2 };

typedef enum { RVJIT_RELAXED, RVJIT_ACQUIRE, RVJIT_RELEASE, RVJIT_ACQUIRE_RELEASE, RVJIT_SEQUENTIAL } rvjit_ordering;

typedef enum {
    RVJIT_ATOMIC_SWAP, RVJIT_ATOMIC_ADD, RVJIT_ATOMIC_AND, RVJIT_ATOMIC_OR, RVJIT_ATOMIC_XOR,
    RVJIT_ATOMIC_MIN, RVJIT_ATOMIC_MAX, RVJIT_ATOMIC_MIN_UNSIGNED, RVJIT_ATOMIC_MAX_UNSIGNED,
} rvjit_atomic_op;

/* A canary has `size` bytes, or else fits a `shape` of `rank` dimensions. With neither, or for null, it is automatic. */
typedef struct {
    uint32_t size;
    const uint64_t *shape;
    size_t rank;
} rvjit_canary;

/* `array` plus `index` times `stride` bytes. */
rvjit_value rvjit_element(rvjit_builder *f, rvjit_value array, rvjit_value index, uint64_t stride);
rvjit_value rvjit_field(rvjit_builder *f, const rvjit_ctype *type, rvjit_value address, size_t index);
rvjit_value rvjit_read(rvjit_builder *f, rvjit_type type, rvjit_value address, int flags);
void rvjit_write(rvjit_builder *f, rvjit_value address, rvjit_value value, int flags);
void rvjit_copy_memory(rvjit_builder *f, rvjit_value target, rvjit_value source, rvjit_value length, bool may_overlap);
void rvjit_fill_memory(rvjit_builder *f, rvjit_value target, rvjit_value byte, rvjit_value length);

rvjit_value rvjit_atomic_read(rvjit_builder *f, rvjit_type type, rvjit_value address, rvjit_ordering ordering);
void rvjit_atomic_write(rvjit_builder *f, rvjit_value address, rvjit_value value, rvjit_ordering ordering);
/* These two give the old value. */
rvjit_value rvjit_atomic(rvjit_builder *f, rvjit_atomic_op op, rvjit_value address, rvjit_value operand,
                         rvjit_ordering ordering);
rvjit_value rvjit_compare_exchange(rvjit_builder *f, rvjit_value address, rvjit_value expected,
                                   rvjit_value replacement, rvjit_ordering ordering);
void rvjit_fence(rvjit_builder *f, rvjit_ordering ordering);

rvjit_value rvjit_buffer(rvjit_builder *f, const char *name, const rvjit_ctype *type, const rvjit_canary *canary);
rvjit_value rvjit_allocate(rvjit_builder *f, const char *name, const rvjit_ctype *element, rvjit_value count,
                           const rvjit_canary *canary);
rvjit_value rvjit_save_stack(rvjit_builder *f);
void rvjit_restore_stack(rvjit_builder *f, rvjit_value mark);

/* ---- Control flow ---- */

typedef struct {
    int64_t key;
    rvjit_block block;
} rvjit_case;

rvjit_block rvjit_new_block(rvjit_builder *f);
void rvjit_switch_to(rvjit_builder *f, rvjit_block block);
void rvjit_mark_cold(rvjit_builder *f);
void rvjit_jump(rvjit_builder *f, rvjit_block target);
void rvjit_branch(rvjit_builder *f, rvjit_value condition, rvjit_block then, rvjit_block otherwise);
void rvjit_branch_on(rvjit_builder *f, rvjit_value value, const rvjit_case *cases, size_t count, rvjit_block otherwise);
void rvjit_return(rvjit_builder *f, const rvjit_value *results, size_t count);
void rvjit_trap(rvjit_builder *f);
void rvjit_unreachable(rvjit_builder *f);

/* Gives the first result. Unless it or the signature is null, `results` gets them all. */
rvjit_value rvjit_call(rvjit_builder *f, rvjit_value callee, const rvjit_signature *signature,
                       const rvjit_value *args, size_t count, rvjit_value *results);
void rvjit_tail_call(rvjit_builder *f, rvjit_value callee, const rvjit_signature *signature,
                     const rvjit_value *args, size_t count);
rvjit_variable rvjit_variadic_arguments(rvjit_builder *f);
rvjit_value rvjit_next_argument(rvjit_builder *f, rvjit_variable cursor, const rvjit_ctype *type);

/* ---- Counted and parallel loops ---- */

/* With no step it goes up by ones. */
typedef struct {
    rvjit_value start, end, step;
    bool is_unsigned, inclusive;
} rvjit_range;

/* Builds a loop's body from its indices, and writes the values to reduce if there are any. It must return normally. */
typedef void rvjit_body(rvjit_builder *f, const rvjit_value *indices, rvjit_value *values, void *context);
/* Builds the code that combines two lists of values into `values`. */
typedef void rvjit_combiner(rvjit_builder *f, const rvjit_value *x, const rvjit_value *y, rvjit_value *values,
                            void *context);

typedef enum { RVJIT_STATIC, RVJIT_CHUNKED, RVJIT_DYNAMIC, RVJIT_GUIDED, RVJIT_AUTOMATIC } rvjit_schedule;

typedef enum {
    RVJIT_REDUCE_ADD, RVJIT_REDUCE_MUL, RVJIT_REDUCE_MIN, RVJIT_REDUCE_MAX, RVJIT_REDUCE_MIN_UNSIGNED,
    RVJIT_REDUCE_MAX_UNSIGNED, RVJIT_REDUCE_AND, RVJIT_REDUCE_OR, RVJIT_REDUCE_XOR,
} rvjit_reduction;

/* Zero is a default for all but the ranges and the body. */
typedef struct {
    /* Outermost first; several are collapsed into one loop. */
    const rvjit_range *ranges;
    size_t range_count;
    rvjit_body *body;
    void *context;
    rvjit_schedule schedule;
    uint64_t chunk;
    rvjit_value threads;
    bool reproducible;
    /* Each iteration gives this many values. They are combined by as many reductions, or else by `combine` from as
     * many identities. */
    size_t value_count;
    const rvjit_reduction *reductions;
    const rvjit_value *identities;
    rvjit_combiner *combine;
} rvjit_parallel;

void rvjit_for(rvjit_builder *f, const rvjit_range *range, rvjit_body *body, void *context);
/* `results` gets the combined values. */
void rvjit_parallel_for(rvjit_builder *f, const rvjit_parallel *loop, rvjit_value *results);
/* For the innermost of those loops. */
void rvjit_break(rvjit_builder *f);
void rvjit_continue(rvjit_builder *f);

#ifdef __cplusplus
}
#endif

#endif
