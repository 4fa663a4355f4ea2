/* Making UTF-8 of any bytes. The host takes no other text, and traps a component that gives it some. */
#include "internal.h"

#define ESCAPE_BYTES (sizeof "\\ud83d" - 1)

size_t windlass_character_length(const char *at, const char *end) {
    unsigned char first = (unsigned char)*at;
    if (first < 0x80) return 1;
    size_t length = first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : 2;
    if (first < 0xC0 || first > 0xF4 || (size_t)(end - at) < length) return 0;
    uint32_t point = first & 0x7F >> length;
    for (size_t index = 1; index < length; index++) {
        if ((at[index] & 0xC0) != 0x80) return 0;
        point = point << 6 | (at[index] & 0x3F);
    }
    bool is_shortest = point >= (uint32_t[]){0x80, 0x800, 0x10000}[length - 2];
    return is_shortest && point <= 0x10FFFF && (point < 0xD800 || point > 0xDFFF) ? length : 0;
}

static size_t utf8_prefix_length(const char *start, const char *end) {
    const char *at = start;
    for (size_t length; at < end && (length = windlass_character_length(at, end));) at += length;
    return (size_t)(at - start);
}

windlass_text windlass_as_utf8(windlass_call *call, windlass_text bytes) {
    if (!bytes.length) return bytes;
    const char *end = bytes.start + bytes.length;
    if (utf8_prefix_length(bytes.start, end) == bytes.length) return bytes;
    windlass_call buffer = {0};
    for (const char *at = bytes.start; at < end;) {
        size_t length = utf8_prefix_length(at, end);
        windlass_write(&buffer, length ? (windlass_text){at, length} : text_of(REPLACEMENT));
        at += length ? length : 1;
    }
    return take_output(call, &buffer);
}

const char *windlass_mend_utf8(windlass_call *call, windlass_text bytes) {
    windlass_call buffer = {0};
    windlass_text text = windlass_as_utf8(&buffer, bytes);
    for (size_t at = 0; at < text.length;) {
        size_t length = strnlen(text.start + at, text.length - at);
        windlass_write(&buffer, length ? (windlass_text){text.start + at, length} : text_of(REPLACEMENT));
        at += length ? length : 1;
    }
    return take_output(call, &buffer).start;
}

long windlass_code_unit(const char *at, const char *end) {
    if ((size_t)(end - at) < ESCAPE_BYTES || at[0] != '\\' || at[1] != 'u') return -1;
    char digits[] = {at[2], at[3], at[4], at[5], '\0'};
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

windlass_text windlass_mend_json(windlass_call *call, windlass_text json) {
    json = windlass_as_utf8(call, json);
    char *mended = NULL;
    for (size_t at = 0; at < json.length; at++) {
        if (json.start[at] != '\\') continue;
        const char *end = json.start + json.length;
        long unit = windlass_code_unit(json.start + at, end);
        if (is_high_surrogate(unit) && is_low_surrogate(windlass_code_unit(json.start + at + ESCAPE_BYTES, end))) {
            at += ESCAPE_BYTES;
        } else if (is_high_surrogate(unit) || is_low_surrogate(unit)) {
            if (!mended) mended = copy(call, json);
            memcpy(mended + at, "\\ufffd", ESCAPE_BYTES);
        }
        at++;
    }
    return mended ? (windlass_text){mended, json.length} : json;
}
