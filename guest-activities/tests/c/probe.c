/* A component that uses the C SDK, for the system tests. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "windlass.h"

static const char *string_field(windlass_call *call, const char *name) {
    return windlass_json_string(call, windlass_json_field(call->input, name));
}

static bool flag(windlass_call *call, const char *name) {
    bool is_set;
    return windlass_json_bool(windlass_json_field(call->input, name), &is_set) && is_set;
}

static int64_t add_item(windlass_call *call, const char *sku) {
    return windlass_sql_execute(call, "shop", "INSERT INTO stock VALUES ($1, $2)",
                                WINDLASS_BIND(windlass_sql_text(sku), windlass_sql_integer(1)));
}

static void query(windlass_call *call) {
    const char *database = string_field(call, "database"), *statement = string_field(call, "statement");
    const windlass_rows *rows = windlass_sql_query(call, database, statement, WINDLASS_NO_PARAMETERS);
    if (rows) windlass_write_rows(call, rows);
}

static void bind_each_type(windlass_call *call) {
    const windlass_rows *rows = windlass_sql_query(
        call, "shop", "INSERT INTO kinds VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING *",
        WINDLASS_BIND(windlass_sql_null(), windlass_sql_boolean(true), windlass_sql_integer(INT64_MIN),
                      windlass_sql_real(0.1), windlass_sql_text(string_field(call, "text")), windlass_sql_text(""),
                      windlass_sql_blob("\0\xFF", 2), windlass_sql_decimal("12345678901234567890.5"),
                      windlass_sql_json(windlass_json_field(call->input, "json"))));
    if (rows) windlass_write_rows(call, rows);
}

static void restock(windlass_call *call) {
    windlass_value values[] = {windlass_sql_text("rope"), windlass_sql_integer(3),
                               windlass_sql_text("sail"), windlass_sql_null()};
    int64_t added = windlass_sql_batch(call, "shop", "INSERT INTO stock VALUES ($1, $2)", values, 2, 2);
    int64_t changed = windlass_sql_execute(call, "shop", "UPDATE stock SET units = units + $1 WHERE units > 0",
                                           WINDLASS_BIND(windlass_sql_integer(4)));
    const windlass_rows *rows =
        windlass_sql_query(call, "shop", "SELECT sku, units FROM stock ORDER BY sku", WINDLASS_NO_PARAMETERS);
    if (!rows) return;
    windlass_writef(call, "{\"added\": %" PRId64 ", \"changed\": %" PRId64, added, changed);
    for (size_t row = 0; row < rows->count; row++) {
        const windlass_value *cells = rows->cells[row];
        windlass_writef(call, ", %s: %" PRId64, windlass_json_quote(call, cells[0].text.start), cells[1].integer);
    }
    windlass_writef(call, "}");
}

/* Heeds no error, to show that nothing happens after the first. */
static void add_twice_and_announce(windlass_call *call) {
    add_item(call, "oar");
    add_item(call, "oar");
    windlass_sql_execute(call, "shop", "not SQL", WINDLASS_NO_PARAMETERS);
    windlass_http_send(call, (windlass_request){.url = string_field(call, "url")});
}

static void add_within_savepoints(windlass_call *call) {
    windlass_sql_savepoint(call, "shop");
    add_item(call, "kept");
    windlass_sql_release_savepoint(call, "shop");

    windlass_sql_savepoint(call, "shop");
    add_item(call, "undone");
    if (add_item(call, "kept") < 0 && call->failure.status == 409 && windlass_sql_rollback_savepoint(call, "shop")) {
        windlass_recover(call);
    }
    add_item(call, "later");
}

static windlass_request request_of(windlass_call *call) {
    const char *body = string_field(call, "body");
    return (windlass_request){.method = string_field(call, "method"), .url = string_field(call, "url"),
                              .body = {body, body ? strlen(body) : 0}, .any_status = flag(call, "any-status")};
}

static void fetch(windlass_call *call) {
    windlass_request request = request_of(call);
    request.headers = WINDLASS_PAIRS({"x-note", string_field(call, "note")});
    const windlass_response *response = windlass_http_send(call, request);
    if (!response) return;
    windlass_writef(call, "{\"status\": %d, \"body\": %s, \"note\": %s}", response->status,
                    windlass_json_quote(call, windlass_http_text(call, response)),
                    windlass_json_quote(call, windlass_http_header(response, "X-Note")));
}

static void order(windlass_call *call) {
    const char *sku = string_field(call, "sku");
    const windlass_response *response = windlass_http_send(call, (windlass_request){
        .url = string_field(call, "url"),
        .query = WINDLASS_PAIRS({"sku", sku}, {"left-out", NULL}),
        .json = windlass_format(call, "{\"sku\":%s}", windlass_json_quote(call, sku)),
        .idempotent = true,
    });
    windlass_text reply = windlass_http_json(call, response);
    if (!reply.start) return;
    windlass_writef(call, "{\"key\": %s, \"id\": ", windlass_json_quote(call, windlass_current(call).idempotency_key));
    windlass_write(call, windlass_json_field(reply, "id"));
    windlass_writef(call, "}");
}

/* Outputs how many of the requests succeeded. A handle that leaked would reach the host's limit. */
static void repeat(windlass_call *call) {
    int64_t times = 0, successes = 0;
    windlass_json_int64(windlass_json_field(call->input, "times"), &times);
    while (times--) {
        windlass_mark mark = windlass_mark_memory(call);
        const windlass_response *response = windlass_http_send(call, request_of(call));
        successes += response && windlass_http_text(call, response);
        windlass_recover(call);
        windlass_rewind(call, mark);
    }
    windlass_writef(call, "%" PRId64, successes);
}

