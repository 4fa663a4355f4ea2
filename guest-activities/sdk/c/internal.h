/* What the SDK's files share. Activities include windlass.h instead. */
#ifndef WINDLASS_INTERNAL_H
#define WINDLASS_INTERNAL_H

#include <stdlib.h>
#include <string.h>

#include "windlass.h"

#define ABSENT ((windlass_text){NULL, 0})
#define REPLACEMENT "\xEF\xBF\xBD" /* U+FFFD */
#define UNRESERVED "-._~"

static inline windlass_text text_of(const char *string) {
    return (windlass_text){string, string ? strlen(string) : 0};
}

static inline bool is_one_of(char letter, const char *letters) {
    return letter && strchr(letters, letter);
}

static inline void *resize(void *memory, size_t bytes) {
    memory = realloc(memory, bytes);
    if (!memory) abort();
    return memory;
}

static inline char *copy(windlass_call *call, windlass_text text) {
    if (!text.start) return NULL;
    char *string = memcpy(windlass_allocate(call, text.length + 1), text.start, text.length);
    string[text.length] = '\0';
    return string;
}

/* A call of its own serves as a growing buffer. This moves what was written to it into `call`, with a NUL after. */
static inline windlass_text take_output(windlass_call *call, windlass_call *buffer) {
    windlass_text text = {buffer->output ? buffer->output : "", buffer->output_length};
    text.start = copy(call, text);
    windlass_release(buffer);
    return text;
}

static inline windlass_failure communication_failure(uint16_t status, const char *detail) {
    bool permanent = status >= 400 && status < 500 && status != 408 && status != 425 && status != 429;
    return (windlass_failure){.type = WINDLASS_COMMUNICATION, .detail = detail, .status = status,
                              .permanent = permanent};
}

/* Returns false, for its caller to pass on. */
static inline bool malformed(windlass_call *call, const char *detail) {
    windlass_fail(call, (windlass_failure){.type = WINDLASS_VALIDATION, .detail = detail, .status = 400,
                                           .permanent = true});
    return false;
}

static inline bool is_high_surrogate(long unit) {
    return unit >= 0xD800 && unit <= 0xDBFF;
}

static inline bool is_low_surrogate(long unit) {
    return unit >= 0xDC00 && unit <= 0xDFFF;
}

/* The first JSON value or key in `parent` at or after `at`. */
windlass_text windlass_json_token(windlass_text parent, const char *at);
/* Like `windlass_write_string`, for text that may hold a NUL. */
void windlass_write_quoted(windlass_call *call, windlass_text string);

/* The length of the character at `at`, or 0 if the bytes there are not UTF-8. */
size_t windlass_character_length(const char *at, const char *end);
/* The bytes themselves if they are UTF-8, and otherwise a copy with U+FFFD for each byte that is not. */
windlass_text windlass_as_utf8(windlass_call *call, windlass_text bytes);
/* The same as a string of its own, in which a NUL becomes U+FFFD too. */
const char *windlass_mend_utf8(windlass_call *call, windlass_text bytes);
/* Like `windlass_as_utf8`, and an escape of half a surrogate pair becomes that of U+FFFD. */
windlass_text windlass_mend_json(windlass_call *call, windlass_text json);
/* The value of the `\uXXXX` at `at`, or -1 if there is none. */
long windlass_code_unit(const char *at, const char *end);

static inline windlass_text utf8_of(windlass_call *call, const char *string) {
    return windlass_as_utf8(call, text_of(string));
}

typedef struct {
    const char *content_type;
    windlass_text bytes;
} windlass_body;

/* Percent-encodes all but ASCII letters, digits and the punctuation in `kept`. */
void windlass_write_escaped(windlass_call *buffer, windlass_text text, const char *kept);
/* Writes `name=value&…`, with `separator` before the first pair. */
void windlass_write_pairs(windlass_call *buffer, const windlass_pair *pairs, const char *separator);
/* Makes what a request sends of its `json`, `body`, `form` and `files`, or fails the call. */
bool windlass_encode_body(windlass_call *call, windlass_request request, windlass_body *body);

/* Takes a response's body, a chunk at a time. */
typedef struct {
    windlass_call *call;
    windlass_request request;
    windlass_call held;
} windlass_sink;

/* Returns whether it wants more. It may fail the call. */
bool windlass_sink_chunk(windlass_sink *sink, windlass_text chunk);
/* Returns the response's `body`. */
windlass_text windlass_sink_end(windlass_sink *sink, bool is_whole);

#ifdef __wasm__

/* Seeds `random`, once in each sandbox. */
void windlass_seed_random(void);

#define IMPORT_FROM(module, name) __attribute__((import_module(module), import_name(name)))
#define IMPORT(interface, name) IMPORT_FROM("windlass:activity/" interface "@0.1.0", name)

/* `option<string>` and `result<string, string>`: the case, then its text. */
typedef struct {
    bool second_case;
    windlass_text text;
} wit_tagged_text;

/* Moves a string that the host allocated into the call's memory. */
static inline const char *adopt(windlass_call *call, windlass_text text) {
    const char *string = copy(call, text);
    free((void *)text.start);
    return string;
}

#endif
#endif
