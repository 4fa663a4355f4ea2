/* The C sample. The samples in the other languages have these functions too. */
#include <inttypes.h>
#include <unistd.h>

#include "windlass.h"

/* Copies the input around the place where the name goes in, so all else stays as it was. */
static void stamp(windlass_call *call) {
    windlass_text input = call->input, seen = windlass_json_field(input, "seen");
    if (*input.start != '{' || (seen.start && *seen.start != '[')) {
        windlass_reject(call, "seen", "an array in an object");
        return;
    }
    const char *closing = seen.start ? seen.start + seen.length - 1 : input.start + input.length - 1;
    const char *last = closing - 1;
    while ((unsigned char)*last <= ' ') last--;
    bool empty = *last == '[' || *last == '{';

    windlass_write(call, (windlass_text){input.start, (size_t)(closing - input.start)});
    windlass_writef(call, "%s%s", empty ? "" : ",", seen.start ? "\"c\"" : "\"seen\":[\"c\"]");
    windlass_write(call, (windlass_text){closing, (size_t)(input.start + input.length - closing)});
}

static void draw(windlass_call *call) {
    uint64_t number;
    if (getentropy(&number, sizeof number) != 0) {
        windlass_fail(call, (windlass_failure){.detail = "the host gave no random bytes"});
        return;
    }
    windlass_writef(call, "%" PRIu64, number);
}

WINDLASS_EXPORT({.name = "stamp", .run = stamp}, {.name = "random", .run = draw});
