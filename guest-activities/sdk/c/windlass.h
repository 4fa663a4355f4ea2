/* Write activities for windlass in C.
 *
 *     static void greet(windlass_call *call) {
 *         const char *name = windlass_json_string(call, windlass_json_field(call->input, "name"));
 *         ...
 *     }
 *
 *     WINDLASS_EXPORT({.name = "greet", .run = greet});
 *
 * Every string that the SDK returns is freed when the call ends.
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

/* One call. `input` is JSON; the other fields are the SDK's. */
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

/* Input. These read well-formed JSON, such as the host's, in place. An absent value may be passed on. */

/* The value of an object's field; absent if there is none. */
windlass_text windlass_json_field(windlass_text object, const char *name);
/* The array's item after `previous`, or its first if `previous` is absent; absent at the end. */
windlass_text windlass_json_next(windlass_text array, windlass_text previous);
/* A string's text; NULL if the value is not a string, or holds a NUL. */
const char *windlass_json_string(windlass_call *call, windlass_text value);
/* Each returns false if the value is not of that type or does not fit. */
bool windlass_json_int64(windlass_text value, int64_t *result);
bool windlass_json_uint64(windlass_text value, uint64_t *result);
bool windlass_json_double(windlass_text value, double *result);
bool windlass_json_bool(windlass_text value, bool *result);

/* Memory that lasts until the call ends. Running out of it traps. */

void *windlass_allocate(windlass_call *call, size_t bytes);
char *windlass_format(windlass_call *call, const char *format, ...) __attribute__((format(printf, 2, 3)));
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

#endif
