/* cordon cp. The files cross as a tar stream, to or from tar inside the workspace. */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "common/error.h"

typedef struct archive Archive;
typedef struct archive_entry ArchiveEntry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_free)

static inline bool fail_archive(Archive *archive, const char *path, GError **error) {
    const char *cause = archive_error_string(archive);
    int number = archive_errno(archive);
    bool is_system = number > 0 && number != EILSEQ;
    return fail(error, ERROR_FAILED, "cannot copy %s: %s%s%s", path,
                cause ? cause : "the archive is damaged", is_system ? ": " : "",
                is_system ? strerror(number) : "");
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
