/* What the SDK's files share. Activities include windlass.h instead. */
#ifndef WINDLASS_INTERNAL_H
#define WINDLASS_INTERNAL_H

#include <stdlib.h>
#include <string.h>

#include "windlass.h"

#define ABSENT ((windlass_text){NULL, 0})

static inline windlass_text text_of(const char *string) {
    return (windlass_text){string, string ? strlen(string) : 0};
}

static inline bool is_one_of(char letter, const char *letters) {
    return letter && strchr(letters, letter);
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

/* Like `windlass_write_string`, for text that may hold a NUL. */
void windlass_write_quoted(windlass_call *call, windlass_text string);
/* Outside bytes as a string that the host accepts: a NUL, and each byte that is not UTF-8, becomes U+FFFD. */
const char *windlass_mend_utf8(windlass_call *call, windlass_text bytes);

#ifdef __wasm__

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
