#include <poll.h>

#include "client/backends/instance.h"

bool run_start(Run *run, const Instance *instance, Entrance entrance, int input, size_t characters,
               GError **error) {
    auto_fd output = -1;
    auto_fd control = -1;
    auto_fd status = -1;
    *run = (Run){-1, -1, -1, {.characters = characters}};
    return exec_pipe_open(EXEC_STDOUT, &run->output, &output, error) &&
           exec_pipe_open(EXEC_CONTROL, &run->control, &control, error) &&
           exec_pipe_open(EXEC_STATUS, &run->status, &status, error) &&
           supervisor_start(instance, entrance,
                            (int[]){input, output, characters ? output : -1, control, status, -1},
                            NULL, error);
}

GBytes *run_read(Run *run) {
    char bytes[CHUNK_BYTES];
    ssize_t size = read(run->output, bytes, sizeof bytes);
    if (size == 0)
        fd_clear(&run->output);
    if (size <= 0)
        return NULL;
    tail_add(&run->tail, bytes, size);
    return g_bytes_new(bytes, size);
}

char *run_finish(Run *run, void (*on_output)(const Instance *, GBytes *), const Instance *instance,
                 ExecReport *report) {
    for (int chunks_after = 0; chunks_after < LAST_CHUNKS_MAX;) {
        struct pollfd watched[] = {{run->status, POLLIN, 0}, {run->output, POLLIN, 0}};
        poll(watched, G_N_ELEMENTS(watched), -1);
        g_autoptr(GBytes) bytes = run_read(run);
        if (bytes && on_output)
            on_output(instance, bytes);
        chunks_after += watched[0].revents != 0;
    }
    exec_report_read(run->status, report);
    for (char **note = report->notes; *note; note++) {
        g_autofree char *line = g_strdup_printf("cordon: %s\n", *note);
        tail_add(&run->tail, line, strlen(line));
    }
    char *output = tail_text(&run->tail);
    run_clear(run);
    return output;
}

void run_clear(Run *run) {
    fd_clear_all((int[]){run->output, run->control, run->status}, 3);
    tail_clear(&run->tail);
    *run = NO_RUN;
}
