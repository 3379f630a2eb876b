#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Ends a span for bench/rvcount: "setup" before the measured work, "run" after it. */
static inline void mark(const char *label) { (void)!write(-1, label, strlen(label)); }

/* Deterministic text with a skewed vocabulary, about as compressible as prose. */
static inline unsigned char *sample_text(size_t size) {
    unsigned char *text = malloc(size + 16);
    uint64_t state = 1;
    for (size_t at = 0; at < size;) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        uint32_t word = ((state >> 40) % (2u << (state >> 33) % 13) + 1) * 2654435761u;
        for (int letters = 2 + word % 7; letters--; word /= 13) text[at++] = "etaoinshrdlucmfw"[word % 16];
        text[at++] = state >> 60 ? ' ' : '\n';
    }
    return text;
}

static inline uint32_t hash_bytes(const void *bytes, size_t size) {
    uint32_t hash = 0;
    for (size_t i = 0; i < size; i++) hash = hash * 31 + ((const unsigned char *)bytes)[i];
    return hash;
}

static inline int report_round_trip(const void *text, const void *restored, size_t size,
                                    const unsigned char *packed, size_t packed_size) {
    mark("run");
    printf("%zu -> %zu, hash %08x\n", size, packed_size, hash_bytes(packed, packed_size));
    return memcmp(text, restored, size) != 0;
}
