/* Sending a request through `wasi:http`. */
#include "internal.h"

#include <ctype.h>
#include <strings.h>

#ifdef __wasm__

/* The most that `blocking-write-and-flush` takes at once. */
#define WRITE_BYTES 4096
#define READ_BYTES (64 * 1024)

/* These structs are the canonical ABI's layout of the types in wit/deps/http.wit and io.wit. */

typedef int32_t wit_handle;

typedef struct {
    uint8_t code;
    union { wit_tagged_text message; uint64_t largest_payload[3]; };
} wit_error_code;

typedef struct { bool closed; wit_handle error; } wit_stream_error;
typedef struct { windlass_text name, value; } wit_field;
typedef struct { wit_field *items; size_t count; } wit_fields;
typedef struct { bool failed; uint8_t reason; } wit_field_set;
typedef struct { bool failed; wit_handle handle; } wit_taken;
typedef struct { bool failed; union { wit_handle handle; wit_error_code error; }; } wit_sent;
typedef struct { bool ready; struct { bool taken_before; wit_sent sent; } once; } wit_awaited;
typedef struct { bool failed; union { windlass_text bytes; wit_stream_error error; }; } wit_streamed;
typedef struct { bool some; wit_error_code error; } wit_optional_error_code;

#define HTTP(name) IMPORT_FROM("wasi:http/types@0.2.10", name)
#define IO(interface, name) IMPORT_FROM("wasi:io/" interface "@0.2.10", name)

HTTP("[constructor]fields") wit_handle wit_new_fields(void);
HTTP("[method]fields.set")
void wit_set_field(wit_handle, const char *name, size_t, const windlass_text *values, size_t, wit_field_set *);
HTTP("[method]fields.entries") void wit_entries(wit_handle, wit_fields *);
HTTP("[constructor]outgoing-request") wit_handle wit_new_request(wit_handle headers);
HTTP("[method]outgoing-request.set-method") int wit_set_method(wit_handle, int method, const char *other, size_t);
HTTP("[method]outgoing-request.set-scheme") int wit_set_scheme(wit_handle, int some, int scheme, const char *, size_t);
HTTP("[method]outgoing-request.set-authority") int wit_set_authority(wit_handle, int some, const char *, size_t);
HTTP("[method]outgoing-request.set-path-with-query") int wit_set_path(wit_handle, int some, const char *, size_t);
HTTP("[method]outgoing-request.body") void wit_request_body(wit_handle, wit_taken *);
HTTP("[method]outgoing-body.write") void wit_output_stream(wit_handle, wit_taken *);
HTTP("[static]outgoing-body.finish") void wit_finish_body(wit_handle, int some, wit_handle trailers, wit_sent *);
HTTP("[method]future-incoming-response.subscribe") wit_handle wit_subscribe(wit_handle);
HTTP("[method]future-incoming-response.get") void wit_get_response(wit_handle, wit_awaited *);
HTTP("[method]incoming-response.status") int wit_status(wit_handle);
HTTP("[method]incoming-response.headers") wit_handle wit_response_headers(wit_handle);
HTTP("[method]incoming-response.consume") void wit_response_body(wit_handle, wit_taken *);
HTTP("[method]incoming-body.stream") void wit_input_stream(wit_handle, wit_taken *);
HTTP("http-error-code") void wit_error_code_of(wit_handle error, wit_optional_error_code *);
IMPORT_FROM("wasi:http/outgoing-handler@0.2.10", "handle")
void wit_send(wit_handle request, int some, wit_handle options, wit_sent *);
IO("poll", "[method]pollable.block") void wit_block(wit_handle);
IO("streams", "[method]input-stream.blocking-read") void wit_read(wit_handle, uint64_t most, wit_streamed *);
IO("streams", "[method]output-stream.blocking-write-and-flush")
void wit_write(wit_handle, const char *bytes, size_t length, wit_streamed *);

