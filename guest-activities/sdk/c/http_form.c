/* Escaping, and the bodies of forms. */
#include "internal.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <sys/random.h>
#include <unistd.h>

#define URLENCODED "application/x-www-form-urlencoded"
#define MULTIPART "multipart/form-data"

void windlass_write_escaped(windlass_call *buffer, windlass_text text, const char *kept) {
    for (size_t index = 0; index < text.length; index++) {
        unsigned char byte = (unsigned char)text.start[index];
        char piece[sizeof "%00"] = {(char)byte};
        bool is_kept = byte < 0x80 && (isalnum(byte) || is_one_of((char)byte, kept));
        if (!is_kept) snprintf(piece, sizeof piece, "%%%02X", byte);
        windlass_write(buffer, text_of(piece));
    }
}

void windlass_write_pairs(windlass_call *buffer, const windlass_pair *pairs, const char *separator) {
    for (; pairs && pairs->name; pairs++) {
        if (!pairs->value) continue;
        windlass_write(buffer, text_of(separator));
        windlass_write_escaped(buffer, text_of(pairs->name), UNRESERVED);
        windlass_write(buffer, text_of("="));
        windlass_write_escaped(buffer, text_of(pairs->value), UNRESERVED);
        separator = "&";
    }
}

const char *windlass_url_escape(windlass_call *call, const char *text) {
    if (!text || !*text || !strcmp(text, ".") || !strcmp(text, "..")) {
        if (!call->failed) malformed(call, "a segment of a URL's path cannot be empty, `.` or `..`");
        return "";
    }
    windlass_call buffer = {0};
    windlass_write_escaped(&buffer, text_of(text), UNRESERVED);
    return take_output(call, &buffer).start;
}

/* As browsers do, so that a name cannot end its quotes or its header. */
static void write_parameter(windlass_call *buffer, const char *parameter, const char *name) {
    windlass_writef(buffer, "; %s=\"", parameter);
    for (; *name; name++) {
        if (is_one_of(*name, "\"\r\n")) windlass_writef(buffer, "%%%02X", *name);
        else windlass_write(buffer, (windlass_text){name, 1});
    }
    windlass_write(buffer, text_of("\""));
}

static void open_part(windlass_call *buffer, const char *boundary, const char *field) {
    windlass_writef(buffer, "--%s\r\nContent-Disposition: form-data", boundary);
    write_parameter(buffer, "name", field);
}

static const char *random_boundary(windlass_call *call) {
    uint32_t bits[4];
    if (getentropy(bits, sizeof bits)) abort();
    return windlass_format(call, "%08x%08x%08x%08x", bits[0], bits[1], bits[2], bits[3]);
}

static bool as_multipart(windlass_call *call, windlass_request request, windlass_body *body) {
    const char *boundary = random_boundary(call);
    windlass_call buffer = {0};
    for (const windlass_pair *pair = request.form; pair && pair->name; pair++) {
        if (!pair->value) continue;
        open_part(&buffer, boundary, pair->name);
        windlass_writef(&buffer, "\r\n\r\n%s\r\n", pair->value);
    }
    for (const windlass_file *file = request.files; file && file->field; file++) {
        const char *type = file->content_type ? file->content_type : "application/octet-stream";
        if (strpbrk(type, "\r\n")) {
            windlass_release(&buffer);
            return malformed(call, windlass_format(call, "the content type of file `%s` is malformed", file->field));
        }
        open_part(&buffer, boundary, file->field);
        write_parameter(&buffer, "filename", file->name ? file->name : file->field);
        windlass_writef(&buffer, "\r\nContent-Type: %s\r\n\r\n", type);
        windlass_write(&buffer, file->content);
        windlass_write(&buffer, text_of("\r\n"));
    }
    windlass_writef(&buffer, "--%s--\r\n", boundary);
    *body = (windlass_body){windlass_format(call, MULTIPART "; boundary=%s", boundary), take_output(call, &buffer)};
    return true;
}

static const char *given_content_type(const windlass_pair *headers) {
    const char *type = NULL;
    for (; headers && headers->name; headers++) {
        if (headers->value && !strcasecmp(headers->name, "content-type")) type = headers->value;
    }
    return type;
}

static bool is_media_type(const char *content_type, const char *media_type) {
    if (!content_type) return false;
    content_type += strspn(content_type, " \t");
    size_t length = strcspn(content_type, "; \t");
    return length == strlen(media_type) && !strncasecmp(content_type, media_type, length);
}

bool windlass_encode_body(windlass_call *call, windlass_request request, windlass_body *body) {
    const char *type = given_content_type(request.headers);
    if (!request.form && !request.files) {
        if (request.json && (is_media_type(type, URLENCODED) || is_media_type(type, MULTIPART))) {
            return malformed(call, "`json` cannot go under the content type of a form; use `form`");
        }
        *body = (windlass_body){type, request.body};
        if (request.json) *body = (windlass_body){type ? type : "application/json", text_of(request.json)};
        return true;
    }
    if (request.json || request.body.start) {
        return malformed(call, "`form` and `files` cannot go with `json` or `body`");
    }
    if (request.files || is_media_type(type, MULTIPART)) return as_multipart(call, request, body);
    windlass_call buffer = {0};
    windlass_write_pairs(&buffer, request.form, "");
    *body = (windlass_body){type ? type : URLENCODED, take_output(call, &buffer)};
    return true;
}
