/* cordon cp. The files cross as a tar stream, to or from tar inside the workspace. */
#pragma once

#include "common/error.h"
#include "common/libarchive.h"

static inline bool fail_to_copy(Archive *archive, const char *path, GError **error) {
    return fail_archive(archive, path, error) || context(error, "cannot copy");
}

/* pack.c. Writes `source` as `top`. */
bool pack(const char *source, const char *top, int to, GError **error);
guint64 pack_measure(const char *source);

/* unpack.c. Makes the stream's one file or folder `top`, in the folder `destination`. */
bool unpack(int from, int destination, const char *top, GError **error);

/* progress.c: a bar on a terminal's stderr, for a large copy. */
void progress_begin(guint64 total);
/* The present entry's bytes, to an archive or else to a file. */
bool progress_copy(Archive *from, Archive *to, int file, const char *path, GError **error);
void progress_end(void);
