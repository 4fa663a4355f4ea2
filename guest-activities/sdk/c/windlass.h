/* Write activities for windlass in C.
 *
 *     static void greet(windlass_call *call) {
 *         const char *name = windlass_json_string(call, windlass_json_field(call->input, "name"));
 *         ...
 *     }
 *
 *     WINDLASS_EXPORT({.name = "greet", .run = greet});
 *
 * Everything that the SDK returns is freed when the call ends, or sooner by `windlass_rewind`. In text that goes to
 * the host, each byte that is not UTF-8 becomes U+FFFD.
 */
#ifndef WINDLASS_H
#define WINDLASS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* UTF-8 that need not end in a NUL. `start` is NULL for a value that is absent. */
typedef struct {
    const char *start;
    size_t length;
} windlass_text;

/* Standard problem types. */
#define WINDLASS_VALIDATION "https://open-workflow-specification.org/spec/1.0.0/errors/validation"
#define WINDLASS_CONFIGURATION "https://open-workflow-specification.org/spec/1.0.0/errors/configuration"
#define WINDLASS_AUTHORIZATION "https://open-workflow-specification.org/spec/1.0.0/errors/authorization"
#define WINDLASS_COMMUNICATION "https://open-workflow-specification.org/spec/1.0.0/errors/communication"

/* Why a call did not complete. Fields left out mean a transient runtime error, status 500. */
typedef struct {
    const char *type;
    const char *detail;
    uint16_t status;
    bool permanent;
    uint64_t retry_after_ms;
} windlass_failure;

/* One call. `input` is JSON, and `failed` and `failure` may be read. The other fields are the SDK's. */
typedef struct {
    windlass_text input;
    char *output;
    size_t output_length;
    size_t output_capacity;
    bool failed;
    windlass_failure failure;
    struct windlass_block *blocks;
} windlass_call;

/* A function that workflows can call. The schemas are JSON Schema text, which the host checks. */
typedef struct {
    const char *name;
    void (*run)(windlass_call *call);
    const char *description;
    const char *input_schema;
    const char *output_schema;
    bool persist_on_close;
} windlass_function;

/* Lists the component's functions. Use it once. */
#define WINDLASS_EXPORT(...)                                      \
    const windlass_function windlass_functions[] = {__VA_ARGS__}; \
    const size_t windlass_function_count = sizeof windlass_functions / sizeof *windlass_functions

typedef enum {
    WINDLASS_WANTS_ORIGIN,
    WINDLASS_WANTS_SECRET,
    WINDLASS_WANTS_DATABASE,
    WINDLASS_WANTS_SETTING,
    WINDLASS_WANTS_HOST_FUNCTION,
} windlass_want_kind;

/* A grant that the component asks for, for a consent screen. Asking grants nothing. The reason may be NULL. */
typedef struct {
    windlass_want_kind kind;
    const char *name;
    const char *reason;
} windlass_want;

/* Lists the component's wants. Use it once, or not at all. */
#define WINDLASS_WANTS(...)                                      \
    void windlass_declare_wants(void) {                          \
        static const windlass_want wants[] = {__VA_ARGS__};      \
        windlass_declare(wants, sizeof wants / sizeof *wants);   \
    }                                                            \
    void windlass_declare_wants(void)
void windlass_declare(const windlass_want *wants, size_t count);

/* Output. A function writes one JSON value, piece by piece. If it writes nothing, the output is null. */

