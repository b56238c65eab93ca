/* What Cordon stores for a workspace, and the archive that cordon export makes of it: a tar file,
 * compressed with zstd, of ARCHIVE_SETTINGS, the portable parts, and ARCHIVE_END. */
#pragma once

#include "common/base/dict-type.h"
#include "common/base/host-paths.h"

enum { ARCHIVE_VERSION = 1 };
#define ARCHIVE_SETTINGS "cordon-settings" /* ArchiveSettings, in text form */
#define ARCHIVE_END "cordon-end"

#define ARCHIVE_SETTINGS_FIELDS(F)                                                                 \
    F(UINT32, version, "version")                                                                  \
    F(VALUE, spec, "spec", "a{sv}")
DICT_TYPE(ArchiveSettings, archive_settings, ARCHIVE_SETTINGS_FIELDS)

#define PORTABLE_PARTS "home", "agent-home", "work", REVIEW_PART, SYSTEM_PART
/* Of the review part, an archive holds only these. The rest would vouch for the host's files. */
#define REVIEW_CHANGES "upper"
#define REVIEW_FROZEN "frozen"

/* What the last apply replaced. */
#define UNDO_PART "undo"
/* These describe the files of this machine's project as they are now, and never go back. */
#define PRESENT_PARTS "git", "ledger", UNDO_PART
