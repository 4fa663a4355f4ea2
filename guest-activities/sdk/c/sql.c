/* SQL: values, their JSON, and the host's `sql` interface. */
#include "internal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Values */

static windlass_value textual(windlass_type type, windlass_text text) {
    return (windlass_value){.type = text.start ? type : WINDLASS_NULL, .text = text};
}

windlass_value windlass_sql_null(void) {
    return textual(WINDLASS_NULL, ABSENT);
}

windlass_value windlass_sql_boolean(bool boolean) {
    return (windlass_value){.type = WINDLASS_BOOLEAN, .boolean = boolean};
}

windlass_value windlass_sql_integer(int64_t integer) {
    return (windlass_value){.type = WINDLASS_INTEGER, .integer = integer};
}

windlass_value windlass_sql_real(double real) {
    return (windlass_value){.type = WINDLASS_REAL, .real = real};
}

windlass_value windlass_sql_text(const char *text) {
    return textual(WINDLASS_TEXT, text_of(text));
}

windlass_value windlass_sql_blob(const void *bytes, size_t length) {
    return textual(WINDLASS_BLOB, bytes ? (windlass_text){bytes, length} : ABSENT);
}

windlass_value windlass_sql_decimal(const char *digits) {
    return textual(WINDLASS_DECIMAL, text_of(digits));
}

windlass_value windlass_sql_json(windlass_text json) {
    return textual(WINDLASS_JSON, json);
}

/* JSON */

static void write_real(windlass_call *call, double real) {
    if (!isfinite(real)) {
        windlass_write_string(call, isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity");
        return;
    }
    /* 17 digits are always exact, but would turn 0.1 into 0.10000000000000001. */
    char digits[32];
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, real);
        if (strtod(digits, NULL) == real) break;
    }
    windlass_write(call, text_of(digits));
}

static void write_blob(windlass_call *call, windlass_text blob) {
    static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    windlass_write(call, text_of("{\"base64\":\""));
    for (size_t at = 0; at < blob.length; at += 3) {
        unsigned char bytes[3] = {0};
        size_t count = blob.length - at < 3 ? blob.length - at : 3;
        memcpy(bytes, blob.start + at, count);
        uint32_t bits = (uint32_t)bytes[0] << 16 | (uint32_t)bytes[1] << 8 | bytes[2];
        char group[] = "====";
        for (size_t digit = 0; digit <= count; digit++) group[digit] = DIGITS[bits >> (18 - 6 * digit) & 63];
        windlass_write(call, text_of(group));
    }
    windlass_write(call, text_of("\"}"));
}

void windlass_write_value(windlass_call *call, windlass_value value) {
    switch ((windlass_type)value.type) {
    case WINDLASS_NULL: windlass_write(call, text_of("null")); break;
    case WINDLASS_BOOLEAN: windlass_write(call, text_of(value.boolean ? "true" : "false")); break;
    case WINDLASS_INTEGER: windlass_writef(call, "%" PRId64, value.integer); break;
    case WINDLASS_REAL: write_real(call, value.real); break;
    case WINDLASS_TEXT:
    case WINDLASS_DECIMAL: windlass_write_quoted(call, value.text); break;
    case WINDLASS_BLOB: write_blob(call, value.text); break;
    case WINDLASS_JSON: windlass_write(call, value.text); break;
    }
}

static const char *repeated_column(const windlass_rows *rows) {
    for (size_t column = 0; column < rows->column_count; column++) {
        for (size_t earlier = 0; earlier < column; earlier++) {
            if (!strcmp(rows->columns[earlier], rows->columns[column])) return rows->columns[column];
        }
    }
    return NULL;
}

