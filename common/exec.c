#include "common/exec.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/error.h"

bool exec_pipe_open(int role, int *near, int *far, GError **error) {
    auto_fd_pair ends[2] = {-1, -1};
    bool caller_writes = role == EXEC_STDIN || role == EXEC_CONTROL;
    /* Opening /dev/stderr checks the pipe's mode, and its maker may not be the owner. Only
     * processes that hold an end can name it. */
    if (pipe2(ends, O_CLOEXEC) < 0 || fchmod(ends[0], 0666) < 0 ||
        fcntl(ends[caller_writes], F_SETFL, O_NONBLOCK) < 0)
        return fail_errno(error, "cannot make a pipe");
    *near = g_steal_fd(&ends[caller_writes]);
    *far = g_steal_fd(&ends[!caller_writes]);
    return true;
}

void exec_report_read(int status, ExecReport *report) {
    char text[PIPE_BUF + 1];
    ssize_t size = TEMP_FAILURE_RETRY(read(status, text, PIPE_BUF));
    text[MAX(size, 0)] = '\0';
    g_autoptr(GStrvBuilder) notes = g_strv_builder_new();
    *report = (ExecReport){.exit_code = EXIT_CORDON_FAILED};
    if (size <= 0)
        g_strv_builder_add(notes, "the workspace ended before the command did; see cordon status");
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, "exit-code="))
            report->exit_code = (int)g_ascii_strtoll(*line + strlen("exit-code="), NULL, 10);
        else if (g_str_has_prefix(*line, "note="))
            g_strv_builder_add(notes, *line + strlen("note="));
        else if (g_str_equal(*line, "timed-out=true"))
            report->timed_out = true;
    }
    report->notes = g_strv_builder_end(notes);
}

void exec_report_clear(ExecReport *report) {
    g_clear_pointer(&report->notes, g_strfreev);
}
