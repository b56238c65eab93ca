/* cordon-measure UID: adds up the disk space of each of that user's volumes, as that user. */

#include <ftw.h>
#include <grp.h>

#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/names.h"
#include "common/wire/answer.h"

static guint64 bytes;
static gint64 deadline;

static int add_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    if (type != FTW_NS)
        bytes +=
            (guint64)status->st_blocks * S_BLKSIZE / (type == FTW_F ? MAX(status->st_nlink, 1) : 1);
    return g_get_monotonic_time() > deadline;
}

int main(int argc, char **argv) {
    enum { OPEN_FOLDERS = 64 };
    guint64 owner = 0;
    if (argc != 2 || !g_ascii_string_to_unsigned(argv[1], 10, 1, G_MAXUINT32, &owner, NULL))
        return EXIT_USAGE;
    alarm(HELPER_SECONDS_MAX);
    deadline = g_get_monotonic_time() + HELPER_SECONDS_MAX / 2 * G_TIME_SPAN_SECOND;
    g_autofree char *top = volume_path(owner, "");
    g_autoptr(GDir) volumes = chdir(top) == 0 ? g_dir_open(".", 0, NULL) : NULL;
    /* The real uid stays root's, so that the user can neither stop nor trace this process. */
    if (setgroups(0, NULL) < 0 || setegid(NOBODY) < 0 || seteuid(owner) < 0)
        return EXIT_FAILURE;
    GVariantBuilder sizes = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{st}"));
    for (const char *name = NULL; volumes && (name = g_dir_read_name(volumes));) {
        bytes = 0;
        if (name_check("volume", name, NULL) &&
            nftw(name, add_entry, OPEN_FOLDERS, FTW_PHYS | FTW_MOUNT) == 0)
            g_variant_builder_add(&sizes, "{st}", name, bytes);
    }
    return helper_answer(g_variant_builder_end(&sizes), NULL);
}
