#include "helpers/review/objects.h"

#include <fcntl.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/process.h"
#include "helpers/review/below.h"
#include "helpers/review/repository.h"
#include "helpers/review/review.h"

#define LINKED SCRATCH "/linked"
/* Takes what git writes meanwhile, such as a merge. */
#define OBJECTS SCRATCH "/objects"

static void link_folder(const char *name) {
    g_autofree char *from = path_join(".git/objects", name);
    g_autofree char *to = path_join(LINKED, name);
    auto_fd folder = open_below(review.upper, from, O_PATH | O_DIRECTORY);
    g_autoptr(GPtrArray) files = list_folder(review.upper, from);
    mkdir(to, 0700);
    FOR_EACH (char, file, files) {
        g_autofree char *link = path_join(to, file);
        if ((strlen(name) == 2 || g_str_has_prefix(file, "pack-")) &&
            linkat(folder, file, AT_FDCWD, link, 0) == 0 &&
            !S_ISREG(examine(AT_FDCWD, link).st_mode))
            unlink(link);
    }
}

char *objects_folder(void) {
    if (mkdir(OBJECTS, 0700) == 0 && mkdir(OBJECTS "/info", 0700) == 0 &&
        mkdir(LINKED, 0700) == 0) {
        g_autoptr(GPtrArray) names = list_folder(review.upper, ".git/objects");
        FOR_EACH (char, name, names)
            if (strlen(name) == 2 || g_str_equal(name, "pack"))
                link_folder(name);
        g_autofree char *project = g_strescape(review.project_path, NULL);
        g_autofree char *others = g_strdup_printf("\"%s/.git/objects\"\n../linked\n", project);
        g_file_set_contents_full(OBJECTS "/info/alternates", others, -1, G_FILE_SET_CONTENTS_NONE,
                                 0600, NULL);
    }
    return g_canonicalize_filename(OBJECTS, NULL);
}

void objects_show(void) {
    g_autofree char *folder = objects_folder();
    g_setenv("GIT_OBJECT_DIRECTORY", folder, true);
}

void objects_hide(void) {
    g_unsetenv("GIT_OBJECT_DIRECTORY");
}

bool objects_import(const char *ids, GError **error) {
    g_autofree char *known =
        process_check((Process){GIT("for-each-ref", "--format=^%(objectname)")}, error);
    auto_fd pack = open(SCRATCH "/pack", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (!known || !(pack >= 0 || fail_errno(error, "cannot work in the layer")))
        return false;
    g_autofree char *wanted = g_strconcat(ids, known, "\n", NULL);
    objects_show();
    bool is_packed =
        process_succeeds((Process){GIT("pack-objects", "--quiet", "--revs", "--stdout"),
                                   .input = wanted, .output_fd = pack},
                         error);
    objects_hide();
    return is_packed &&
           (lseek(pack, 0, SEEK_SET) == 0 || fail_errno(error, "cannot read a pack")) &&
           process_succeeds((Process){GIT("index-pack", "--stdin", "--strict"), .input_fd = pack},
                            error);
}
