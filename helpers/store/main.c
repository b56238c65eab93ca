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

typedef bool Action(const StoreRequest *request, GVariantBuilder *result, GError **error);

static const struct {
    const char *name;
    Action *run;
} actions[] = {{STORE_COPY, copy_parts},
               {STORE_EXPORT, export_workspace},
               {STORE_IMPORT, import_workspace},
               {STORE_FETCH_IMAGE, fetch_image},
               {STORE_UNPACK_IMAGE, unpack_image}};

int main(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    if (argc == 2) {
        if (!print_settings(argv[1], &error))
            fprintf(stderr, "%s\n", error->message);
        return error ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    g_autoptr(GVariant) given = work_request();
    g_auto(StoreRequest) request = store_request_read(given);
    GVariantBuilder result = DICT_BUILDER;
    size_t action = 0;
    while (action < G_N_ELEMENTS(actions) && !g_str_equal(actions[action].name, request.action))
        action++;
    if (action == G_N_ELEMENTS(actions))
        error_set(&error, ERROR_NOT_SUPPORTED,
                  "cordon-store is of another version; restart cordond");
    else if (actions[action].run(&request, &result, &error) && *request.to)
        work_sync(request.to, &error);
    return work_finish(&result, error);
}
