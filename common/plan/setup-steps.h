/* What makes a new workspace ready, on any back end: the homes' skeleton, each copy, each
 * initializer, on-create, setup and on-start. Every step is a command inside, as the owner. */
#pragma once

#include "common/base/process.h"
#include "common/plan/plan.h"

typedef struct {
    char *what;
    GStrv argv;
    const char *cwd;
    bool lingers;   /* what it starts may outlive it */
    double timeout; /* 0 for none */
    const char *timeout_setting;
    const char *copy_source; /* which the command expects as descriptor 3; or NULL */
    bool copy_is_mounted;    /* a folder is then read inside, where its secrets are hidden */
} SetupStep;

guint setup_count_steps(const Plan *plan);
/* G_MAXUINT if that step is no initializer. */
guint setup_initializer_at(const Plan *plan, guint step);
/* `was_done` says that the same initializer has succeeded before. */
SetupStep setup_step(const Plan *plan, guint index, bool was_done);
void setup_step_clear(SetupStep *step);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SetupStep, setup_step_clear)
bool setup_check_report(const SetupStep *step, const ExecReport *report, GError **error);

/* For each later start. `output` is the end of its output. */
enum { ON_START_CHARACTERS = 1024 };
SetupStep on_start_step(const Plan *plan);
bool on_start_check_report(const ExecReport *report, const char *output, GError **error);

char *initializer_digest(const char *install, const char *check);

/* Where the client that follows this job lends its ssh-agent, in a workspace that signs. */
char *setup_signer_socket(const char *job);
/* A hint if the output is that of a git which could not sign, in a workspace that `signs`; or
 * NULL. */
const char *explain_unsigned(bool signs, const char *output);
