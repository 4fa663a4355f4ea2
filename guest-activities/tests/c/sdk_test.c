/* The parts of the C SDK that need no host. */
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "windlass.h"

static windlass_call call;

static windlass_text json(const char *text) {
    return (windlass_text){text, strlen(text)};
}

static bool equals(windlass_text text, const char *expected) {
    return text.start && text.length == strlen(expected) && !memcmp(text.start, expected, text.length);
}

static void fields_are_found_at_the_top_level_only(void) {
    windlass_text object = json("{ \"a\" : {\"b\": \"}\\\"\"}, \"c\":\"b\",\n\"\\u0062\": [1, [2]] }");
    assert(equals(windlass_json_field(object, "b"), "[1, [2]]"));
    assert(!windlass_json_field(object, "d").start);
    assert(!windlass_json_field(windlass_json_field(object, "d"), "e").start);
    assert(!windlass_json_field(json("[\"a\", 1]"), "a").start);
}

static void items_come_in_order(void) {
    windlass_text array = json("[1, \"]\",{} ]"), item = {0};
    assert(equals(item = windlass_json_next(array, item), "1"));
    assert(equals(item = windlass_json_next(array, item), "\"]\""));
    assert(equals(item = windlass_json_next(array, item), "{}"));
    assert(!(item = windlass_json_next(array, item)).start);
    assert(!windlass_json_next(json("[ ]"), item).start);
}

static void strings_are_unescaped(void) {
    const char *text = windlass_json_string(&call, json("\"ż\\u00f3\\u65e5\\ud83e\\udd80\\n\\\\\\/\""));
    assert(!strcmp(text, "żó日🦀\n\\/"));
    assert(!windlass_json_string(&call, json("\"a\\u0000b\"")));
    assert(!windlass_json_string(&call, json("\"\\ud83e\"")));
    assert(!windlass_json_string(&call, json("12")));
}

static void integers_are_exact_or_refused(void) {
    int64_t whole;
    uint64_t natural;
    assert(windlass_json_int64(json("-9223372036854775808"), &whole) && whole == INT64_MIN);
    assert(windlass_json_uint64(json("18446744073709551615"), &natural) && natural == UINT64_MAX);
    assert(!windlass_json_int64(json("9223372036854775808"), &whole));
    assert(!windlass_json_int64(json("1.5"), &whole));
    assert(!windlass_json_uint64(json("-1"), &natural));
}

static void output_is_escaped(void) {
    windlass_writef(&call, "[%d,", 1);
    windlass_write_string(&call, "ż\"\\\n");
    windlass_write(&call, json("]"));
    assert(equals((windlass_text){call.output, call.output_length}, "[1,\"ż\\u0022\\u005c\\u000a\"]"));
}

static void a_rejection_names_the_field(void) {
    windlass_reject(&call, "n", "an integer");
    assert(call.failed && call.failure.permanent && call.failure.status == 400);
    assert(!strcmp(call.failure.detail, "input field `n`: expected an integer"));
}

int main(void) {
    fields_are_found_at_the_top_level_only();
    items_come_in_order();
    strings_are_unescaped();
    integers_are_exact_or_refused();
    output_is_escaped();
    a_rejection_names_the_field();
    windlass_release(&call);
    puts("C SDK: ok");
}
