/* The component's exports, and the imports besides SQL and HTTP. */
#include "internal.h"

#include <stdio.h>

#ifdef __wasm__

/* These structs are the canonical ABI's layout of the types in wit/activity.wit. */

#define EXPORT(name) __attribute__((export_name(name)))
#define ACTIVITY "windlass:activity/activity@0.1.0#"

typedef struct {
    windlass_text name;
    wit_tagged_text description, input_schema, output_schema;
    bool persist_on_close;
} wit_function;

typedef struct {
    windlass_text type, detail;
    struct { bool some; uint16_t value; } status;
    bool permanent;
    struct { bool some; uint64_t value; } retry_after_ms;
    wit_tagged_text traceback;
} wit_failure;

typedef struct {
    bool failed;
    union { windlass_text output; wit_failure failure; };
} wit_outcome;

typedef struct {
    windlass_text tenant, workflow, instance, task;
    uint32_t attempt;
    windlass_text idempotency_key;
} wit_call;

IMPORT("context", "current") void wit_current(wit_call *result);
IMPORT("log", "write") void wit_log(int level, const char *message, size_t length);
IMPORT("config", "get") void wit_config(const char *key, size_t length, wit_tagged_text *result);
IMPORT("config", "secret") void wit_secret(const char *name, size_t length, wit_tagged_text *result);

extern const windlass_function windlass_functions[];
extern const size_t windlass_function_count;

/* `WINDLASS_WANTS` defines another. */
__attribute__((weak)) void windlass_declare_wants(void) {}

static windlass_call running;

EXPORT("cabi_realloc") void *wit_realloc(void *memory, size_t old_bytes, size_t alignment, size_t bytes) {
    (void)old_bytes, (void)alignment;
    return resize(memory, bytes ? bytes : 1);
}

static wit_tagged_text optional(const char *string) {
    return (wit_tagged_text){string != NULL, utf8_of(&running, string)};
}

EXPORT(ACTIVITY "describe") void *wit_describe(void) {
    static struct { wit_function *items; size_t count; } list;
    windlass_declare_wants();
    list.count = windlass_function_count;
    list.items = windlass_allocate(&running, list.count * sizeof *list.items);
    for (size_t index = 0; index < list.count; index++) {
        windlass_function each = windlass_functions[index];
        list.items[index] = (wit_function){text_of(each.name), optional(each.description), optional(each.input_schema),
                                           optional(each.output_schema), each.persist_on_close};
    }
    return &list;
}

static void dispatch(const char *name) {
    for (size_t index = 0; index < windlass_function_count; index++) {
        if (strcmp(windlass_functions[index].name, name)) continue;
        windlass_functions[index].run(&running);
        return;
    }
    const char *detail = windlass_format(&running, "this component has no function `%s`", name);
    windlass_fail(&running, (windlass_failure){.type = WINDLASS_CONFIGURATION, .detail = detail,
                                            .status = 400, .permanent = true});
}

EXPORT(ACTIVITY "run") void *wit_run(char *name, size_t name_length, char *input, size_t input_length) {
    static wit_outcome outcome;
    windlass_seed_random();
    running.input = windlass_json_token((windlass_text){input, input_length}, input);
    dispatch(adopt(&running, (windlass_text){name, name_length}));
    free(input);
    /* The instance is dropped without an exit, which is when C would flush. */
    fflush(NULL);

    windlass_failure failure = running.failure;
    outcome.failed = running.failed;
    if (running.failed) {
        outcome.failure = (wit_failure){utf8_of(&running, failure.type), utf8_of(&running, failure.detail),
                                        {failure.status != 0, failure.status}, failure.permanent,
                                        {failure.retry_after_ms != 0, failure.retry_after_ms}, optional(NULL)};
    } else {
        windlass_text output = {running.output, running.output_length};
        outcome.output = output.start ? windlass_mend_json(&running, output) : text_of("null");
    }
    return &outcome;
}

EXPORT("cabi_post_" ACTIVITY "describe") void wit_after_describe(void *result) {
    (void)result;
    windlass_release(&running);
}

EXPORT("cabi_post_" ACTIVITY "run") void wit_after_run(void *result) {
    (void)result;
    windlass_release(&running);
}

windlass_context windlass_current(windlass_call *call) {
    wit_call current;
    wit_current(&current);
    return (windlass_context){adopt(call, current.tenant), adopt(call, current.workflow), adopt(call, current.instance),
                              adopt(call, current.task), current.attempt, adopt(call, current.idempotency_key)};
}

void windlass_log(windlass_level level, const char *message) {
    windlass_call scratch = {0};
    windlass_text line = utf8_of(&scratch, message);
    wit_log((int)level, line.start, line.length);
    windlass_release(&scratch);
}

const char *windlass_config(windlass_call *call, const char *key) {
    wit_tagged_text setting;
    windlass_text name = utf8_of(call, key);
    wit_config(name.start, name.length, &setting);
    return setting.second_case ? adopt(call, setting.text) : NULL;
}

const char *windlass_secret(windlass_call *call, const char *name) {
    wit_tagged_text secret;
    windlass_text key = utf8_of(call, name);
    wit_secret(key.start, key.length, &secret);
    const char *text = adopt(call, secret.text);
    if (!secret.second_case) return text;
    windlass_fail(call, (windlass_failure){.type = WINDLASS_AUTHORIZATION, .detail = text,
                                            .status = 403, .permanent = true});
    return NULL;
}

#endif
