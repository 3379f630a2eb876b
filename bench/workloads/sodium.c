// crate: libsodium-sys 0.2.7
// folder: libsodium/src/libsodium
// sources: crypto_aead/chacha20poly1305/*/*.c crypto_core/ed25519/ref10/*.c crypto_generichash/blake2b/ref/*ref.c crypto_generichash/blake2b/ref/generichash_blake2b.c crypto_hash/sha*/cp/*.c crypto_onetimeauth/poly1305/*.c crypto_onetimeauth/poly1305/donna/*.c crypto_sign/ed25519/ref10/keypair.c crypto_sign/ed25519/ref10/open.c crypto_sign/ed25519/ref10/sign.c crypto_stream/chacha20/*.c crypto_stream/chacha20/ref/*.c crypto_verify/*/*.c sodium/utils.c
// cflags: -Iinclude/sodium -DCONFIGURED -DHAVE_TI_MODE -DNATIVE_LITTLE_ENDIAN -DSODIUM_STATIC
#include "workload.h"
#include <crypto_aead_chacha20poly1305.h>
#include <crypto_generichash_blake2b.h>
#include <crypto_hash_sha256.h>
#include <crypto_sign_ed25519.h>

/* Every key here is derived from the text, so the library's randomness is never wanted. */
void randombytes_buf(void *buffer, size_t size) { abort(); }
void sodium_misuse(void) { abort(); }

int main(void) {
    size_t size = 400000;
    unsigned char *text = sample_text(size), *sealed = malloc(size + 16), *restored = malloc(size);
    unsigned char key[32], nonce[12], public_key[32], secret_key[64], signature[64];
    mark("setup");
    crypto_hash_sha256(key, text, size);
    for (int i = 0; i < 16; i++) {
        crypto_sign_ed25519_seed_keypair(public_key, secret_key, key);
        crypto_sign_ed25519_detached(signature, NULL, text, 4000, secret_key);
        if (crypto_sign_ed25519_verify_detached(signature, text, 4000, public_key)) return 2;
        memcpy(key, signature, sizeof key);
    }
    crypto_generichash_blake2b(nonce, sizeof nonce, text, size, key, sizeof key);
    crypto_aead_chacha20poly1305_ietf_encrypt(sealed, NULL, text, size, NULL, 0, NULL, nonce, key);
    if (crypto_aead_chacha20poly1305_ietf_decrypt(restored, NULL, NULL, sealed, size + 16, NULL, 0, nonce, key))
        return 2;
    return report_round_trip(text, restored, size, sealed, size + 16);
}
