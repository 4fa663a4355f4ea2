/* A call's memory, output and failure. */
#include "internal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Memory */

struct windlass_block {
    struct windlass_block *next;
    max_align_t bytes[];
};

void *windlass_allocate(windlass_call *call, size_t bytes) {
    if (bytes > SIZE_MAX - sizeof(struct windlass_block)) abort();
    struct windlass_block *block = resize(NULL, sizeof *block + bytes);
    block->next = call->blocks;
    call->blocks = block;
    return block->bytes;
}

windlass_mark windlass_mark_memory(windlass_call *call) {
    return (windlass_mark){call->blocks};
}

static void free_blocks(struct windlass_block *block, struct windlass_block *kept) {
    for (struct windlass_block *next; block && block != kept; block = next) {
        next = block->next;
        free(block);
    }
}

void windlass_rewind(windlass_call *call, windlass_mark mark) {
    struct windlass_block *newest = call->blocks;
    call->blocks = mark.newest;
    if (call->failed) windlass_fail(call, call->failure); /* This copies its strings out of what is freed. */
    free_blocks(newest, mark.newest);
}

void windlass_release(windlass_call *call) {
    free_blocks(call->blocks, NULL);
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
    windlass_call scratch = {0};
    windlass_write(call, text_of(format_list(&scratch, format, arguments)));
    windlass_release(&scratch);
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
    malformed(call, windlass_format(call, "input field `%s`: expected %s", field, expected));
}

void windlass_recover(windlass_call *call) {
    call->failed = false;
    call->failure = (windlass_failure){0};
}