void windlass_write_rows(windlass_call *call, const windlass_rows *rows) {
    const char *repeated = repeated_column(rows);
    if (repeated) {
        const char *detail = windlass_format(call, "two columns are named `%s`; rename one with AS", repeated);
        windlass_fail(call, (windlass_failure){.detail = detail, .permanent = true});
        return;
    }
    windlass_write(call, text_of("["));
    for (size_t row = 0; row < rows->count; row++) {
        windlass_write(call, text_of(row ? ",{" : "{"));
        for (size_t column = 0; column < rows->column_count; column++) {
            if (column) windlass_write(call, text_of(","));
            windlass_write_string(call, rows->columns[column]);
            windlass_write(call, text_of(":"));
            windlass_write_value(call, rows->cells[row][column]);
        }
        windlass_write(call, text_of("}"));
    }
    windlass_write(call, text_of("]"));
}

#ifdef __wasm__

/* The host. These structs are the canonical ABI's layout of the types in wit/activity.wit. */

_Static_assert(sizeof(windlass_value) == 16 && offsetof(windlass_value, text) == 8, "values cross as they are");

typedef struct {
    uint8_t kind;
    windlass_text message;
} wit_error;

typedef struct {
    windlass_text *columns;
    size_t column_count;
    windlass_parameters *rows;
    size_t count;
} wit_rows;

typedef struct { bool failed; union { wit_rows rows; wit_error error; }; } wit_queried;
typedef struct { bool failed; union { uint64_t count; wit_error error; }; } wit_changed;
typedef struct { bool failed; wit_error error; } wit_done;

#define STATEMENT const char *database, size_t database_length, const char *statement, size_t statement_length
IMPORT("sql", "query") void wit_query(STATEMENT, const windlass_value *values, size_t count, wit_queried *result);
IMPORT("sql", "execute") void wit_execute(STATEMENT, const windlass_value *values, size_t count, wit_changed *result);
IMPORT("sql", "batch") void wit_batch(STATEMENT, const windlass_parameters *rows, size_t count, wit_changed *result);
IMPORT("sql", "savepoint") void wit_savepoint(const char *database, size_t length, wit_done *result);
IMPORT("sql", "release-savepoint") void wit_release(const char *database, size_t length, wit_done *result);
IMPORT("sql", "rollback-savepoint") void wit_rollback(const char *database, size_t length, wit_done *result);

static void fail_with(windlass_call *call, wit_error error) {
    enum { DENIED, INVALID, CONSTRAINT, TOO_LARGE, UNAVAILABLE };
    static const windlass_failure FAILURES[] = {
        [DENIED] = {.type = WINDLASS_AUTHORIZATION, .status = 403, .permanent = true},
        [INVALID] = {.status = 500, .permanent = true},
        [CONSTRAINT] = {.status = 409, .permanent = true},
        [TOO_LARGE] = {.status = 413, .permanent = true},
        [UNAVAILABLE] = {.type = WINDLASS_COMMUNICATION, .status = 503},
    };
    windlass_failure failure = FAILURES[error.kind];
    failure.detail = adopt(call, error.message);
    if (!call->failed) windlass_fail(call, failure);
}

static const windlass_value *adopt_row(windlass_call *call, windlass_parameters row) {
    windlass_value *cells = windlass_allocate(call, row.count * sizeof *cells);
    for (size_t column = 0; column < row.count; column++) {
        windlass_value cell = row.values[column];
        /* The host leaves the bytes that a case does not use as it found them. */
        if (cell.type == WINDLASS_NULL) cell.integer = 0;
        if (cell.type == WINDLASS_BOOLEAN) cell.integer = cell.boolean;
        if (cell.type >= WINDLASS_TEXT) cell.text.start = adopt(call, cell.text);
        cells[column] = cell;
    }
    free((void *)row.values);
    return cells;
}

static const windlass_rows *adopt_rows(windlass_call *call, wit_rows found) {
    const char **columns = windlass_allocate(call, found.column_count * sizeof *columns);
    const windlass_value **cells = windlass_allocate(call, found.count * sizeof *cells);
    for (size_t column = 0; column < found.column_count; column++) columns[column] = adopt(call, found.columns[column]);
    for (size_t row = 0; row < found.count; row++) cells[row] = adopt_row(call, found.rows[row]);
    free(found.columns);
    free(found.rows);

    windlass_rows *rows = windlass_allocate(call, sizeof *rows);
    *rows = (windlass_rows){found.count, found.column_count, columns, cells};
    return rows;
}

