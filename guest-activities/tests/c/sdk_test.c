/* The parts of the C SDK that need no host. */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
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
    assert(!strcmp(windlass_json_string(&call, json("\"\\ud83e\\u0041\\udd80\\ud83e\"")), "�A��"));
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

static bool is_written_as(windlass_value value, const char *expected) {
    windlass_release(&call);
    windlass_write_value(&call, value);
    return equals((windlass_text){call.output, call.output_length}, expected);
}

static void sql_values_become_json(void) {
    assert(is_written_as(windlass_sql_text(NULL), "null"));
    assert(is_written_as(windlass_sql_real(0.1), "0.1"));
    assert(is_written_as(windlass_sql_real(0.1 + 0.2), "0.30000000000000004"));
    assert(is_written_as(windlass_sql_real(-INFINITY), "\"-Infinity\""));
    assert(is_written_as(windlass_sql_decimal("1.50"), "\"1.50\""));
    assert(is_written_as((windlass_value){.type = WINDLASS_TEXT, .text = {"a\0b", 3}}, "\"a\\u0000b\""));
    assert(is_written_as(windlass_sql_blob("", 0), "{\"base64\":\"\"}"));
    assert(is_written_as(windlass_sql_blob("\xFF\xFE\xFDx", 4), "{\"base64\":\"//79eA==\"}"));
}

static windlass_response response(uint16_t status, const char *body) {
    return (windlass_response){.status = status, .body = json(body), .request = "GET /"};
}

static windlass_text json_of_body(const char *body) {
    windlass_release(&call);
    windlass_response reply = response(200, body);
    return windlass_http_json(&call, &reply);
}

static void only_a_well_formed_body_is_json(void) {
    const char *good[] = {"0", "-1.5e+3", "null", "[ ]", "{ }", "{\"a\" : [true, false, \"ż\\u00f3\\\"\"] }"};
    for (size_t index = 0; index < sizeof good / sizeof *good; index++) {
        assert(equals(json_of_body(good[index]), good[index]) && !call.failed);
    }
    assert(equals(json_of_body("\n [1]\r\n"), "[1]"));

    char deep[401] = {0};
    memset(deep, '[', 200);
    memset(deep + 200, ']', 200);
    const char *bad[] = {"", "<html>", "01", "1.", "-", "1e", "tru", "[1,]", "[1}", "[1", "{\"a\"}", "{a:1}",
                         "{\"a\":1,}", "1 2", "\"a", "\"\\", "\"\\u12\"", "\"\\x\"", "\"\n\"", "\"\xFF\"", deep};
    for (size_t index = 0; index < sizeof bad / sizeof *bad; index++) {
        assert(!json_of_body(bad[index]).start && call.failed && !call.failure.permanent);
    }
}

static void bytes_that_are_not_utf8_are_replaced(void) {
    windlass_response reply = response(200, "ż日🦀 \xC0\x80 \xED\xA0\x80 \xF4\x90\x80\x80 \xE6\x97");
    assert(!strcmp(windlass_http_text(&call, &reply), "ż日🦀 �� ��� ���� ��"));
}

static windlass_failure failure_of(uint16_t status, const char *retry_after) {
    windlass_response reply = response(status, "no\n");
    reply.headers = WINDLASS_PAIRS({"retry-after", retry_after});
    assert(!windlass_http_check(&call, &reply));
    return call.failure;
}

static void a_status_says_whether_and_when_to_retry(void) {
    assert(!strcmp(failure_of(404, NULL).detail, "GET / answered 404 no"));
    assert(failure_of(404, NULL).permanent);
    assert(!failure_of(408, NULL).permanent && !failure_of(429, NULL).permanent && !failure_of(503, NULL).permanent);
    assert(failure_of(429, "7").retry_after_ms == 7000);
    assert(failure_of(429, "99999999999999999999999").retry_after_ms == UINT64_MAX);
    assert(failure_of(429, "soon").retry_after_ms == 0);
    assert(failure_of(429, "Sun, 06 Nov 1994 08:49:37 GMT").retry_after_ms == 0);
    assert(failure_of(429, "Fri, 31 Dec 9999 23:59:59 GMT").retry_after_ms > 0);
}