/* The host limits a call's handles, so each one is dropped, a child before its parent. */
HTTP("[resource-drop]fields") void wit_drop_fields(wit_handle);
HTTP("[resource-drop]outgoing-request") void wit_drop_request(wit_handle);
HTTP("[resource-drop]outgoing-body") void wit_drop_request_body(wit_handle);
HTTP("[resource-drop]future-incoming-response") void wit_drop_future(wit_handle);
HTTP("[resource-drop]incoming-response") void wit_drop_response(wit_handle);
HTTP("[resource-drop]incoming-body") void wit_drop_response_body(wit_handle);
IO("error", "[resource-drop]error") void wit_drop_error(wit_handle);
IO("poll", "[resource-drop]pollable") void wit_drop_pollable(wit_handle);
IO("streams", "[resource-drop]input-stream") void wit_drop_input_stream(wit_handle);
IO("streams", "[resource-drop]output-stream") void wit_drop_output_stream(wit_handle);

/* A request's body or a body's stream, which only a second taking can fail to get. */
static wit_handle take(void (*child_of)(wit_handle, wit_taken *), wit_handle parent) {
    wit_taken taken;
    child_of(parent, &taken);
    if (taken.failed) abort();
    return taken.handle;
}

/* Failures. Each function returns false, for its caller to pass on. */

static bool refuse(windlass_call *call, const char *type, uint16_t status, const char *detail) {
    windlass_fail(call, (windlass_failure){.type = type, .detail = detail, .status = status, .permanent = true});
    return false;
}

static bool broken(windlass_call *call, uint16_t status, const char *detail) {
    windlass_fail(call, communication_failure(status, detail));
    return false;
}

static bool fail_with(windlass_call *call, wit_error_code error) {
    enum { IP_PROHIBITED = 4, DENIED = 15, REQUEST_SIZE = 17, URI_INVALID = 19, RESPONSE_SIZE = 28, INTERNAL = 38 };
    static const char *const NAMES[] = {
        "DNS timeout", "DNS error", "destination not found", "destination unavailable", "destination IP prohibited",
        "destination IP unroutable", "connection refused", "connection terminated", "connection timeout",
        "connection read timeout", "connection write timeout", "connection limit reached", "TLS protocol error",
        "TLS certificate error", "TLS alert received", "request denied", "request length required",
        "request body size", "request method invalid", "request URI invalid", "request URI too long",
        "request header section size", "request header size", "request trailer section size", "request trailer size",
        "response incomplete", "response header section size", "response header size", "response body size",
        "response trailer section size", "response trailer size", "response transfer coding",
        "response content coding", "response timeout", "upgrade failed", "protocol error", "loop detected",
        "configuration error", "internal error",
    };
    _Static_assert(sizeof NAMES / sizeof *NAMES == INTERNAL + 1, "a name for each case of `error-code`");
    switch (error.code) {
    case DENIED:
        return refuse(call, WINDLASS_AUTHORIZATION, 403, "denied; is the origin in this component's `allow-http`?");
    case IP_PROHIBITED: return refuse(call, WINDLASS_AUTHORIZATION, 403, "denied: the host's address is not allowed");
    case URI_INVALID: return malformed(call, "the URL is malformed");
    case REQUEST_SIZE:
    case RESPONSE_SIZE: return broken(call, 413, "the body is larger than the host allows");
    }
    bool has_message = error.code == INTERNAL && error.message.second_case;
    return broken(call, 500, has_message ? adopt(call, error.message.text) : NAMES[error.code]);
}

/* The request */

static const char *full_url(windlass_call *call, windlass_request request) {
    const char *url = request.url ? request.url + strspn(request.url, " \t\r\n") : "";
    size_t length = strcspn(url, "#");
    while (length && is_one_of(url[length - 1], " \t\r\n")) length--;

    windlass_call buffer = {0};
    windlass_write_escaped(&buffer, (windlass_text){url, length}, UNRESERVED ":/?[]@!$&'()*+,;=%");
    windlass_write_pairs(&buffer, request.query, memchr(url, '?', length) ? "&" : "?");
    return take_output(call, &buffer).start;
}

static const char *method_of(windlass_call *call, windlass_request request) {
    bool has_body = request.json || request.body.start || request.form || request.files;
    char *method = copy(call, utf8_of(call, request.method ? request.method : has_body ? "POST" : "GET"));
    for (char *letter = method; *letter; letter++) *letter = (char)toupper((unsigned char)*letter);
    return method;
}

