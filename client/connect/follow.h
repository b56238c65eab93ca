#pragma once

#include "common/base/cleanup.h"

/* Holds back the signals that end a program, until job_follow() turns them into a Cancel.
 *
 * A job goes on when its caller leaves. If Ctrl-C came after the call that starts one, but before
 * the reply that names it, the job would run with nobody to cancel it. So call this first. */
void job_hold_signals(void);

void job_release_signals(void);

/* Prints a job's output as it comes, and gives its result. */
bool job_follow(sd_bus *bus, const char *path, GError **error);

/* Calls a method that returns a job, and follows that, with its progress on a terminal.
 * `arguments` is a floating tuple. */
bool job_run(sd_bus *bus, const char *path, const char *method, GVariant *arguments,
             GError **error);