static void a_path_segment_is_escaped(void) {
    assert(!strcmp(windlass_url_escape(&call, "a-1/ż ?%"), "a-1%2F%C5%BC%20%3F%25"));
    const char *other_paths[] = {NULL, "", ".", ".."};
    for (size_t index = 0; index < sizeof other_paths / sizeof *other_paths; index++) {
        windlass_recover(&call);
        windlass_url_escape(&call, other_paths[index]);
        assert(call.failed);
    }
}

static void rewinding_keeps_the_output_the_failure_and_what_is_older(void) {
    windlass_release(&call);
    const char *older = windlass_format(&call, "older");
    windlass_mark mark = windlass_mark_memory(&call);
    windlass_writef(&call, "%s", windlass_format(&call, "7"));
    windlass_rewind(&call, mark);
    assert(call.blocks == mark.newest);
    windlass_reject(&call, "n", older);
    windlass_rewind(&call, mark);
    assert(equals((windlass_text){call.output, call.output_length}, "7"));
    assert(!strcmp(call.failure.detail, "input field `n`: expected older"));
}

static void any_body_in_any_charset_is_utf8(void) {
    const char *types[] = {"", ";charset=", "a; charset=\"utf-16le\"", "a;charset=shift_jis", "a;b;charset=latin1;"};
    const char *pieces[] = {"\"", "\"", "\\", "\\ud83d", "\\ude00", "\\u", "a",
                            "\xFF\xFE", "\xEF\xBB\xBF", "\xD8", "\xE6"};
    srand(1);
    for (int round = 0; round < 20000; round++) {
        windlass_release(&call);
        const char *body = "";
        for (int count = rand() % 7; count; count--) {
            body = windlass_format(&call, "%s%s", body, pieces[(size_t)rand() % (sizeof pieces / sizeof *pieces)]);
        }
        windlass_response reply = response(200, body);
        reply.headers = WINDLASS_PAIRS({"content-type", types[(size_t)rand() % (sizeof types / sizeof *types)]});
        windlass_text document = windlass_http_json(&call, &reply);
        const char *string = windlass_json_string(&call, document);
        assert(!document.start == call.failed && !document.start == !string);

        /* What is UTF-8 already comes back as it is. */
        const char *text = windlass_format(&call, ".%s%s", windlass_http_text(&call, &reply), string ? string : "");
        windlass_response again = response(200, text);
        assert(!strcmp(windlass_http_text(&call, &again), text));
    }
}

static const char *answer(windlass_call *asker, const char *name, windlass_text input) {
    if (!strcmp(name, "wrap")) return windlass_format(asker, "[%.*s]", (int)input.length, input.start);
    windlass_fail(asker, (windlass_failure){.detail = name, .status = 404});
    return NULL;
}

static int published;

static void note_progress(windlass_text value) {
    published += equals(value, "7");
}

static void a_test_can_play_the_application(void) {
    windlass_call own = {0};
    assert(!windlass_host_call(&own, "wrap", "1").start && own.failure.status == 403);
    windlass_recover(&own);
    windlass_test = (windlass_test_host){answer, note_progress};
    assert(equals(windlass_host_call(&own, "wrap", NULL), "[null]"));
    assert(!windlass_host_call(&own, "other", "1").start && own.failure.status == 404);
    windlass_progress("7");
    assert(published == 1);
    windlass_release(&own);
}

int main(void) {
    a_test_can_play_the_application();
    fields_are_found_at_the_top_level_only();
    items_come_in_order();
    strings_are_unescaped();
    integers_are_exact_or_refused();
    output_is_escaped();
    a_rejection_names_the_field();
    sql_values_become_json();
    only_a_well_formed_body_is_json();
    bytes_that_are_not_utf8_are_replaced();
    a_status_says_whether_and_when_to_retry();
    a_path_segment_is_escaped();
    rewinding_keeps_the_output_the_failure_and_what_is_older();
    any_body_in_any_charset_is_utf8();
    windlass_release(&call);
    puts("C SDK: ok");
}
