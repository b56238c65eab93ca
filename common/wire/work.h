/* A worker's side of its job. Its stdin has the request, and its stdout is a channel: see
 * worker-messages.h. */
#pragma once

#include "common/base/cleanup.h"

/* Ends the program if there is none. */
GVariant *work_request(void);

/* For whoever follows the job. It adds a newline, and escapes what it formats. */
void work_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* For output that may be large, or not text: the file at `path`, or if that is empty one whose
 * content becomes the job's output at the end. */
int work_open_output(const char *path, GError **error);
void work_end_output(const char *path, int file);

/* It may be called as often as is handy. False once the job has been cancelled. */
bool work_progress(double fraction, const char *step, GError **error);

/* `result` is a builder of a{sv}, or NULL. Gives the exit status. */
int work_finish(GVariantBuilder *result, const GError *error);

/* What a worker made must be on the disk before the daemon puts it in place. */
bool work_sync(const char *folder, GError **error);
