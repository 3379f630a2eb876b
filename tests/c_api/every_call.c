/* Uses every function of the C API, and ends by overflowing a buffer into its own handler. */
#include <assert.h>
#include <execinfo.h>
#include <multicanary.h>
#include <rvjit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof array / sizeof *array)
#define VALUES(...) (rvjit_value[]){__VA_ARGS__}, COUNT(((rvjit_value[]){__VA_ARGS__}))
#define TYPES(...) (rvjit_type[]){__VA_ARGS__}, COUNT(((rvjit_type[]){__VA_ARGS__}))

static rvjit_engine *engine;
static rvjit_builder *f;
static rvjit_module *module;
/* That of `long test(long, long *)`. */
static rvjit_signature *usual;

static void succeeds(rvjit_error *error) {
    if (error) puts(rvjit_error_message(error)), exit(1);
}

static void fails(rvjit_error *error, rvjit_kind kind, const char *cause) {
    if (rvjit_error_kind(error) != kind || !strstr(rvjit_error_message(error), cause))
        printf("expected %s, not: %s\n", cause, rvjit_error_message(error)), exit(1);
    rvjit_error_free(error);
}

static rvjit_value number(long n) { return rvjit_integer(f, RVJIT_I64, n); }
static rvjit_value add(rvjit_value x, rvjit_value y) { return rvjit_binary(f, RVJIT_ADD, x, y); }

/* Starts a `test`, and gives its first parameter. */
static rvjit_value begin(void) {
    rvjit_builder_free(f);
    rvjit_module_free(module);
    module = NULL;
    f = rvjit_function(engine, "test", usual);
    return rvjit_param(f, 0);
}

/* Returns `result` from it, and calls it. */
static long finish(rvjit_value result, long x, long *cells) {
    rvjit_return(f, VALUES(rvjit_convert_unsigned(f, RVJIT_I64, result)));
    succeeds(rvjit_compile(f, &module));
    return ((long (*)(long, long *))rvjit_lookup(module, "test"))(x, cells);
}

static void errors(void) {
    rvjit_engine *none = engine;
    fails(rvjit_engine_new(&(rvjit_options){.cpu = "rv32gc"}, &none), RVJIT_INVALID, "RV32");
    fails(rvjit_engine_new(&(rvjit_options){.tools = 32}, &none), RVJIT_INVALID, "set of tools");
    rvjit_engine *small;
    const char *large = "@large = global [9000 x i8] zeroinitializer";
    succeeds(rvjit_engine_new(&(rvjit_options){.memory_limit = 8000}, &small));
    fails(rvjit_load(small, large, strlen(large), &module), RVJIT_LIMIT, "memory limit");
    rvjit_engine_free(small);
    assert(!none && !rvjit_function(NULL, "test", usual) && !rvjit_ctype_scalar(99) && !rvjit_lookup(NULL, "test"));
    fails(rvjit_load(engine, "\n nonsense", 10, &module), RVJIT_INVALID, "line 2, column 2");
    fails(rvjit_load_library(engine, "./absent.so"), RVJIT_LINK, "absent.so");
    fails(rvjit_define(engine, NULL, NULL), RVJIT_INVALID, "null");
    rvjit_value x = begin();
    rvjit_binary(f, 99, x, x);
    fails(rvjit_check(f), RVJIT_INVALID, "rvjit_binary: 99 is not");
    x = begin();
    add(x, (rvjit_value){0});
    fails(rvjit_compile(f, &module), RVJIT_INVALID, "no value");
    begin();
    rvjit_jump(f, rvjit_new_block(f));
    fails(rvjit_compile(f, &module), RVJIT_INVALID, "unfinished");
    begin();
    rvjit_builder_free(rvjit_add_function(f, "\xff", usual));
    fails(rvjit_check(f), RVJIT_INVALID, "UTF-8");
    rvjit_trap(NULL);
}

