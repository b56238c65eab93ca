/* Packs and unpacks tar files. */
#pragma once

#include "common/base/libarchive.h"

Archive *tar_open(const char *path, GError **error);
/* False at the end, with no error. */
bool tar_next(Archive *archive, ArchiveEntry **entry, GError **error);
/* With no filter it is not compressed. */
Archive *tar_create(int fd, int (*filter)(Archive *), GError **error);
/* Adds a tree, by its path from the current folder. `total` is for the progress, or 0. */
bool tar_add_tree(Archive *archive, const char *path, guint64 total, GError **error);
/* It may change an entry, or have it left out by giving false with no error. */
typedef bool (*EntryFilter)(ArchiveEntry *entry, void *data, GError **error);
/* Into the current folder. `size` is the archive file's. */
bool tar_extract(Archive *archive, guint64 size, int flags, EntryFilter filter, void *data,
                 GError **error);
guint64 size_of_file(const char *path);
guint64 size_of_tree(const char *path);
