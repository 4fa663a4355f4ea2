/* The SDK: a call's memory and output, reading JSON, and the component's exports and imports. */
#include "internal.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Memory */

struct windlass_block {
    struct windlass_block *next;
    max_align_t bytes[];
};

static void *resize(void *memory, size_t bytes) {
    memory = realloc(memory, bytes);
    if (!memory) abort();
    return memory;
}

void *windlass_allocate(windlass_call *call, size_t bytes) {
    if (bytes > SIZE_MAX - sizeof(struct windlass_block)) abort();
    struct windlass_block *block = resize(NULL, sizeof *block + bytes);
    block->next = call->blocks;
    call->blocks = block;
    return block->bytes;
}

void windlass_release(windlass_call *call) {
    for (struct windlass_block *block = call->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    free(call->output);
    *call = (windlass_call){0};
}

static char *format_list(windlass_call *call, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    if (length < 0) abort();
    char *string = windlass_allocate(call, (size_t)length + 1);
    vsnprintf(string, (size_t)length + 1, format, again);
    va_end(again);
    return string;
}

char *windlass_format(windlass_call *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *string = format_list(call, format, arguments);
    va_end(arguments);
    return string;
}

/* Output */

void windlass_write(windlass_call *call, windlass_text json) {
    if (!json.length) return;
    size_t length = call->output_length + json.length;
    if (length > call->output_capacity) {
        call->output_capacity = length > SIZE_MAX / 2 ? length : length * 2;
        call->output = resize(call->output, call->output_capacity);
    }
    memcpy(call->output + call->output_length, json.start, json.length);
    call->output_length = length;
}

void windlass_writef(windlass_call *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    windlass_write(call, text_of(format_list(call, format, arguments)));
    va_end(arguments);
}

void windlass_write_quoted(windlass_call *call, windlass_text string) {
    windlass_write(call, text_of("\""));
    for (size_t index = 0; index < string.length; index++) {
        const char *text = string.start + index;
        char escape[sizeof "\\u0000"];
        if ((unsigned char)*text >= ' ' && *text != '"' && *text != '\\') {
            windlass_write(call, (windlass_text){text, 1});
        } else {
            snprintf(escape, sizeof escape, "\\u%04x", (unsigned char)*text);
            windlass_write(call, text_of(escape));
        }
    }
    windlass_write(call, text_of("\""));
}

void windlass_write_string(windlass_call *call, const char *text) {
    windlass_write_quoted(call, text_of(text));
}

const char *windlass_json_quote(windlass_call *call, const char *text) {
    windlass_call buffer = {0};
    windlass_write_string(&buffer, text);
    return take_output(call, &buffer).start;
}

void windlass_fail(windlass_call *call, windlass_failure failure) {
    failure.type = copy(call, text_of(failure.type));
    failure.detail = copy(call, text_of(failure.detail));
    call->failure = failure;
    call->failed = true;
}

void windlass_reject(windlass_call *call, const char *field, const char *expected) {
    const char *detail = windlass_format(call, "input field `%s`: expected %s", field, expected);
    windlass_fail(call, (windlass_failure){.type = WINDLASS_VALIDATION, .detail = detail,
                                            .status = 400, .permanent = true});
}

void windlass_recover(windlass_call *call) {
    call->failed = false;
    call->failure = (windlass_failure){0};
}

/* Input */

/* The first value or key in `parent` at or after `at`. */
static windlass_text token(windlass_text parent, const char *at) {
    const char *end = parent.start + parent.length;
    while (at < end && is_one_of(*at, " \t\r\n,:")) at++;
    const char *start = at;
    size_t depth = 0;
    for (bool quoted = false; at < end; at++) {
        if (quoted && *at == '\\' && at + 1 < end) at++;
        else if (*at == '"') quoted = !quoted;
        else if (quoted) continue;
        else if (!depth && is_one_of(*at, " \t\r\n,:]}")) break;
        else if (is_one_of(*at, "[{")) depth++;
        else if (is_one_of(*at, "]}")) depth--;
    }
    return at > start ? (windlass_text){start, (size_t)(at - start)} : ABSENT;
}

static windlass_text next(windlass_text parent, char opening, windlass_text previous) {
    if (!parent.length || *parent.start != opening) return ABSENT;
    return token(parent, previous.start ? previous.start + previous.length : parent.start + 1);
}

windlass_text windlass_json_next(windlass_text array, windlass_text previous) {
    return next(array, '[', previous);
}

windlass_text windlass_json_field(windlass_text object, const char *name) {
    windlass_call scratch = {0};
    windlass_text key, value = ABSENT;
    while ((key = next(object, '{', value)).start && (value = next(object, '{', key)).start) {
        const char *found = windlass_json_string(&scratch, key);
        bool matches = found && !strcmp(found, name);
        windlass_release(&scratch);
        if (matches) return value;
    }
    return ABSENT;
}

static unsigned long code_unit(const char *digits) {
    return strtoul((char[]){digits[0], digits[1], digits[2], digits[3], '\0'}, NULL, 16);
}

static char *put_utf8(char *out, unsigned long point) {
    int tail = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)((unsigned char[]){0x00, 0xC0, 0xE0, 0xF0}[tail] | point >> 6 * tail);
    while (tail--) *out++ = (char)(0x80 | (point >> 6 * tail & 0x3F));
    return out;
}

