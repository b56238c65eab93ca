/* What the scanner and the keeper say to each other (see channel.h). The keeper does not trust the
 * scanner, which sends:
 *
 *   covers   ScanCovers    Mount these. An empty "answer" says that they are in place.
 *   origin   ScanQuestion  Who wrote this file? The "answer" is a ScanAnswer.
 *   report   ScanReport    What stands now, only to be shown.
 *   settled  -             All that happened before the keeper's request is dealt with.
 *   failed   ScanFailure   The scanner gives up, and the workspace ends.
 *
 * The keeper's request is a ScanRequest in one byte on a pipe, so that it cannot cross an
 * answer. */
#pragma once

#include <sys/stat.h>
#include <time.h>

#include "common/base/dict-type.h"

#define SCAN_COVERS "covers"
#define SCAN_ORIGIN "origin"
#define SCAN_REPORT "report"
#define SCAN_SETTLED "settled"
#define SCAN_FAILED "failed"
#define SCAN_ANSWER "answer"

/* The last two are for a run of the daemon's, and otherwise closed: a socket that has been sent the
 * owner's mailbox (see helpers/scanner/handover.h), and the scanner's own mountinfo. */
enum {
    SCANNER_CHANNEL = 3,
    SCANNER_REQUESTS,
    SCANNER_WATCHES,
    SCANNER_MAILBOX,
    SCANNER_MOUNTS,
    SCANNER_FD_END,
};
enum { COVERS_MAX = 4096, NOTICES_MAX = 64 };

typedef enum {
    SCAN_SETTLES = 1 << 0, /* in every request */
    SCAN_STARTS = 1 << 1,  /* a command is about to */
    SCAN_IS_BUSY = 1 << 2, /* something may run in the workspace until the next request */
    SCAN_TELLS = 1 << 3,   /* the user gets the notices that stand now */
    SCAN_IS_LAST = 1 << 4,
} ScanRequest;

/* The sentence, a key that changes with its cause, whether the user has had it, and whether it is
 * of a held change. */
#define NOTICE_FORMAT "(ssbb)"

typedef enum {
    COVER_HIDE,      /* with a cover file, except where a mount names the path itself */
    COVER_REPLACE,   /* with a cover file */
    COVER_PRIVATE,   /* as COVER_HIDE, with a cover file that can be written */
    COVER_HOLD_FILE, /* with the private copy that the user's store has for the path */
    COVER_HOLD_FOLDER,
    COVER_HOLD_HIDDEN, /* the same, except where a mount names the path itself */
    COVER_LIFT,        /* takes away the covers at the path */
    COVER_PROTECT,
    COVER_PIN,      /* a folder that only must not be renamed */
    COVER_UNCOPIED, /* with the host's own file or folder, read-only, over a private copy */
    COVER_KIND_COUNT,
} CoverKind;

/* The path, the kind, and the cover file's number. */
#define COVER_FORMAT "(ayuu)"

typedef enum {
    ORIGIN_UNKNOWN,
    ORIGIN_HOST,
    ORIGIN_WORKSPACE,
    ORIGIN_MOVED, /* no answer, since the keeper did not find that file at its path */
} Origin;

/* Times are in nanoseconds. */
typedef struct {
    guint64 device, inode, born; /* which file it is */
    guint64 size, modified;      /* which version of it */
} FileIdentity;
#define IDENTITY_FORMAT "(ttttt)"
#define IDENTITY_FIELDS (STATX_BASIC_STATS | STATX_BTIME)

static inline guint64 nanoseconds_of(struct statx_timestamp time) {
    return (guint64)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* By the clock that gives files their times. */
static inline guint64 file_time_now(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return nanoseconds_of((struct statx_timestamp){now.tv_sec, now.tv_nsec});
}

static inline FileIdentity identity_of(const struct statx *status) {
    return (FileIdentity){(guint64)status->stx_dev_major << 32 | status->stx_dev_minor,
                          status->stx_ino,
                          status->stx_mask & STATX_BTIME ? nanoseconds_of(status->stx_btime) : 0,
                          status->stx_size, nanoseconds_of(status->stx_mtime)};
}

static inline bool identity_is_same_file(const FileIdentity *a, const FileIdentity *b) {
    return a->device == b->device && a->inode == b->inode && a->born == b->born;
}

#define SCAN_COVERS_FIELDS(F) F(VALUE, list, "list", "a" COVER_FORMAT)
DICT_TYPE(ScanCovers, scan_covers, SCAN_COVERS_FIELDS)

/* A write that was heard before `since` has been accounted for, and explains no further change.
 * Nothing has run in the workspace after `quiet_since`, a file's time, unless that is 0. */
#define SCAN_QUESTION_FIELDS(F)                                                                    \
    F(VALUE, file, "file", IDENTITY_FORMAT)                                                        \
    F(INT64, examined_at, "examined-at")                                                           \
    F(INT64, since, "since")                                                                       \
    F(BYTES, path, "path")                                                                         \
    F(UINT64, quiet_since, "quiet-since")
DICT_TYPE(ScanQuestion, scan_question, SCAN_QUESTION_FIELDS)

/* An Origin. */
#define SCAN_ANSWER_FIELDS(F) F(UINT32, origin, "origin")
DICT_TYPE(ScanAnswer, scan_answer, SCAN_ANSWER_FIELDS)

#define SCAN_REPORT_FIELDS(F)                                                                      \
    F(VALUE, covers, "covers", "a(sss)")                                                           \
    F(VALUE, notices, "notices", "a" NOTICE_FORMAT) /* if it is missing, the last ones stand */    \
    F(FLAG, more_notices, "more-notices")                                                          \
    F(TEXT, warning, "warning")
DICT_TYPE(ScanReport, scan_report, SCAN_REPORT_FIELDS)

#define SCAN_FAILURE_FIELDS(F) F(TEXT, cause, "cause") F(TEXT, fix, "fix")
DICT_TYPE(ScanFailure, scan_failure, SCAN_FAILURE_FIELDS)
