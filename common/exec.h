/* The caller's side of a command's five pipes, which Workspace.Exec documents. */
#pragma once

#include "common/cleanup.h"

enum { EXEC_STDIN, EXEC_STDOUT, EXEC_STDERR, EXEC_CONTROL, EXEC_STATUS, EXEC_FD_COUNT };
/* ExecSession's socket follows them. */
enum { EXEC_SESSION = EXEC_FD_COUNT };

/* Makes the pipe for one of the five: `near` stays with the caller, and does not block; `far` goes
 * to the workspace. */
bool exec_pipe_open(int role, int *near, int *far, GError **error);

typedef struct {
    int exit_code;
    bool timed_out;
    GStrv notes;
} ExecReport;

/* For when the status pipe is readable. */
void exec_report_read(int status, ExecReport *report);
void exec_report_clear(ExecReport *report);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ExecReport, exec_report_clear)
