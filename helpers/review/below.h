/* Files below the project or the layer, reached through no link. */
#pragma once

#include <sys/stat.h>

#include "common/base/cleanup.h"

/* Any write to a file, and any other file in its place, gives another stamp. */
typedef struct {
    guint64 mode; /* 0 where there is nothing */
    guint64 inode, size, changed_at;
} Stamp;

/* Through no link, and into no file system that is mounted in the project. */
int open_below(int root, const char *path, int flags);
/* A mode of 0 if nothing is there, or only through a link. */
struct stat examine(int root, const char *path);
Stamp stamp_of(const struct stat *status);
Stamp stamp_at(int root, const char *path);
bool stamps_equal(Stamp a, Stamp b);
/* Sorted names; none for what is no folder. */
GPtrArray *list_folder(int root, const char *path);
char *path_join(const char *folder, const char *name);
/* Adds copies of their paths to a set. */
void add_folders_above(GHashTable *set, const char *path);
/* The folder that holds the path. */
int open_parent(int root, const char *path, const char **name);
char *read_link(int root, const char *path);
/* For a regular file only. */
int open_file(int root, const char *path);

/* Contents. The holes in a sparse file are neither read nor written. */

/* Anything but a folder, with its times, to a new name. Sets errno on failure. */
bool below_copy(int root, const char *path, int folder, const char *name, mode_t mode);
bool below_equal(int root, const char *path, int other_root, const char *other_path);
/* Whether it is that git object, byte for byte. With no id, whether git would see nothing there. */
bool below_is_blob(int root, const char *path, const char *id);