static bool set_headers(windlass_call *call, wit_handle fields, const windlass_pair *headers) {
    static const char *const REASONS[] = {"invalid syntax", "forbidden", "immutable"};
    for (; headers && headers->name; headers++) {
        if (!headers->value) continue;
        windlass_text name = utf8_of(call, headers->name);
        windlass_text value = text_of(headers->value);
        wit_field_set result;
        wit_set_field(fields, name.start, name.length, &value, 1, &result);
        if (!result.failed) continue;
        return malformed(call, windlass_format(call, "header `%s` cannot be sent: %s", headers->name,
                                               REASONS[result.reason]));
    }
    return true;
}

static bool set_all_headers(windlass_call *call, wit_handle fields, windlass_request request, windlass_body body) {
    const char *method = request.method;
    bool sized = body.bytes.length || !strcmp(method, "POST") || !strcmp(method, "PUT") || !strcmp(method, "PATCH");
    const char *length = sized ? windlass_format(call, "%zu", body.bytes.length) : NULL;
    const char *key = request.idempotent ? windlass_current(call).idempotency_key : NULL;
    return set_headers(call, fields, WINDLASS_PAIRS({"idempotency-key", key})) &&
           set_headers(call, fields, request.headers) &&
           set_headers(call, fields, WINDLASS_PAIRS({"content-type", body.content_type}, {"content-length", length}));
}

static bool set_target(windlass_call *call, wit_handle outgoing, const char *method, const char *url) {
    /* In the order of the cases of `method`, whose last is `other`. */
    static const char *const METHODS[] = {"GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE",
                                          "PATCH", NULL};
    int known = 0;
    while (METHODS[known] && strcmp(METHODS[known], method)) known++;
    if (wit_set_method(outgoing, known, method, strlen(method))) return malformed(call, "the method is malformed");

    bool secure = !strncasecmp(url, "https://", strlen("https://"));
    if (!secure && strncasecmp(url, "http://", strlen("http://"))) {
        return malformed(call, "the URL must start with http:// or https://");
    }
    const char *authority = strchr(url, '/') + 2, *rest = authority + strcspn(authority, "/?");
    const char *path = *rest == '/' ? rest : windlass_format(call, "/%s", rest);
    if (wit_set_scheme(outgoing, true, secure, NULL, 0) ||
        wit_set_authority(outgoing, true, authority, (size_t)(rest - authority))) {
        return malformed(call, "the URL's host is malformed");
    }
    return !wit_set_path(outgoing, true, path, strlen(path)) || malformed(call, "the URL's path is malformed");
}

/* A refusal or an early answer cuts the upload short, and then the response says why. */
static void upload(wit_handle body, windlass_text bytes) {
    wit_handle stream = take(wit_output_stream, body);
    wit_streamed written = {.failed = false};
    for (size_t at = 0; at < bytes.length && !written.failed; at += WRITE_BYTES) {
        size_t left = bytes.length - at;
        wit_write(stream, bytes.start + at, left < WRITE_BYTES ? left : WRITE_BYTES, &written);
    }
    if (written.failed && !written.error.closed) wit_drop_error(written.error.error);
    wit_drop_output_stream(stream);
    if (written.failed) wit_drop_request_body(body);
    else wit_finish_body(body, false, 0, &(wit_sent){.failed = false});
}

/* The response */

static wit_sent await_response(wit_handle future) {
    wit_handle pollable = wit_subscribe(future);
    wit_block(pollable);
    wit_drop_pollable(pollable);
    wit_awaited awaited;
    wit_get_response(future, &awaited);
    if (!awaited.ready || awaited.once.taken_before) abort();
    wit_drop_future(future);
    return awaited.once.sent;
}

static const windlass_pair *read_headers(windlass_call *call, wit_handle incoming) {
    wit_handle fields = wit_response_headers(incoming);
    wit_fields entries;
    wit_entries(fields, &entries);
    wit_drop_fields(fields);

    windlass_pair *headers = windlass_allocate(call, (entries.count + 1) * sizeof *headers);
    for (size_t index = 0; index < entries.count; index++) {
        wit_field field = entries.items[index];
        headers[index] = (windlass_pair){adopt(call, field.name), windlass_mend_utf8(call, field.value)};
        free((void *)field.value.start);
    }
    headers[entries.count] = (windlass_pair){NULL, NULL};
    free(entries.items);
    return headers;
}

