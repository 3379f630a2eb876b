/* Builds the small loop of engine.rs through the C API, in spans for bench/rvcount. `bench/run engine` runs it. */
#include <rvjit.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void end_span(const char *label) { (void)!write(-1, label, strlen(label)); }

static rvjit_value with(rvjit_builder *f, rvjit_binary_op op, rvjit_value x, int64_t y) {
    return rvjit_binary(f, op, x, rvjit_integer(f, RVJIT_I64, y));
}

static void step(rvjit_builder *f, const rvjit_value *indices, rvjit_value *values, void *context) {
    (void)values;
    rvjit_variable hash = *(rvjit_variable *)context;
    rvjit_value x = rvjit_read(f, RVJIT_I64, rvjit_element(f, rvjit_param(f, 0), indices[0], 8), 0);
    rvjit_value old = rvjit_get(f, hash), sum = rvjit_binary(f, RVJIT_ADD, x, with(f, RVJIT_SHR_UNSIGNED, old, 7));
    rvjit_value mixed = rvjit_binary(f, RVJIT_XOR, with(f, RVJIT_MUL, old, 31), sum);
    rvjit_value less = rvjit_binary(f, RVJIT_SUB, mixed, indices[0]);
    rvjit_set(f, hash, rvjit_select(f, with(f, RVJIT_LT, x, 0), less, with(f, RVJIT_OR, mixed, 1)));
}

static rvjit_builder *sample(rvjit_engine *engine, rvjit_signature *signature) {
    rvjit_builder *f = rvjit_function(engine, "a", signature);
    rvjit_variable hash = rvjit_declare(f, rvjit_integer(f, RVJIT_I64, 17));
    rvjit_for(f, &(rvjit_range){.start = rvjit_integer(f, RVJIT_I64, 0), .end = rvjit_param(f, 1)}, step, &hash);
    rvjit_value result = with(f, RVJIT_AND, rvjit_get(f, hash), 0xffff);
    rvjit_return(f, &result, 1);
    return f;
}

int main(void) {
    rvjit_engine *engine;
    rvjit_error *error = rvjit_engine_new(NULL, &engine);
    rvjit_signature *signature = rvjit_signature_new(RVJIT_I64, (rvjit_type[]){RVJIT_PTR, RVJIT_I64}, 2, false);
    for (int run = 0; run < 21 && !error; run++) {
        rvjit_module *module;
        end_span("-");
        rvjit_builder *f = sample(engine, signature);
        end_span("1 Build the small loop from C");
        error = rvjit_compile(f, &module);
        rvjit_builder_free(f);
        end_span("1 Compile and install it from C");
        rvjit_module_free(module);
    }
    if (error) fprintf(stderr, "%s\n", rvjit_error_message(error));
    return error != NULL;
}
