/* libarchive's objects and errors, for the programs that link it. */
#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>

#include "common/base/error.h"

typedef struct archive Archive;
typedef struct archive_entry ArchiveEntry;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveEntry, archive_entry_free)

static inline bool fail_archive(Archive *archive, const char *what, GError **error) {
    const char *cause = archive_error_string(archive);
    int number = archive_errno(archive);
    bool is_system = number > 0 && number != EILSEQ;
    return fail(error, ERROR_FAILED, "%s: %s%s%s", what, cause ? cause : "the archive is damaged",
                is_system ? ": " : "", is_system ? strerror(number) : "");
}