static bool read_body(windlass_sink sink, wit_handle incoming, windlass_text *bytes) {
    windlass_call *call = sink.call;
    wit_handle body = take(wit_response_body, incoming);
    wit_handle stream = take(wit_input_stream, body);
    wit_streamed read;
    for (bool wants_more = true; wants_more;) {
        wit_read(stream, READ_BYTES, &read);
        if (read.failed) break;
        wants_more = windlass_sink_chunk(&sink, read.bytes);
        free((void *)read.bytes.start);
    }
    wit_drop_input_stream(stream);
    wit_drop_response_body(body);
    *bytes = windlass_sink_end(&sink, read.failed && read.error.closed);
    if (!read.failed || read.error.closed) return !call->failed;

    wit_optional_error_code cause;
    wit_error_code_of(read.error.error, &cause);
    wit_drop_error(read.error.error);
    return cause.some ? fail_with(call, cause.error) : broken(call, 500, "response incomplete");
}

/* Sends the request. If it returns true, `future` gives the response. */
static bool start(windlass_call *call, windlass_request request, wit_handle *future) {
    windlass_body content;
    if (!windlass_encode_body(call, request, &content)) return false;
    wit_handle fields = wit_new_fields();
    if (!set_all_headers(call, fields, request, content)) {
        wit_drop_fields(fields);
        return false;
    }
    wit_handle outgoing = wit_new_request(fields);
    if (!set_target(call, outgoing, request.method, request.url)) {
        wit_drop_request(outgoing);
        return false;
    }
    wit_handle body = take(wit_request_body, outgoing);
    wit_sent started;
    wit_send(outgoing, false, 0, &started);
    if (started.failed) {
        wit_drop_request_body(body);
        return fail_with(call, started.error);
    }
    upload(body, content.bytes);
    *future = started.handle;
    return true;
}

static bool is_safe(const char *method) {
    return !strcmp(method, "GET") || !strcmp(method, "HEAD") || !strcmp(method, "OPTIONS") || !strcmp(method, "TRACE");
}

static bool exchange(windlass_call *call, windlass_request request, windlass_response *response) {
    windlass_mark before_body = windlass_mark_memory(call);
    wit_handle future = 0;
    bool is_started = start(call, request, &future);
    windlass_rewind(call, before_body);
    if (!is_started) return false;

    wit_sent answered = await_response(future);
    if (answered.failed) return fail_with(call, answered.error);
    response->status = (uint16_t)wit_status(answered.handle);
    response->has_had_effect = response->status / 100 == 2 && !is_safe(request.method);
    response->headers = read_headers(call, answered.handle);
    windlass_sink sink = {.call = call};
    if (response->status / 100 == 2) sink.request = request;
    bool whole = read_body(sink, answered.handle, &response->body);
    wit_drop_response(answered.handle);
    return whole;
}

/* The query and a password stay out of messages. */
static const char *label_of(windlass_call *call, windlass_request request) {
    const char *slashes = strstr(request.url, "//");
    const char *authority = slashes ? slashes + 2 : request.url, *host = authority + strcspn(authority, "/?");
    while (host > authority && host[-1] != '@') host--;
    int scheme_length = (int)(authority - request.url);
    return windlass_format(call, "%s %.*s%.*s", request.method, scheme_length, request.url, (int)strcspn(host, "?"), host);
}

const windlass_response *windlass_http_send(windlass_call *call, windlass_request request) {
    if (call->failed) return NULL;
    request.method = method_of(call, request);
    request.url = full_url(call, request);

    windlass_response *response = windlass_allocate(call, sizeof *response);
    response->request = label_of(call, request);
    if (!exchange(call, request, response)) {
        call->failure.detail = windlass_format(call, "%s: %s", response->request, call->failure.detail);
        return NULL;
    }
    return request.any_status || windlass_http_check(call, response) ? response : NULL;
}

#endif
