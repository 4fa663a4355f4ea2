/* Reading a response. Its bytes come from outside, so nothing about them is taken on trust. */
#define _GNU_SOURCE /* For strptime and timegm. */
#include "internal.h"

#include <errno.h>
#include <iconv.h>
#include <strings.h>
#include <time.h>

/* How much of an error response goes into the failure's detail. */
#define EXCERPT_BYTES 500
/* Bounds the recursion of `skip_value`. */
#define JSON_DEPTH 128
#define DIGITS "0123456789"

/* Text */

/* The charset of a byte order mark, which is taken off. Without one, it is the declared charset, or NULL. */
static const char *take_charset(windlass_call *call, const windlass_response *response, windlass_text *bytes) {
    static const windlass_pair MARKS[] = {
        {"UTF-8", "\xEF\xBB\xBF"}, {"UTF-16BE", "\xFE\xFF"}, {"UTF-16LE", "\xFF\xFE"}, {NULL, NULL}};
    for (const windlass_pair *mark = MARKS; mark->name; mark++) {
        size_t length = strlen(mark->value);
        if (bytes->length < length || memcmp(bytes->start, mark->value, length)) continue;
        *bytes = (windlass_text){bytes->start + length, bytes->length - length};
        return mark->name;
    }
    const char *at = windlass_http_header(response, "content-type");
    while (at && (at = strchr(at, ';'))) {
        at += 1 + strspn(at + 1, " \t");
        if (strncasecmp(at, "charset=", strlen("charset="))) continue;
        at += strlen("charset=");
        at += *at == '"';
        return copy(call, (windlass_text){at, strcspn(at, "\"; \t")});
    }
    return NULL;
}

static windlass_text converted(windlass_call *call, iconv_t converter, size_t unit_bytes, windlass_text bytes) {
    windlass_call buffer = {0};
    char *in = (char *)bytes.start;
    for (size_t left = bytes.length; left;) {
        char piece[1024];
        char *out = piece;
        size_t room = sizeof piece;
        bool is_stuck = iconv(converter, &in, &left, &out, &room) == (size_t)-1 && errno != E2BIG;
        windlass_write(&buffer, (windlass_text){piece, sizeof piece - room});
        if (!is_stuck) continue;
        windlass_write(&buffer, text_of(REPLACEMENT));
        size_t skipped = left < unit_bytes ? left : unit_bytes;
        in += skipped;
        left -= skipped;
    }
    return take_output(call, &buffer);
}

/* Converts the body, or its start, to UTF-8. Bytes in no known charset stay as they are. */
static windlass_text decoded(windlass_call *call, const windlass_response *response, windlass_text bytes) {
    const char *charset = take_charset(call, response, &bytes);
    if (!charset || !strcasecmp(charset, "UTF-8")) return bytes;
    iconv_t converter = iconv_open("UTF-8", charset);
    if (converter == (iconv_t)-1) return bytes;
    size_t unit_bytes = strncasecmp(charset, "UTF-16", strlen("UTF-16")) ? 1 : 2;
    windlass_text text = converted(call, converter, unit_bytes, bytes);
    iconv_close(converter);
    return text;
}

static const char *text_in(windlass_call *call, const windlass_response *response, windlass_text bytes) {
    windlass_call scratch = {0};
    const char *text = windlass_mend_utf8(call, decoded(&scratch, response, bytes));
    windlass_release(&scratch);
    return text;
}

const char *windlass_http_text(windlass_call *call, const windlass_response *response) {
    return text_in(call, response, response->body);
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
        if (*at != '\\') length = (unsigned char)*at < ' ' ? 0 : windlass_character_length(at, end);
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
    windlass_text text = decoded(call, response, response->body);
    const char *start = skip_space(text.start);
    const char *end = text.start + text.length;
    const char *after = skip_value(start, end, 0);
    if (after && skip_space(after) == end) {
        return windlass_mend_json(call, (windlass_text){start, (size_t)(after - start)});
    }
    const char *detail = windlass_format(call, "%s: unexpected reply: it is not JSON", response->request);
    windlass_failure failure = communication_failure(500, detail);
    failure.permanent = response->has_had_effect;
    windlass_fail(call, failure);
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
                                         excerpt.length ? " " : "", text_in(call, response, excerpt));
    windlass_failure failure = communication_failure(response->status, detail);
    failure.retry_after_ms = retry_after_ms(response);
    windlass_fail(call, failure);
    return false;
}
