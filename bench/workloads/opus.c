// crate: audiopus_sys 0.2.2
// sources: opus/celt/bands.c opus/celt/celt*.c opus/celt/cwrs.c opus/celt/ent*.c opus/celt/kiss_fft.c opus/celt/laplace.c opus/celt/mathops.c opus/celt/mdct.c opus/celt/modes.c opus/celt/pitch.c opus/celt/quant_bands.c opus/celt/rate.c opus/celt/vq.c
// cflags: -Iopus/include -Iopus/celt -DOPUS_BUILD -DCUSTOM_MODES -DVAR_ARRAYS -DHAVE_LRINTF -fno-math-errno
#include "workload.h"
#include <opus_custom.h>

enum { RATE = 48000, FRAME = 960, FRAMES = 40, CHANNELS = 2, PACKET = 240, SAMPLES = FRAME * CHANNELS };

/* A plucked string in each channel: a burst of noise circling in a lossy delay line. */
static float *sample_music(void) {
    float *music = malloc(sizeof(float) * FRAMES * SAMPLES);
    uint32_t state = 1;
    for (int i = 0; i < FRAMES * SAMPLES; i++) {
        int note = i / (7 * SAMPLES), delay = CHANNELS * (100 + 23 * note + 50 * (i % CHANNELS));
        state = state * 1664525 + 1013904223;
        music[i] = i % (7 * SAMPLES) < delay + CHANNELS ? (int32_t)state / 0x1p32f
                                                        : 0.498f * (music[i - delay] + music[i - delay - CHANNELS]);
    }
    return music;
}

int main(void) {
    float *music = sample_music(), *restored = malloc(sizeof(float) * FRAMES * SAMPLES);
    static unsigned char packets[FRAMES][PACKET];
    mark("setup");
    OpusCustomMode *mode = opus_custom_mode_create(RATE, FRAME, NULL);
    OpusCustomEncoder *encoder = opus_custom_encoder_create(mode, CHANNELS, NULL);
    OpusCustomDecoder *decoder = opus_custom_decoder_create(mode, CHANNELS, NULL);
    for (int i = 0; i < FRAMES; i++) {
        int size = opus_custom_encode_float(encoder, music + i * SAMPLES, FRAME, packets[i], PACKET);
        /* Some packets get lost, so that the decoder has to conceal them. */
        const unsigned char *received = i % 16 == 12 ? NULL : packets[i];
        if (size < 0 || opus_custom_decode_float(decoder, received, size, restored + i * SAMPLES, FRAME) != FRAME)
            return 2;
    }
    mark("run");
    printf("packets %08x, sound %08x\n", hash_bytes(packets, sizeof packets),
           hash_bytes(restored, sizeof(float) * FRAMES * SAMPLES));
    return 0;
}
