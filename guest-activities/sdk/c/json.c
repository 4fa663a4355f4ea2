/* Reading well-formed JSON in place. */
#include "internal.h"

#include <errno.h>

windlass_text windlass_json_token(windlass_text parent, const char *at) {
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
    return windlass_json_token(parent, previous.start ? previous.start + previous.length : parent.start + 1);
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
            long point = windlass_code_unit(at - 1, end);
            if (point <= 0) return NULL;
            at += 4;
            long low = windlass_code_unit(at + 1, end);
            if (is_high_surrogate(point) && is_low_surrogate(low)) {
                point = 0x10000 + ((point & 0x3FF) << 10 | (low & 0x3FF));
                at += 6;
            }
            out = put_utf8(out, is_high_surrogate(point) || is_low_surrogate(point) ? 0xFFFD : (unsigned long)point);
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
