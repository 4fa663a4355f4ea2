/* Host functions, progress and wants. */
#include "internal.h"

#ifdef __wasm__

/* The canonical ABI's layout of `result<string, failure>`. */
typedef struct {
    bool failed;
    union {
        windlass_text output;
        struct {
            windlass_text type, detail;
            uint16_t status;
            bool permanent;
            struct { bool some; uint64_t value; } retry_after_ms;
        } failure;
    };
} wit_answer;

IMPORT("host", "call") void wit_call_host(const char *name, size_t, const char *input, size_t, wit_answer *);
IMPORT("progress", "publish") void wit_publish(const char *value, size_t);
IMPORT("wants", "declare") void wit_declare(int kind, const char *name, size_t, int some, const char *reason, size_t);

static windlass_text ask(windlass_call *call, windlass_text name, windlass_text input) {
    wit_answer answer;
    wit_call_host(name.start, name.length, input.start, input.length, &answer);
    if (!answer.failed) return text_of(adopt(call, answer.output));
    uint64_t wait_ms = answer.failure.retry_after_ms.some ? answer.failure.retry_after_ms.value : 0;
    windlass_fail(call, (windlass_failure){adopt(call, answer.failure.type), adopt(call, answer.failure.detail),
                                           answer.failure.status, answer.failure.permanent, wait_ms});
    return ABSENT;
}

static void publish(windlass_text value) {
    wit_publish(value.start, value.length);
}

void windlass_declare(const windlass_want *wants, size_t count) {
    windlass_call scratch = {0};
    for (const windlass_want *want = wants; want < wants + count; want++) {
        windlass_text name = utf8_of(&scratch, want->name);
        windlass_text reason = utf8_of(&scratch, want->reason);
        wit_declare((int)want->kind, name.start, name.length, want->reason != NULL, reason.start, reason.length);
    }
    windlass_release(&scratch);
}

#else

windlass_test_host windlass_test;

static windlass_text ask(windlass_call *call, windlass_text name, windlass_text input) {
    if (windlass_test.call) {
        const char *output = windlass_test.call(call, copy(call, name), input);
        return call->failed ? ABSENT : text_of(copy(call, text_of(output ? output : "null")));
    }
    windlass_fail(call, (windlass_failure){.type = WINDLASS_AUTHORIZATION, .status = 403, .permanent = true,
                                           .detail = "no host functions; answer them with `windlass_test.call`"});
    return ABSENT;
}

static void publish(windlass_text value) {
    if (windlass_test.progress) windlass_test.progress(value);
}

void windlass_declare(const windlass_want *wants, size_t count) {
    (void)wants, (void)count;
}

#endif

static windlass_text json_of(windlass_call *call, const char *json) {
    return windlass_mend_json(call, text_of(json ? json : "null"));
}

windlass_text windlass_host_call(windlass_call *call, const char *name, const char *json) {
    if (call->failed) return ABSENT;
    return ask(call, utf8_of(call, name ? name : ""), json_of(call, json));
}

void windlass_progress(const char *json) {
    windlass_call scratch = {0};
    publish(json_of(&scratch, json));
    windlass_release(&scratch);
}
