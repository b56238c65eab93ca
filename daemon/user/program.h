/* Starts other programs, each in a session of its own and with no signal blocked. */
#pragma once

#include "common/base/host-paths.h"
#include "daemon/engine/core/host.h"

#define USER_KEEPER_PROGRAM own_path(LIBEXEC_DIR "/cordon-user-keeper")

typedef struct {
    const char *const *argv;
    char **environment;
    int output, errors;
    int extra; /* its descriptor 3, or -1 */
} Program;

/* Gives its pid, or -1. The caller reaps it. */
pid_t program_start(Program program, GError **error);

/* Runs it to its end. The result is its output, as an ay; an error has what it wrote to stderr. */
void program_run(const char *const *argv, char **environment, ResultFunc done, void *data);
bool programs_are_running(void);

/* Adds the end of what a program wrote to that file. */
void program_explain(int errors, const char *what, GError **error);