/* A statement's arguments as the host takes them. They last until `scratch` is released. */
typedef struct {
    windlass_call scratch;
    windlass_text database, statement;
    windlass_value *values;
} arguments;

static arguments as_text(const char *database, const char *statement, const windlass_value *values, size_t count) {
    arguments it = {.values = NULL};
    it.database = utf8_of(&it.scratch, database);
    it.statement = utf8_of(&it.scratch, statement);
    it.values = windlass_allocate(&it.scratch, count * sizeof *values);
    for (size_t index = 0; index < count; index++) {
        windlass_value value = values[index];
        bool is_text = value.type == WINDLASS_TEXT || value.type == WINDLASS_DECIMAL;
        if (is_text) value.text = windlass_as_utf8(&it.scratch, value.text);
        if (value.type == WINDLASS_JSON) value.text = windlass_mend_json(&it.scratch, value.text);
        it.values[index] = value;
    }
    return it;
}

#define STATEMENT_OF(it) it.database.start, it.database.length, it.statement.start, it.statement.length

const windlass_rows *windlass_sql_query(windlass_call *call, const char *database, const char *statement,
                                        windlass_parameters parameters) {
    if (call->failed) return NULL;
    wit_queried result;
    arguments given = as_text(database, statement, parameters.values, parameters.count);
    wit_query(STATEMENT_OF(given), given.values, parameters.count, &result);
    windlass_release(&given.scratch);
    if (!result.failed) return adopt_rows(call, result.rows);
    fail_with(call, result.error);
    return NULL;
}

static int64_t rows_changed(windlass_call *call, wit_changed result) {
    if (!result.failed) return (int64_t)result.count;
    fail_with(call, result.error);
    return -1;
}

int64_t windlass_sql_execute(windlass_call *call, const char *database, const char *statement,
                             windlass_parameters parameters) {
    if (call->failed) return -1;
    wit_changed result;
    arguments given = as_text(database, statement, parameters.values, parameters.count);
    wit_execute(STATEMENT_OF(given), given.values, parameters.count, &result);
    windlass_release(&given.scratch);
    return rows_changed(call, result);
}

int64_t windlass_sql_batch(windlass_call *call, const char *database, const char *statement,
                           const windlass_value *values, size_t values_per_run, size_t runs) {
    if (call->failed) return -1;
    if (runs > SIZE_MAX / sizeof(windlass_parameters)) abort();
    arguments given = as_text(database, statement, values, runs * values_per_run);
    windlass_parameters *rows = windlass_allocate(&given.scratch, runs * sizeof *rows);
    for (size_t run = 0; run < runs; run++) {
        rows[run] = (windlass_parameters){given.values + run * values_per_run, values_per_run};
    }
    wit_changed result;
    wit_batch(STATEMENT_OF(given), rows, runs, &result);
    windlass_release(&given.scratch);
    return rows_changed(call, result);
}

static bool succeeds(windlass_call *call, const char *database, void (*step)(const char *, size_t, wit_done *)) {
    wit_done result;
    windlass_text name = utf8_of(call, database);
    step(name.start, name.length, &result);
    if (result.failed) fail_with(call, result.error);
    return !result.failed;
}

bool windlass_sql_savepoint(windlass_call *call, const char *database) {
    return succeeds(call, database, wit_savepoint);
}

bool windlass_sql_release_savepoint(windlass_call *call, const char *database) {
    return succeeds(call, database, wit_release);
}

bool windlass_sql_rollback_savepoint(windlass_call *call, const char *database) {
    return succeeds(call, database, wit_rollback);
}

#endif
