#include "daemon/engine/life/capture.h"

#include <string.h>
#include <sys/socket.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "daemon/engine/life/keeper-link.h"

struct Capture {
    int fds[EXEC_FD_COUNT];
    sd_event_source *output_source;
    sd_event_source *status_source;
    Tail tail;
    CaptureSink sink;
};

void capture_free(Capture *capture) {
    if (!capture)
        return;
    source_clear(&capture->output_source);
    source_clear(&capture->status_source);
    fd_clear_all(capture->fds, EXEC_FD_COUNT);
    tail_clear(&capture->tail);
    g_free(capture);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capture, capture_free)

static void keep(Capture *capture, const void *bytes, size_t size) {
    tail_add(&capture->tail, bytes, size);
    if (capture->sink.on_output)
        capture->sink.on_output(capture->sink.data, bytes, size);
}

static ssize_t read_output(Capture *capture) {
    char bytes[CHUNK_BYTES];
    ssize_t size = recv(capture->fds[EXEC_STDOUT], bytes, sizeof bytes, MSG_DONTWAIT);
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
    for (int chunk = 0; chunk < LAST_CHUNKS_MAX && read_output(capture) > 0; chunk++)
        continue;
    g_auto(ExecReport) report = {0};
    exec_report_read(fd, &report);
    for (char **note = report.notes; *note; note++) {
        g_autofree char *line = g_strdup_printf("cordon: %s\n", *note);
        keep(capture, line, strlen(line));
    }
    g_autofree char *output = tail_text(&capture->tail);
    capture->sink.on_done(capture->sink.data, &report, output);
    return 0;
}

static bool open_output(int *near, int *far, GError **error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a socket");
    *near = ends[0];
    *far = ends[1];
    return true;
}

static bool send_request(Capture *capture, Workspace *workspace, const KeeperExec *request,
                         GError **error) {
    int *near = capture->fds;
    auto_fd output = -1;
    auto_fd control = -1;
    auto_fd status = -1;
    if (!open_output(&near[EXEC_STDOUT], &output, error) ||
        !exec_pipe_open(EXEC_CONTROL, &near[EXEC_CONTROL], &control, error) ||
        !exec_pipe_open(EXEC_STATUS, &near[EXEC_STATUS], &status, error))
        return false;
    const int far[] = {output, output, output, control, status, capture->sink.socket};
    return keeper_start_command(workspace, request, far, EXEC_FD_COUNT + (capture->sink.socket > 0),
                                error);
}

static bool watch(Capture *capture, GError **error) {
    int result = sd_event_add_io(manager.loop, &capture->output_source, capture->fds[EXEC_STDOUT],
                                 EPOLLIN, on_output, capture);
    if (result >= 0)
        result = sd_event_add_io(manager.loop, &capture->status_source, capture->fds[EXEC_STATUS],
                                 EPOLLIN, on_status, capture);
    return succeeded(result, "watch a command", error);
}

Capture *capture_start(Workspace *workspace, KeeperExec request, CaptureSink sink, GError **error) {
    g_autoptr(Capture) capture = g_new(Capture, 1);
    *capture =
        (Capture){.fds = {-1, -1, -1, -1, -1}, .tail.characters = sink.characters, .sink = sink};
    request.relayed = true;
    if (!send_request(capture, workspace, &request, error) || !watch(capture, error))
        return NULL;
    return g_steal_pointer(&capture);
}
