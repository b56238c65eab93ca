#include "common/wire/exec.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/process.h"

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
            report->exit_code = (int)strtol(*line + strlen("exit-code="), NULL, 10);
        else if (g_str_has_prefix(*line, "note="))
            g_strv_builder_add(notes, *line + strlen("note="));
        else if (g_str_equal(*line, "timed-out=true"))
            report->timed_out = true;
        else if (g_str_equal(*line, EXEC_HELD_LINE))
            report->has_held_change = true;
    }
    report->notes = g_strv_builder_end(notes);
}

void exec_report_clear(ExecReport *report) {
    g_clear_pointer(&report->notes, g_strfreev);
}

void exec_report_write(int status, int exit_code, bool timed_out, const char *notes) {
    g_autofree char *report = g_strdup_printf("exit-code=%d\n%s%s", exit_code,
                                              timed_out ? "timed-out=true\n" : "", notes);
    /* If the caller has gone, there is nobody to tell. */
    G_GNUC_UNUSED ssize_t written = write(status, report, strlen(report));
}

static void add_line(GString *notes, const char *note) {
    enum { NOTES_MAX = 3072 };
    static const char more[] = "note=there is more to say; see cordon status and cordon logs\n";
    if (g_str_has_suffix(notes->str, more))
        return;
    if (notes->len + strlen(note) < NOTES_MAX)
        g_string_append_printf(notes, "note=%s\n", note);
    else
        g_string_append(notes, more);
}

void exec_add_note(GString *notes, const char *note) {
    g_auto(GStrv) lines = g_strsplit(note, "\n", -1);
    for (char **line = lines; *line; line++)
        add_line(notes, *line);
}

GStrv exec_arguments(GVariant *command, bool raw) {
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    if (!raw)
        g_strv_builder_add_many(argv, "/bin/bash", "-lc", "exec -- \"$@\"", "cordon", NULL);
    FOR_EACH_CHILD (argument, command) {
        size_t size = 0;
        const char *bytes = g_variant_get_fixed_array(argument, &size, 1);
        g_autofree char *text = g_strndup(size ? bytes : "", size);
        g_strv_builder_add(argv, text);
    }
    return g_strv_builder_end(argv);
}
