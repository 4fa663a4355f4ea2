/* Reading a response. Its bytes come from outside, so nothing about them is taken on trust. */
#define _GNU_SOURCE /* For strptime and timegm. */
#include "internal.h"

#include <strings.h>
#include <time.h>

/* How much of an error response goes into the failure's detail. */
#define EXCERPT_BYTES 500
/* Bounds the recursion of `skip_value`. */
#define JSON_DEPTH 128
#define DIGITS "0123456789"

/* UTF-8 */

/* The length of the character at `at`; 0 for a NUL, or for bytes that are not UTF-8. */
static size_t character_length(const char *at, const char *end) {
    unsigned char first = (unsigned char)*at;
    if (first < 0x80) return first != 0;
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

const char *windlass_mend_utf8(windlass_call *call, windlass_text bytes) {
    windlass_call buffer = {0};
    for (const char *at = bytes.start, *end = at + bytes.length; at < end;) {
        size_t length = character_length(at, end);
        windlass_write(&buffer, length ? (windlass_text){at, length} : text_of("\xEF\xBF\xBD"));
        at += length ? length : 1;
    }
    return take_output(call, &buffer).start;
}

const char *windlass_http_text(windlass_call *call, const windlass_response *response) {
    return windlass_mend_utf8(call, response->body);
}

/* JSON. Each function returns the place after what it skips, or NULL if that is malformed. The body's NUL stops it. */

static const char *skip_space(const char *at) {
    return at + strspn(at, " \t\r\n");
}

static const char *skip_digits(const char *at) {
    return is_one_of(*at, DIGITS) ? at + strspn(at, DIGITS) : NULL;
}

static const char *skip_number(const char *at) {
    at += *at == '-';
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.') at = skip_digits(at + 1);
    if (at && is_one_of(*at, "eE")) at = skip_digits(at + 1 + is_one_of(at[1], "+-"));
    return at;
}

static const char *skip_string(const char *at, const char *end) {
    if (*at++ != '"') return NULL;
    while (*at != '"') {
        size_t length = 0;
        if (*at != '\\') length = (unsigned char)*at < ' ' ? 0 : character_length(at, end);
        else if (is_one_of(at[1], "\"\\/bfnrt")) length = 2;
        else if (at[1] == 'u' && strspn(at + 2, DIGITS "abcdefABCDEF") >= 4) length = 6;
        if (!length) return NULL;
        at += length;
    }
    return at + 1;
}

static const char *skip_value(const char *at, const char *end, int depth) {
    if (!strncmp(at, "true", 4) || !strncmp(at, "null", 4)) return at + 4;
    if (!strncmp(at, "false", 5)) return at + 5;
    if (*at == '"') return skip_string(at, end);
    if (!is_one_of(*at, "[{")) return skip_number(at);
    if (depth == JSON_DEPTH) return NULL;

    char closing = *at == '[' ? ']' : '}';
    if (*(at = skip_space(at + 1)) == closing) return at + 1;
    for (;; at = skip_space(at + 1)) {
        if (closing == '}') {
            if (!(at = skip_string(at, end)) || *(at = skip_space(at)) != ':') return NULL;
            at = skip_space(at + 1);
        }
        if (!(at = skip_value(at, end, depth + 1))) return NULL;
        if (*(at = skip_space(at)) != ',') return *at == closing ? at + 1 : NULL;
    }
}

windlass_text windlass_http_json(windlass_call *call, const windlass_response *response) {
    if (!response) return ABSENT;
    const char *start = skip_space(response->body.start), *end = response->body.start + response->body.length;
    const char *after = skip_value(start, end, 0);
    if (after && skip_space(after) == end) return (windlass_text){start, (size_t)(after - start)};
    const char *detail = windlass_format(call, "%s: unexpected reply: it is not JSON", response->request);
    windlass_fail(call, communication_failure(500, detail));
    return ABSENT;
}

/* Headers and status */

const char *windlass_http_header(const windlass_response *response, const char *name) {
    for (const windlass_pair *header = response->headers; header && header->name; header++) {
        if (!strcasecmp(header->name, name)) return header->value;
    }
    return NULL;
}

static uint64_t retry_after_ms(const windlass_response *response) {
    const char *value = windlass_http_header(response, "retry-after");
    if (!value) return 0;
    const char *after = skip_digits(value);
    if (after && !*after) {
        uint64_t seconds = strtoull(value, NULL, 10);
        return seconds > UINT64_MAX / 1000 ? UINT64_MAX : seconds * 1000;
    }
    struct tm date = {0};
    if (!strptime(value, "%a, %d %b %Y %H:%M:%S GMT", &date)) return 0;
    time_t seconds = timegm(&date) - time(NULL);
    return seconds > 0 ? (uint64_t)seconds * 1000 : 0;
}

bool windlass_http_check(windlass_call *call, const windlass_response *response) {
    if (response->status >= 200 && response->status < 300) return true;
    windlass_text excerpt = response->body;
    if (excerpt.length > EXCERPT_BYTES) excerpt.length = EXCERPT_BYTES;
    while (excerpt.length && is_one_of(excerpt.start[excerpt.length - 1], " \t\r\n")) excerpt.length--;
    const char *detail = windlass_format(call, "%s answered %d%s%s", response->request, response->status,
                                         excerpt.length ? " " : "", windlass_mend_utf8(call, excerpt));
    windlass_failure failure = communication_failure(response->status, detail);
    failure.retry_after_ms = retry_after_ms(response);
    windlass_fail(call, failure);
    return false;
}
