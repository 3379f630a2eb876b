// crate: pcre2-sys 0.2.10
// sources: upstream/src/pcre2_[a-ik-t]*.c upstream/src/pcre2_ucd.c upstream/src/pcre2_valid_utf.c upstream/src/pcre2_xclass.c
// cflags: -Iupstream/include -Iupstream/src -DHAVE_CONFIG_H -DHAVE_MEMMOVE -DPCRE2_CODE_UNIT_WIDTH=8 -DPCRE2_STATIC -DSUPPORT_PCRE2_8 -DSUPPORT_UNICODE
#include "workload.h"
#include <pcre2.h>

static const char *const patterns[] = {
    "\\b(\\w+) \\1\\b",
    "(?i)\\b(?:THE|AND|ONE|[a-e]{2,}n)\\w*",
    "(?m)^(?<first>\\w)\\w*(?: \\w+){3,9}?\\k<first>$",
    "(*UTF)(?<=\\p{Ll}{3} )[^\\s]+(?![aeiou])\\n",
    "\\b(?=\\w{3})((\\w)(?1)\\2|\\w?)\\b",
};

int main(void) {
    size_t size = 30000;
    uint32_t options = PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY;
    unsigned char *text = sample_text(size);
    mark("setup");
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        int error, matches = 0;
        PCRE2_SIZE at, covered = 0;
        pcre2_code *code = NULL;
        /* Often enough that the parser counts beside the matcher. */
        for (int round = 0; round < 200; round++) {
            pcre2_code_free(code);
            code = pcre2_compile((PCRE2_SPTR)patterns[i], PCRE2_ZERO_TERMINATED, 0, &error, &at, NULL);
            if (!code) return 2;
        }
        pcre2_match_data *match = pcre2_match_data_create_from_pattern(code, NULL);
        PCRE2_SIZE *span = pcre2_get_ovector_pointer(match);
        for (at = 0; at < size && pcre2_match(code, text, size, at, options, match, NULL) > 0; matches++) {
            covered += span[1] - span[0];
            at = span[1];
        }
        printf("%d matches cover %zu bytes\n", matches, covered);
        pcre2_match_data_free(match);
        pcre2_code_free(code);
    }
    mark("run");
    return 0;
}
