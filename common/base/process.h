#pragma once

#include <signal.h>
#include <stdbool.h>

#include "common/base/cleanup.h"

/* Runs a program to its end. Gives its output, or NULL if it failed; its errors are not shown.
 * `environment` may be NULL, for this process's own. */
GBytes *process_run(const char *const *argv, const char *const *environment, const void *input,
                    size_t size);

/* The same in two halves, for a program with no input. It is killed after `seconds`. */
typedef struct {
    GPid pid; /* 0 if it did not start, or has been waited for */
    int output;
} Started;

Started process_start(const char *const *argv, unsigned seconds);
GBytes *process_finish(Started *started);

typedef struct {
    const char *const *argv; /* its program is looked for on the PATH */
    const char *input;       /* text; or NULL, to use `input_fd` */
    int input_fd;            /* 0 for no input */
    int output_fd;           /* 0 to have the output returned */
    const char *name;        /* for an error; by default the program's */
} Process;

/* Gives the output, without its last newline. If it fails, the error has what it wrote to
 * stderr. */
char *process_check(Process process, GError **error);

/* The same, for when only success matters. */
bool process_succeeds(Process process, GError **error);

/* The same error, for a program whose stderr was the file `errors`. */
void process_explain_failure(const char *program, int errors, GError **error);

/* How a command in a workspace ended. common/wire/exec.h reads and clears it. */
typedef struct {
    int exit_code;
    bool timed_out;
    bool has_held_change; /* a new one */
    GStrv notes;
} ExecReport;

/* For a subreaper: whatever loses its parent becomes its child, so repeating this reaches all. */
void process_kill_children(void);

#define ARGV(...)                                                                                  \
    (const char *const[]) {                                                                        \
        __VA_ARGS__, NULL                                                                          \
    }

/* Signal masks. */

/* `numbers` ends with 0. */
bool signals_block_list(const int *numbers);
#define signals_block(...) signals_block_list((const int[]){__VA_ARGS__, 0})

/* Blocks them too, and gives a descriptor for them that does not block; or -1. */
int signals_watch_list(const int *numbers);
#define signals_watch(...) signals_watch_list((const int[]){__VA_ARGS__, 0})

void signals_unblock_all(void);
