/* cordon-store copies, packs and unpacks what Cordon stores. It is a worker: see
 * common/wire/work.h. Any user can also run cordon-store ARCHIVE, which prints that archive's
 * settings. */
#include <stdio.h>
#include <stdlib.h>

#include "common/base/error.h"
#include "common/base/variant.h"
#include "common/wire/work.h"
#include "helpers/store/image.h"
#include "helpers/store/workspace.h"

typedef bool Action(GVariant *request, GVariantBuilder *result, GError **error);

static const struct {
    const char *name;
    Action *run;
} actions[] = {{"copy", copy_parts},
               {"export", export_workspace},
               {"import", import_workspace},
               {"fetch-image", fetch_image},
               {"unpack-image", unpack_image}};

int main(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    if (argc == 2) {
        if (!print_settings(argv[1], &error))
            fprintf(stderr, "%s\n", error->message);
        return error ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    g_autoptr(GVariant) request = work_request();
    const char *to = dict_string(request, "to");
    GVariantBuilder result = DICT_BUILDER;
    size_t action = 0;
    while (action < G_N_ELEMENTS(actions) &&
           !g_str_equal(actions[action].name, dict_string(request, "action")))
        action++;
    if (action == G_N_ELEMENTS(actions))
        error_set(&error, ERROR_NOT_SUPPORTED,
                  "cordon-store is of another version; restart cordond");
    else if (actions[action].run(request, &result, &error) && *to)
        work_sync(to, &error);
    return work_finish(&result, error);
}
