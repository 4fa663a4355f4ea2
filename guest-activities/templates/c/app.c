/* Workflows call these functions as `__name__.FUNCTION`. */
#include "windlass.h"

static void greet(windlass_call *call) {
    const char *name = windlass_json_string(call, windlass_json_field(call->input, "name"));
    if (!name) {
        windlass_reject(call, "name", "a string");
        return;
    }
    windlass_writef(call, "{\"greeting\":");
    windlass_write_string(call, windlass_format(call, "Hello, %s!", name));
    windlass_writef(call, "}");
}

WINDLASS_EXPORT({.name = "greet", .run = greet});
