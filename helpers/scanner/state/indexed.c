/* What git's index has for each hidden file. git-hidden.c reads that, in a child. */

#include "helpers/scanner/state/indexed.h"

#include <fcntl.h>

#include "common/base/content.h"
#include "common/base/inside.h"
#include "helpers/scanner/state/program.h"

static bool is_outdated, is_being_read;

void indexed_outdate(void) {
    is_outdated = true;
}

bool indexed_is_outdated(void) {
    return is_outdated;
}

void indexed_set_being_read(bool is_now) {
    is_being_read = is_now;
    is_outdated = is_outdated && !is_now;
}

bool indexed_is_current(void) {
    return !is_outdated && !is_being_read;
}

char *indexed_path(const char *path) {
    return name_for_path(COVER_FILES_DIR "/indexed-", path);
}

Content indexed_read(const char *path) {
    g_autofree char *file = indexed_path(path);
    return content_read(AT_FDCWD, file);
}
