/* The C library's generators start from a fixed seed, so each call would draw the same numbers. These start from the
 * host's entropy instead, unless the program sets a seed. A program that draws nothing pays nothing.
 */
#include "internal.h"

#ifdef __wasm__

#include <unistd.h>

typedef struct {
    bool is_seeded;
    unsigned short bits[3];
} generator;

static generator of_rand, of_drand48;

static void draw_entropy(void *bytes, size_t length) {
    if (getentropy(bytes, length)) abort();
}

static unsigned short *state_of(generator *it) {
    if (!it->is_seeded) draw_entropy(it->bits, sizeof it->bits);
    it->is_seeded = true;
    return it->bits;
}

/* POSIX gives the low bits. */
static generator seeded(unsigned long seed) {
    return (generator){true, {0x330E, (unsigned short)seed, (unsigned short)(seed >> 16)}};
}

int rand(void) { return (int)nrand48(state_of(&of_rand)); }
void srand(unsigned seed) { of_rand = seeded(seed); }

double drand48(void) { return erand48(state_of(&of_drand48)); }
long lrand48(void) { return nrand48(state_of(&of_drand48)); }
long mrand48(void) { return jrand48(state_of(&of_drand48)); }
void srand48(long seed) { of_drand48 = seeded((unsigned long)seed); }

unsigned short *seed48(unsigned short seed[3]) {
    static generator before;
    generator after = {true, {seed[0], seed[1], seed[2]}};
    state_of(&of_drand48);
    before = of_drand48;
    of_drand48 = after;
    return before.bits;
}

/* `random` is a file of its own in the library, so this is null unless the program uses it. */
#pragma weak srandom

void windlass_seed_random(void) {
    static bool is_seeded;
    if (!srandom || is_seeded) return;
    unsigned seed;
    draw_entropy(&seed, sizeof seed);
    srandom(seed);
    is_seeded = true;
}

#endif