/* A table's last row shows that the header and the library number all those before it alike. */
static void operations(void) {
    const long binary[][2] = {
        {RVJIT_SUB, -10}, {RVJIT_REM, -1}, {RVJIT_MAX_UNSIGNED, -7}, {RVJIT_XOR, -6}, {RVJIT_SHR, -1},
        {RVJIT_ROTATE_LEFT, -49}, {RVJIT_SATURATING_SUB, -10}, {RVJIT_LT, 1}, {RVJIT_LT_UNSIGNED, 0},
        {RVJIT_GE_UNSIGNED, 1}, {RVJIT_MUL_OVERFLOWS, 0}, {RVJIT_MUL_OVERFLOWS_UNSIGNED, 1},
    };
    for (size_t row = 0; row < COUNT(binary); row++) {
        rvjit_value x = begin();
        assert(finish(rvjit_binary(f, binary[row][0], x, number(3)), -7, NULL) == binary[row][1]);
    }
    const long unary[][2] = {{RVJIT_NEG, 2}, {RVJIT_TRUNC, -2}, {RVJIT_FLOOR, -3}, {RVJIT_CEIL, -2}, {RVJIT_ROUND, -3}};
    for (size_t row = 0; row < COUNT(unary); row++) {
        rvjit_value x = begin(), half = rvjit_bits(f, RVJIT_F32, 0x3f000000, 0);
        rvjit_value y = rvjit_fma(f, rvjit_convert(f, RVJIT_F32, x), half, rvjit_real(f, RVJIT_F32, 1));
        assert(rvjit_type_of(y) == RVJIT_F32);
        assert(finish(rvjit_convert(f, RVJIT_I64, rvjit_unary(f, unary[row][0], y)), -7, NULL) == unary[row][1]);
    }
}

static void control_flow(void) {
    rvjit_value x = begin();
    rvjit_variable result = rvjit_declare(f, number(1));
    rvjit_block five = rvjit_new_block(f), other = rvjit_new_block(f), join = rvjit_new_block(f);
    rvjit_block stop = rvjit_new_block(f), never = rvjit_new_block(f);
    rvjit_branch_on(f, x, (rvjit_case[]){{5, five}, {-1, never}}, 2, other);
    rvjit_switch_to(f, five);
    rvjit_set(f, result, rvjit_select(f, rvjit_integer(f, RVJIT_BOOL, 1), number(50), x));
    rvjit_jump(f, join);
    rvjit_switch_to(f, other);
    rvjit_branch(f, rvjit_binary(f, RVJIT_EQ, x, number(0)), stop, join);
    rvjit_switch_to(f, stop);
    rvjit_mark_cold(f);
    rvjit_trap(f);
    rvjit_switch_to(f, never);
    rvjit_unreachable(f);
    rvjit_switch_to(f, join);
    assert(finish(rvjit_get(f, result), 5, NULL) == 50);
}

static void memory(void) {
    long cells[4] = {1, 2, 3, 4}, seed = 40;
    rvjit_value x = begin(), base = rvjit_param(f, 1), second = rvjit_element(f, base, number(1), 8);
    rvjit_data(f, "seed", &seed, sizeof seed, 8, RVJIT_DATA_THREAD_LOCAL);
    rvjit_mark(f, "seed", RVJIT_INTERNAL);
    rvjit_ctype *word = rvjit_ctype_scalar(RVJIT_I64);
    rvjit_value mark = rvjit_save_stack(f), copy = rvjit_allocate(f, "copy", word, x, NULL);
    rvjit_fill_memory(f, copy, rvjit_integer(f, RVJIT_U8, 255), number(16));
    rvjit_copy_memory(f, copy, rvjit_import_data(f, "seed", true), number(8), false);
    rvjit_copy_memory(f, rvjit_element(f, base, x, 8), copy, number(16), true);
    rvjit_restore_stack(f, mark);
    rvjit_atomic(f, RVJIT_ATOMIC_MAX_UNSIGNED, base, number(7), RVJIT_RELAXED);
    rvjit_fence(f, RVJIT_SEQUENTIAL);
    rvjit_value old = rvjit_compare_exchange(f, second, x, rvjit_atomic_read(f, RVJIT_I64, base, RVJIT_ACQUIRE), RVJIT_RELEASE);
    rvjit_atomic_write(f, base, old, RVJIT_SEQUENTIAL);
    assert(finish(rvjit_read(f, RVJIT_I16, rvjit_element(f, rvjit_string(f, "xyz"), number(1), 1), RVJIT_UNALIGNED), 2, cells) == 'y' + 256 * 'z');
    assert(!memcmp(cells, (long[]){2, 7, 40, -1}, sizeof cells));
    rvjit_ctype_free(word);
}

