/* Files in folders that somebody else may be changing. */
#pragma once

#include "common/base/cleanup.h"

/* Opens a path that holds no symbolic link. Sets errno on failure. */
int file_open_without_links(int folder, const char *path, int flags);

/* A regular file of at most `most` bytes, reached through no link, with a NUL added; or NULL.
 * `size` may be NULL. */
char *file_read_plain(const char *path, size_t most, size_t *size);

/* Sets errno on failure. It waits for a descriptor that does not block. */
bool file_write_all(int fd, const void *bytes, size_t size);

/* In place. GLib 2.74's way of doing that keeps the tail of a longer file. Sets
 * errno on failure. */
bool file_overwrite(const char *path, const void *bytes, size_t size);

/* A file that only this descriptor reaches, read from its start. Sets errno on failure. */
int file_in_memory(const void *bytes, size_t size);

/* The small text files of /proc and of cgroups. */

/* Without its last newline; NULL if it cannot be read. */
char *kernel_file_read(int folder, const char *name);

/* Sets errno on failure. */
bool kernel_file_write(int folder, const char *name, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The number after `key` in an open file of "key number" lines; 0 if there is none. */
guint64 kernel_file_field(int fd, const char *key);
