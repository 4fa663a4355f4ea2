/* Where the chunks of a response's body go: into memory, or to the request's `on_chunk` or `on_line`. */
#include "internal.h"

#define WHOLE_BYTES (16 * 1024 * 1024)

static bool hold(windlass_sink *sink, windlass_text bytes, const char *excess) {
    windlass_write(&sink->held, bytes);
    if (sink->held.output_length <= WHOLE_BYTES) return true;
    windlass_fail(sink->call, communication_failure(413, excess));
    return false;
}

static bool give_line(windlass_sink *sink) {
    windlass_call scratch = {0};
    windlass_text bytes = {sink->held.output ? sink->held.output : "", sink->held.output_length};
    if (bytes.length && bytes.start[bytes.length - 1] == '\r') bytes.length--;
    bool wants_more = sink->request.on_line(sink->call, windlass_mend_utf8(&scratch, bytes), sink->request.context);
    windlass_release(&scratch);
    sink->held.output_length = 0;
    return wants_more && !sink->call->failed;
}

static bool split_lines(windlass_sink *sink, windlass_text chunk) {
    const char *end = chunk.start + chunk.length;
    for (const char *at = chunk.start; at < end;) {
        const char *feed = memchr(at, '\n', (size_t)(end - at));
        if (!hold(sink, (windlass_text){at, (size_t)((feed ? feed : end) - at)}, "a line is over 16 MiB")) return false;
        if (!feed) break;
        if (!give_line(sink)) return false;
        at = feed + 1;
    }
    return true;
}

bool windlass_sink_chunk(windlass_sink *sink, windlass_text chunk) {
    if (sink->request.on_line) return split_lines(sink, chunk);
    if (!sink->request.on_chunk) return hold(sink, chunk, "the body is over 16 MiB, so it must be read as a stream");
    if (!chunk.length) return true;
    return sink->request.on_chunk(sink->call, chunk, sink->request.context) && !sink->call->failed;
}

windlass_text windlass_sink_end(windlass_sink *sink, bool is_whole) {
    if (is_whole && sink->request.on_line && sink->held.output_length) give_line(sink);
    if (!is_whole) sink->held.output_length = 0;
    return take_output(sink->call, &sink->held);
}