struct __attribute__((aligned(16))) pair { unsigned char count; double weight; };

static struct pair heavier(struct pair pair) { return (struct pair){pair.count, pair.weight * pair.count}; }

static void calls(void) {
    rvjit_ctype *members[] = {rvjit_ctype_scalar(RVJIT_U8), rvjit_ctype_scalar(RVJIT_F64)};
    rvjit_ctype *plain = rvjit_ctype_record(RVJIT_STRUCT, members, 2), *pair = rvjit_ctype_aligned(plain, 16);
    assert(rvjit_ctype_size(pair) == sizeof(struct pair));
    rvjit_signature *on_pair = rvjit_signature_of(&pair, 1, &pair, 1, false);
    rvjit_signature *split = rvjit_signature_of(members, 2, NULL, 0, true);
    succeeds(rvjit_define(engine, "heavier", (void *)heavier));

    rvjit_value x = begin(), parts[2];
    rvjit_builder *g = rvjit_add_function(f, "split", split);
    rvjit_return(g, VALUES(rvjit_integer(g, RVJIT_U8, 200), rvjit_next_argument(g, rvjit_variadic_arguments(g), members[1])));
    rvjit_call(f, rvjit_import(f, "split", split), split, VALUES(rvjit_convert(f, RVJIT_F64, x)), parts);
    rvjit_value argument = rvjit_buffer(f, "argument", pair, NULL);
    for (int index = 0; index < 2; index++) rvjit_write(f, rvjit_field(f, pair, argument, index), parts[index], 0);
    rvjit_value result = rvjit_call(f, rvjit_import(f, "heavier", on_pair), on_pair, &argument, 1, NULL);
    rvjit_signature *rounding = rvjit_signature_new(RVJIT_I64, TYPES(RVJIT_F64), false);
    rvjit_value bits = rvjit_read(f, RVJIT_I64, rvjit_field(f, pair, result, 1), RVJIT_VOLATILE);
    rvjit_tail_call(f, rvjit_import(f, "lround", rounding), rounding, VALUES(rvjit_bitcast(f, RVJIT_F64, bits)));
    const char *shown[] = {"define i64 @test(", "tail call", "lround"};
    for (rvjit_form form = RVJIT_BUILT_IR; form <= RVJIT_LISTING; form++) {
        char *text;
        succeeds(rvjit_print(f, form, &text));
        assert(strstr(text, shown[form]));
        free(text);
    }
    assert(finish(x, 3, NULL) == 600);
    rvjit_builder_free(g);
    rvjit_signature_free(on_pair);
}

/* Adds the indices to a variable, but skips 2 and stops at 5. */
static void add_some(rvjit_builder *f, const rvjit_value *indices, rvjit_value *values, void *total) {
    rvjit_block skip = rvjit_new_block(f), stop = rvjit_new_block(f), rest = rvjit_new_block(f);
    assert(!values);
    rvjit_branch_on(f, indices[0], (rvjit_case[]){{2, skip}, {5, stop}}, 2, rest);
    rvjit_switch_to(f, skip);
    rvjit_continue(f);
    rvjit_switch_to(f, stop);
    rvjit_break(f);
    rvjit_switch_to(f, rest);
    rvjit_set(f, *(rvjit_variable *)total, add(rvjit_get(f, *(rvjit_variable *)total), indices[0]));
}

static void both_indices(rvjit_builder *f, const rvjit_value *indices, rvjit_value *values, void *context) {
    values[0] = indices[0], values[1] = indices[1];
}

static void sum_and_last(rvjit_builder *f, const rvjit_value *x, const rvjit_value *y, rvjit_value *values, void *context) {
    values[0] = add(x[0], y[0]), values[1] = y[1];
}

