/* The small text files of /proc and of cgroups. */
#pragma once

#include "common/base/cleanup.h"

/* Without its last newline; NULL if it cannot be read. */
char *kernel_file_read(int folder, const char *name);

/* Sets errno on failure. */
bool kernel_file_write(int folder, const char *name, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The number after `key` in an open file of "key number" lines; 0 if there is none. */
guint64 kernel_file_field(int fd, const char *key);
