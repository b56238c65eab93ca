#include "client/ui/verbs.h"
#include "common/base/error.h"
#include "common/base/host-paths.h"

/* A program of its own, since libarchive takes long to load. */
int verb_cp(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    execv(own_path(LIBEXEC_DIR "/cordon-cp"), argv);
    error_set_errno(&error, "cannot run " LIBEXEC_DIR "/cordon-cp");
    return verb_result(error);
}