static void loops(void) {
    rvjit_value x = begin(), results[2];
    rvjit_variable total = rvjit_declare(f, number(0));
    rvjit_for(f, &(rvjit_range){.start = number(0), .end = x}, add_some, &total);
    assert(finish(rvjit_get(f, total), 9, NULL) == 8);

    for (int own = 0; own < 2; own++) {
        x = begin();
        rvjit_range ranges[] = {{number(1), x, .inclusive = true}, {number(900), number(0), number(-300), true}};
        rvjit_parallel loop = {ranges, 2, both_indices, .schedule = RVJIT_AUTOMATIC, .threads = number(3), .value_count = 2};
        rvjit_reduction reductions[] = {RVJIT_REDUCE_XOR, RVJIT_REDUCE_MAX};
        rvjit_value identities[] = {number(0), number(-1)};
        if (own) loop.combine = sum_and_last, loop.identities = identities, loop.reproducible = true;
        else loop.reductions = reductions;
        rvjit_parallel_for(f, &loop, results);
        assert(finish(add(results[0], results[1]), 4, NULL) == (own ? 30 + 300 : 4 + 900));
    }
}

static void results_of_failed_calls_are_none(void) {
    rvjit_value x = begin(), results[2];
    memset(results, 0xab, sizeof results);
    rvjit_call(f, x, usual, NULL, 2, &results[0]);
    rvjit_parallel_for(f, &(rvjit_parallel){.value_count = 1}, &results[1]);
    assert(rvjit_type_of(results[0]) == RVJIT_VOID && rvjit_type_of(results[1]) == RVJIT_VOID);
    assert(strstr(rvjit_error_message(rvjit_check(f)), "rvjit_call: an argument is null"));
}

static void replaced_bodies_are_freed(void) {
    rvjit_engine *small;
    rvjit_module *first = NULL, *module;
    succeeds(rvjit_engine_new(&(rvjit_options){.memory_limit = 1024}, &small));
    for (long version = 0; version < 200; version++) {
        rvjit_builder_free(f);
        f = rvjit_function(small, "version", usual);
        rvjit_mark(f, "version", RVJIT_REDEFINABLE);
        rvjit_return(f, VALUES(number(version)));
        succeeds(rvjit_compile(f, &module));
        if (first) rvjit_module_free(module);
        else first = module;
        assert(((long (*)(long, void *))rvjit_lookup(first, "version"))(0, NULL) == version);
        rvjit_retired_free(rvjit_take_retired(small));
    }
}

static long describe_caller(long x, long *description) {
    void *frames[3];
    assert(backtrace(frames, 3) == 3 && !rvjit_locate(engine, frames[2]));
    *description = (long)rvjit_locate(engine, (char *)frames[1] - 1);
    return x;
}

static void lines(void) {
    long description;
    rvjit_value x = begin();
    succeeds(rvjit_define(engine, "describe_caller", describe_caller));
    rvjit_at(f, "story.txt", 7);
    x = rvjit_call(f, rvjit_import(f, "describe_caller", usual), usual, VALUES(x, rvjit_param(f, 1)), NULL);
    rvjit_at(f, "story.txt", 8);
    assert(finish(add(x, x), 4, &description) == 8 && !strcmp((char *)description, "test at story.txt:7"));
    free((char *)description);
}

static void report(const struct rvjit_overflow *overflow) {
    printf("%s overflowed by %zu\n", overflow->buffer, overflow->reach);
    exit(0);
}

static void overflow(void) {
    rvjit_set_canary_handler(report);
    rvjit_value x = begin();
    rvjit_ctype *type = rvjit_ctype_array(rvjit_ctype_scalar(RVJIT_I8), 10);
    rvjit_value name = rvjit_buffer(f, "name", type, &(rvjit_canary){.shape = (uint64_t[]){2, 5}, .rank = 2});
    rvjit_fill_memory(f, name, rvjit_integer(f, RVJIT_I8, 255), x);
    /* The module keeps what it needs of its engine. */
    rvjit_engine_free(engine);
    finish(rvjit_read(f, RVJIT_I8, name, RVJIT_VOLATILE), 13, NULL);
}

int main(void) {
    succeeds(rvjit_engine_new(&(rvjit_options){"rv64gc", RVJIT_CANARIES_MARKED, RVJIT_LOOKUP | RVJIT_UNWIND}, &engine));
    usual = rvjit_signature_new(RVJIT_I64, TYPES(RVJIT_I64, RVJIT_PTR), false);
    errors();
    operations();
    control_flow();
    memory();
    calls();
    loops();
    results_of_failed_calls_are_none();
    replaced_bodies_are_freed();
    lines();
    overflow();
    return 1;
}
