#include "daemon/capture.h"

#include <string.h>

#include "common/error.h"
#include "common/text.h"
#include "common/variant.h"

enum { BYTES_PER_CHARACTER = 4, CHUNK_BYTES = 65536, PIPE_CHUNKS_MAX = 16 };

struct Capture {
    int fds[EXEC_FD_COUNT];
    sd_event_source *output_source;
    sd_event_source *status_source;
    GByteArray *tail;
    CaptureSink sink;
};

void capture_free(Capture *capture) {
    if (!capture)
        return;
    source_clear(&capture->output_source);
    source_clear(&capture->status_source);
    fd_clear_all(capture->fds, EXEC_FD_COUNT);
    g_byte_array_unref(capture->tail);
    g_free(capture);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capture, capture_free)

static void keep(Capture *capture, const void *bytes, size_t size) {
    size_t needed = (capture->sink.characters + 1) * BYTES_PER_CHARACTER;
    g_byte_array_append(capture->tail, bytes, size);
    if (capture->tail->len > 2 * needed)
        g_byte_array_remove_range(capture->tail, 0, capture->tail->len - needed);
    if (capture->sink.on_output)
        capture->sink.on_output(capture->sink.data, bytes, size);
}

static ssize_t read_output(Capture *capture) {
    char bytes[CHUNK_BYTES];
    ssize_t size = read(capture->fds[EXEC_STDOUT], bytes, sizeof bytes);
    if (size > 0)
        keep(capture, bytes, size);
    return size;
}

static int on_output(sd_event_source *source, int fd, uint32_t events, void *data) {
    Capture *capture = data;
    if (read_output(capture) == 0)
        source_clear(&capture->output_source);
    return 0;
}

static int on_status(sd_event_source *source, int fd, uint32_t events, void *data) {
    g_autoptr(Capture) capture = data;
    for (int chunk = 0; chunk < PIPE_CHUNKS_MAX && read_output(capture) > 0; chunk++)
        continue;
    g_auto(ExecReport) report = {0};
    exec_report_read(fd, &report);
    for (char **note = report.notes; *note; note++) {
        g_autofree char *line = g_strdup_printf("cordon: %s\n", *note);
        keep(capture, line, strlen(line));
    }
    g_autofree char *output =
        text_tail(capture->tail->data, capture->tail->len, capture->sink.characters);
    capture->sink.on_done(capture->sink.data, &report, output);
    return 0;
}

Capture *capture_start(Workspace *workspace, GVariantBuilder *request, const char *const *argv,
                       CaptureSink sink, GError **error) {
    g_autoptr(Capture) capture = g_new(Capture, 1);
    *capture = (Capture){.fds = {-1, -1, -1, -1, -1}, .tail = g_byte_array_new(), .sink = sink};
    int far[EXEC_FD_COUNT] = {-1, -1, -1, -1, -1};
    bool started = true;
    for (int role = 0; started && role < EXEC_FD_COUNT; role++)
        started =
            role == EXEC_STDERR || exec_pipe_open(role, &capture->fds[role], &far[role], error);
    fd_clear(&capture->fds[EXEC_STDIN]);
    far[EXEC_STDERR] = far[EXEC_STDOUT];
    dict_add(request, "argv", "^aay", argv);
    started = started && workspace_exec(workspace, request, far, error) &&
              succeeded(sd_event_add_io(manager.loop, &capture->output_source,
                                        capture->fds[EXEC_STDOUT], EPOLLIN, on_output, capture),
                        "watch a command", error) &&
              succeeded(sd_event_add_io(manager.loop, &capture->status_source,
                                        capture->fds[EXEC_STATUS], EPOLLIN, on_status, capture),
                        "watch a command", error);
    far[EXEC_STDERR] = -1;
    fd_clear_all(far, EXEC_FD_COUNT);
    return started ? g_steal_pointer(&capture) : NULL;
}
