/* Embeds the engine in a C program: loads a function from text, and builds a parallel loop that calls it and the
 * host. */
#include <inttypes.h>
#include <rvjit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(rvjit_error *error) {
    if (error) {
        fprintf(stderr, "c_host: %s\n", rvjit_error_message(error));
        exit(1);
    }
}

static bool is_prime(int64_t n) {
    for (int64_t divisor = 2; divisor * divisor <= n; divisor++)
        if (n % divisor == 0) return false;
    return n > 1;
}

static const char square[] = "define i64 @square(i64 %n) {\n"
                             "  %result = mul i64 %n, %n\n"
                             "  ret i64 %result\n"
                             "}\n";

static rvjit_value call(rvjit_builder *f, const char *name, rvjit_type result, rvjit_value argument) {
    rvjit_signature *signature = rvjit_signature_new(result, (rvjit_type[]){RVJIT_I64}, 1, false);
    rvjit_value value = rvjit_call(f, rvjit_import(f, name, signature), signature, &argument, 1, NULL);
    rvjit_signature_free(signature);
    return value;
}

/* Builds one iteration: is_prime(n) ? square(n) : 0. */
static void square_if_prime(rvjit_builder *f, const rvjit_value *indices, rvjit_value *values, void *context) {
    (void)context;
    rvjit_value prime = call(f, "is_prime", RVJIT_BOOL, indices[0]);
    values[0] = rvjit_select(f, prime, call(f, "square", RVJIT_I64, indices[0]), rvjit_integer(f, RVJIT_I64, 0));
}

int main(void) {
    rvjit_engine *engine;
    rvjit_module *loaded, *built;
    check(rvjit_engine_new(NULL, &engine));
    check(rvjit_define(engine, "is_prime", (void *)is_prime));
    check(rvjit_load(engine, square, strlen(square), &loaded));

    rvjit_signature *signature = rvjit_signature_new(RVJIT_I64, (rvjit_type[]){RVJIT_I64}, 1, false);
    rvjit_builder *f = rvjit_function(engine, "sum", signature);
    rvjit_parallel loop = {
        .ranges = &(rvjit_range){.start = rvjit_integer(f, RVJIT_I64, 0), .end = rvjit_param(f, 0)},
        .range_count = 1,
        .body = square_if_prime,
        .schedule = RVJIT_GUIDED,
        .value_count = 1,
        .reductions = (rvjit_reduction[]){RVJIT_REDUCE_ADD},
    };
    rvjit_value total;
    rvjit_parallel_for(f, &loop, &total);
    rvjit_return(f, &total, 1);
    check(rvjit_compile(f, &built));
    rvjit_builder_free(f);
    rvjit_signature_free(signature);

    int64_t (*sum)(int64_t) = (int64_t (*)(int64_t))rvjit_lookup(built, "sum");
    printf("the squares of the primes below 100000 add up to %" PRId64 "\n", sum(100000));

    rvjit_module_free(built);
    rvjit_module_free(loaded);
    rvjit_engine_free(engine);
}