static void echo(windlass_call *call) {
    windlass_write(call, call->input);
}

static void text(windlass_call *call) {
    const windlass_response *response = windlass_http_send(call, request_of(call));
    if (response) windlass_write_string(call, windlass_http_text(call, response));
}

static void json(windlass_call *call) {
    windlass_write(call, windlass_http_json(call, windlass_http_send(call, request_of(call))));
}

static void write_status(windlass_call *call, windlass_request request) {
    request.url = string_field(call, "url");
    const windlass_response *response = windlass_http_send(call, request);
    if (response) windlass_writef(call, "%d", response->status);
}

static void submit(windlass_call *call) {
    windlass_text fields = windlass_json_field(call->input, "fields");
    write_status(call, (windlass_request){.json = windlass_format(call, "%.*s", (int)fields.length, fields.start),
                                          .headers = WINDLASS_PAIRS({"Content-Type", string_field(call, "type")})});
}

static void post_form(windlass_call *call) {
    const windlass_pair *form = WINDLASS_PAIRS({"metadata[order]", "7"}, {"none", NULL}, {"a", "ü&"});
    write_status(call, (windlass_request){.form = form});
}

static void attach(windlass_call *call) {
    const windlass_file *files = WINDLASS_FILES({"scan", "a\"b.bin", "image/png", {"\0\xFF\r\n", 4}});
    write_status(call, (windlass_request){.form = WINDLASS_PAIRS({"note", "grüß"}), .files = files});
}

/* What half a surrogate pair is to the other languages. */
#define NOT_UTF8 "a\xFF" "b"

static void halves(windlass_call *call) {
    windlass_log(WINDLASS_INFO, NOT_UTF8);
    windlass_config(call, NOT_UTF8);
    const windlass_rows *rows =
        windlass_sql_query(call, "shop", "SELECT $1 -- " NOT_UTF8, WINDLASS_BIND(windlass_sql_text(NOT_UTF8)));
    if (!rows) return;
    windlass_writef(call, "{\"" NOT_UTF8 "\": \"a\\ud83db\", \"stored\": \"%s\"}", rows->cells[0][0].text.start);
}

static void fail_half(windlass_call *call) {
    windlass_fail(call, (windlass_failure){.type = "urn:" NOT_UTF8, .detail = NOT_UTF8});
}

static void draw(windlass_call *call) {
    windlass_writef(call, "{\"fresh\": [%d, %ld, %ld]", rand(), random(), lrand48());
    srand(7);
    srandom(7);
    srand48(7);
    windlass_writef(call, ", \"seeded\": [%d, %ld, %ld]}", rand(), random(), lrand48());
}

static const char *json_text(windlass_call *call, windlass_text json) {
    return json.start ? windlass_format(call, "%.*s", (int)json.length, json.start) : NULL;
}

static void host(windlass_call *call) {
    const char *input = json_text(call, windlass_json_field(call->input, "input"));
    windlass_write(call, windlass_host_call(call, string_field(call, "name"), input));
}

static void progress(windlass_call *call) {
    windlass_text values = windlass_json_field(call->input, "values");
    for (windlass_text value = {0}; (value = windlass_json_next(values, value)).start;) {
        windlass_progress(json_text(call, value));
    }
}

static bool count_bytes(windlass_call *call, windlass_text chunk, void *bytes) {
    (void)call;
    *(uint64_t *)bytes += chunk.length;
    return true;
}

static void download(windlass_call *call) {
    uint64_t bytes = 0;
    windlass_http_send(call, (windlass_request){.url = string_field(call, "url"), .on_chunk = count_bytes,
                                                .context = &bytes});
    windlass_writef(call, "{\"bytes\": %" PRIu64 "}", bytes);
}

static bool publish_line(windlass_call *call, const char *line, void *count) {
    windlass_mark mark = windlass_mark_memory(call);
    windlass_progress(windlass_json_quote(call, line));
    windlass_rewind(call, mark);
    ++*(uint64_t *)count;
    return true;
}

static void relay(windlass_call *call) {
    uint64_t count = 0;
    windlass_http_send(call, (windlass_request){.url = string_field(call, "url"), .on_line = publish_line,
                                                .context = &count});
    windlass_writef(call, "%" PRIu64, count);
}

WINDLASS_WANTS({WINDLASS_WANTS_ORIGIN, "https://probe.example", "to probe"});

WINDLASS_EXPORT({.name = "query", .run = query}, {.name = "bind-each-type", .run = bind_each_type},
                {.name = "restock", .run = restock}, {.name = "add-twice-and-announce", .run = add_twice_and_announce},
                {.name = "add-within-savepoints", .run = add_within_savepoints}, {.name = "fetch", .run = fetch},
                {.name = "order", .run = order}, {.name = "repeat", .run = repeat},
                {.name = "echo", .run = echo}, {.name = "text", .run = text}, {.name = "json", .run = json},
                {.name = "submit", .run = submit}, {.name = "post-form", .run = post_form},
                {.name = "attach", .run = attach}, {.name = "halves", .run = halves},
                {.name = "fail-half", .run = fail_half}, {.name = "draw", .run = draw},
                {.name = "host", .run = host}, {.name = "progress", .run = progress},
                {.name = "download", .run = download}, {.name = "relay", .run = relay});