/* Appends JSON text as it is. */
void windlass_write(windlass_call *call, windlass_text json);
/* Appends JSON text made by printf. Pass outside text to `windlass_write_string` instead. */
void windlass_writef(windlass_call *call, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Appends UTF-8 as a JSON string, with its quotes and escapes. */
void windlass_write_string(windlass_call *call, const char *text);
/* Fails the call, whatever was written. The strings are copied. */
void windlass_fail(windlass_call *call, windlass_failure failure);
/* Fails the call for good with a validation error: "input field `FIELD`: expected EXPECTED". */
void windlass_reject(windlass_call *call, const char *field, const char *expected);
/* Takes the call's failure back, so that the call can go on and complete. */
void windlass_recover(windlass_call *call);

/* Input. These read well-formed JSON, such as the host's, in place. An absent value may be passed on. */

/* The value of an object's field; absent if there is none. */
windlass_text windlass_json_field(windlass_text object, const char *name);
/* The array's item after `previous`, or its first if `previous` is absent; absent at the end. */
windlass_text windlass_json_next(windlass_text array, windlass_text previous);
/* A string's text; NULL if the value is not a string, or holds a NUL. Half a surrogate pair becomes U+FFFD. */
const char *windlass_json_string(windlass_call *call, windlass_text value);
/* Each returns false if the value is not of that type or does not fit. */
bool windlass_json_int64(windlass_text value, int64_t *result);
bool windlass_json_uint64(windlass_text value, uint64_t *result);
bool windlass_json_double(windlass_text value, double *result);
bool windlass_json_bool(windlass_text value, bool *result);

/* Memory that lasts until the call ends. Running out of it traps. */

void *windlass_allocate(windlass_call *call, size_t bytes);
char *windlass_format(windlass_call *call, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* UTF-8 as a JSON string, with its quotes and escapes, for use in `windlass_format`. */
const char *windlass_json_quote(windlass_call *call, const char *text);
/* A loop over many requests or statements frees each round's memory, since C cannot tell when it is unused:
 *
 *     windlass_mark mark = windlass_mark_memory(call);
 *     ...
 *     windlass_rewind(call, mark);
 */
typedef struct { struct windlass_block *newest; } windlass_mark;
windlass_mark windlass_mark_memory(windlass_call *call);
/* Frees all that the SDK has returned since the mark, and ends later marks. The output and a failure stay. */
void windlass_rewind(windlass_call *call, windlass_mark mark);
/* Frees the call's memory. The SDK does this; a native test does it itself. */
void windlass_release(windlass_call *call);

/* The host. A component imports only what it calls. */

typedef struct {
    const char *tenant;
    const char *workflow;
    const char *instance;
    const char *task;
    uint32_t attempt;
    const char *idempotency_key;
} windlass_context;

typedef enum { WINDLASS_DEBUG, WINDLASS_INFO, WINDLASS_WARN, WINDLASS_ERROR } windlass_level;

/* Which call this is. */
windlass_context windlass_current(windlass_call *call);
/* Writes a line to the instance's history. */
void windlass_log(windlass_level level, const char *message);
/* A granted setting, or NULL. */
const char *windlass_config(windlass_call *call, const char *key);
/* A granted secret that is marked `reveal`. For any other, it fails the call and returns NULL. */
const char *windlass_secret(windlass_call *call, const char *name);

/* Calls a granted function of the application with JSON text, or NULL for null. Returns its result. If it fails, so
 * does the call, and the result is absent. Once the call has failed, nothing is called. */
windlass_text windlass_host_call(windlass_call *call, const char *name, const char *json);
/* Adds a value in JSON text, such as a model's token, to the instance's stream. */
void windlass_progress(const char *json);

#ifndef __wasm__
/* In a native test, these two take the host's place. `call` returns JSON text, or uses `windlass_fail`. */
typedef struct {
    const char *(*call)(windlass_call *call, const char *name, windlass_text input);
    void (*progress)(windlass_text value);
} windlass_test_host;
extern windlass_test_host windlass_test;
#endif

/* SQL on the granted databases. A call is one transaction, which commits unless the call fails.
 *
 *     const windlass_rows *rows = windlass_sql_query(call, "shop", "SELECT units FROM stock WHERE sku = $1",
 *                                                    WINDLASS_BIND(windlass_sql_text(sku)));
 *     if (!rows) return;
 *
 * An error fails the call. Once the call has failed, statements are not run and the first failure stays.
 */

typedef enum {
    WINDLASS_NULL,
    WINDLASS_BOOLEAN,
    WINDLASS_INTEGER,
    WINDLASS_REAL,
    WINDLASS_TEXT,
    WINDLASS_BLOB,
    WINDLASS_DECIMAL,
    WINDLASS_JSON,
} windlass_type;

/* A parameter or a cell. A cell's `text` ends in a NUL, and a null cell reads as 0, false and absent. */
typedef struct {
    uint8_t type; /* A `windlass_type`. */
    union {
        bool boolean;
        int64_t integer;
        double real;
        windlass_text text; /* Also a blob's bytes, a decimal's digits and JSON. */
    };
} windlass_value;

/* Each that takes a pointer makes SQL's NULL of a NULL or absent one. */
windlass_value windlass_sql_null(void);
windlass_value windlass_sql_boolean(bool boolean);
windlass_value windlass_sql_integer(int64_t integer);
windlass_value windlass_sql_real(double real);
windlass_value windlass_sql_text(const char *text);
windlass_value windlass_sql_blob(const void *bytes, size_t length);
windlass_value windlass_sql_decimal(const char *digits);
windlass_value windlass_sql_json(windlass_text json);

/* The values of `$1`, `$2` and so on. */
typedef struct {
    const windlass_value *values;
    size_t count;
} windlass_parameters;

#define WINDLASS_BIND(...) \
    ((windlass_parameters){(windlass_value[]){__VA_ARGS__}, \
                           sizeof((windlass_value[]){__VA_ARGS__}) / sizeof(windlass_value)})
#define WINDLASS_NO_PARAMETERS ((windlass_parameters){NULL, 0})

/* `cells[row][column]`, for `count` rows. */
typedef struct {
    size_t count;
    size_t column_count;
    const char *const *columns;
    const windlass_value *const *cells;
} windlass_rows;

/* Runs a statement, which may write. Returns its rows, or NULL. */
const windlass_rows *windlass_sql_query(windlass_call *call, const char *database, const char *statement,
                                        windlass_parameters parameters);
/* Runs a statement. Returns the number of rows that it changed, or -1. */
int64_t windlass_sql_execute(windlass_call *call, const char *database, const char *statement,
                             windlass_parameters parameters);
/* Runs a statement `runs` times, each with the next `values_per_run` values. Returns the rows changed in all, or -1. */
int64_t windlass_sql_batch(windlass_call *call, const char *database, const char *statement,
                           const windlass_value *values, size_t values_per_run, size_t runs);

/* Savepoints nest. These three work in a failed call too, and return false if they did not succeed. */
bool windlass_sql_savepoint(windlass_call *call, const char *database);
/* Closes the innermost savepoint and keeps what was done since. */
bool windlass_sql_release_savepoint(windlass_call *call, const char *database);
/* Closes the innermost savepoint and undoes what was done since. */
bool windlass_sql_rollback_savepoint(windlass_call *call, const char *database);

/* Appends a value as JSON. A blob is {"base64": …}; a decimal, or a real that is not finite, is a string. */
void windlass_write_value(windlass_call *call, windlass_value value);
/* Appends an array with an object for each row. It fails the call if two columns have one name. */
void windlass_write_rows(windlass_call *call, const windlass_rows *rows);

/* HTTP to the granted origins.
 *
 *     const windlass_response *response = windlass_http_send(call, (windlass_request){
 *         .url = "https://prices.example/quote", .query = WINDLASS_PAIRS({"sku", sku})});
 *     if (!response) return;
 *
 * An error fails the call. Once the call has failed, requests are not sent and the first failure stays.
 */

typedef struct {
    const char *name;
    const char *value;
} windlass_pair;

/* A list of pairs ends at one without a name. In a request, a pair without a value is left out. */
#define WINDLASS_PAIRS(...) ((const windlass_pair[]){__VA_ARGS__, {NULL, NULL}})

/* A file in a multipart body. A list of them ends at one without a field. */
typedef struct {
    const char *field;
    const char *name;         /* By default, the field's. */
    const char *content_type; /* By default, application/octet-stream. */
    windlass_text content;    /* Any bytes. */
} windlass_file;

#define WINDLASS_FILES(...) ((const windlass_file[]){__VA_ARGS__, {.field = NULL}})

/* Only `url` is required. */
typedef struct {
    const char *method;           /* By default GET, or POST if there is a body. */
    const char *url;              /* Spaces and non-ASCII text are percent-encoded. */
    const windlass_pair *query;   /* Escaped, and added to the URL. */
    const windlass_pair *headers; /* Each takes the place of any other of its name. */
    const char *json;             /* A body of JSON text, sent with its content type. */
    windlass_text body;           /* A body of any bytes, if there is no `json`. */
    bool idempotent;              /* Send the call's key as `Idempotency-Key`. */
    bool any_status;              /* Return a response that is not 2xx instead of failing the call. */
    const windlass_pair *form;    /* A body of form fields, in place of `json` or `body`. */
    const windlass_file *files;   /* With these, the form is sent as multipart. */

    /* One of these gets the body of a 2xx response as it arrives, and the response's `body` is then empty. What it is
     * given lasts until it returns. It returns false to give up the rest. A line is UTF-8, without its LF or CR LF. */
    bool (*on_chunk)(windlass_call *call, windlass_text chunk, void *context);
    bool (*on_line)(windlass_call *call, const char *line, void *context);
    void *context;
} windlass_request;

typedef struct {
    uint16_t status;
    const windlass_pair *headers; /* With their names in lower case. */
    windlass_text body;           /* Any bytes, followed by a NUL. */
    const char *request;          /* The method and the URL without its query, for messages. */
    bool has_had_effect;          /* The status is 2xx, and the method is not GET, HEAD, OPTIONS or TRACE. */
} windlass_response;

/* Sends a request and reads the response, of which it holds up to 16 MiB. Returns it, or NULL. */
const windlass_response *windlass_http_send(windlass_call *call, windlass_request request);
/* True for 2xx. Any other status fails the call with a communication error that honours `Retry-After`. */
bool windlass_http_check(windlass_call *call, const windlass_response *response);
/* The first header of this name, or NULL. */
const char *windlass_http_header(const windlass_response *response, const char *name);
/* The body as UTF-8, from its declared charset, with U+FFFD for a NUL and for each byte that does not fit. */
const char *windlass_http_text(windlass_call *call, const windlass_response *response);
/* The body as well-formed JSON. If it is not, this is absent and fails the call, for good if the request has had its
 * effect. A NULL response is absent too. */
windlass_text windlass_http_json(windlass_call *call, const windlass_response *response);
/* Percent-encodes text for use as one segment of a URL's path. It fails the call for NULL, "", "." and "..". */
const char *windlass_url_escape(windlass_call *call, const char *text);

#endif