const char *windlass_json_string(windlass_call *call, windlass_text value) {
    static const char ESCAPES[] = "bfnrt", MEANINGS[] = "\b\f\n\r\t";
    if (value.length < 2 || *value.start != '"') return NULL;
    char *string = windlass_allocate(call, value.length), *out = string;
    const char *end = value.start + value.length - 1;
    for (const char *at = value.start + 1; at < end; at++) {
        if (*at != '\\') {
            *out++ = *at;
        } else if (*++at != 'u') {
            *out++ = is_one_of(*at, ESCAPES) ? MEANINGS[strchr(ESCAPES, *at) - ESCAPES] : *at;
        } else {
            if (end - at < 5) return NULL;
            unsigned long point = code_unit(at + 1);
            at += 4;
            if (point >> 10 == 0xD800 >> 10 && end - at > 6 && !memcmp(at + 1, "\\u", 2)) {
                point = 0x10000 + ((point & 0x3FF) << 10 | (code_unit(at + 3) & 0x3FF));
                at += 6;
            }
            if (!point || point >> 11 == 0xD800 >> 11) return NULL;
            out = put_utf8(out, point);
        }
    }
    *out = '\0';
    return string;
}

/* Converts with a function of the `strtol` family, which needs a NUL and reports through `errno` and `end`. */
#define READ_NUMBER(first_letters, conversion)                                     \
    if (!value.length || !is_one_of(*value.start, first_letters)) return false;    \
    windlass_call scratch = {0};                                                   \
    const char *digits = copy(&scratch, value);                                    \
    char *end;                                                                     \
    errno = 0;                                                                     \
    *result = conversion;                                                          \
    bool fits = !errno && !*end;                                                   \
    windlass_release(&scratch);                                                    \
    return fits

bool windlass_json_int64(windlass_text value, int64_t *result) {
    READ_NUMBER("-0123456789", strtoll(digits, &end, 10));
}

bool windlass_json_uint64(windlass_text value, uint64_t *result) {
    READ_NUMBER("0123456789", strtoull(digits, &end, 10));
}

bool windlass_json_double(windlass_text value, double *result) {
    READ_NUMBER("-0123456789", strtod(digits, &end));
}

bool windlass_json_bool(windlass_text value, bool *result) {
    if (!value.length || !is_one_of(*value.start, "tf")) return false;
    *result = *value.start == 't';
    return true;
}

#ifdef __wasm__

/* The component. These structs are the canonical ABI's layout of the types in wit/activity.wit. */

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

static windlass_call running;

EXPORT("cabi_realloc") void *wit_realloc(void *memory, size_t old_bytes, size_t alignment, size_t bytes) {
    (void)old_bytes, (void)alignment;
    return resize(memory, bytes ? bytes : 1);
}

static wit_tagged_text optional(const char *string) {
    return (wit_tagged_text){string != NULL, text_of(string)};
}

EXPORT(ACTIVITY "describe") void *wit_describe(void) {
    static struct { wit_function *items; size_t count; } list;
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
    running.input = token((windlass_text){input, input_length}, input);
    dispatch(adopt(&running, (windlass_text){name, name_length}));
    free(input);
    /* The instance is dropped without an exit, which is when C would flush. */
    fflush(NULL);

    windlass_failure failure = running.failure;
    outcome.failed = running.failed;
    if (running.failed) {
        outcome.failure = (wit_failure){text_of(failure.type), text_of(failure.detail),
                                        {failure.status != 0, failure.status}, failure.permanent,
                                        {failure.retry_after_ms != 0, failure.retry_after_ms}, optional(NULL)};
    } else {
        outcome.output = running.output ? (windlass_text){running.output, running.output_length} : text_of("null");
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
    wit_log((int)level, message, strlen(message));
}

const char *windlass_config(windlass_call *call, const char *key) {
    wit_tagged_text setting;
    wit_config(key, strlen(key), &setting);
    return setting.second_case ? adopt(call, setting.text) : NULL;
}

const char *windlass_secret(windlass_call *call, const char *name) {
    wit_tagged_text secret;
    wit_secret(name, strlen(name), &secret);
    const char *text = adopt(call, secret.text);
    if (!secret.second_case) return text;
    windlass_fail(call, (windlass_failure){.type = WINDLASS_AUTHORIZATION, .detail = text,
                                            .status = 403, .permanent = true});
    return NULL;
}

#endif
