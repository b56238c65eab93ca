#include "client/create/draft.h"
#include "client/project/resolve.h"
#include "client/ui/verbs.h"

int verb_create(int argc, char **argv) {
    g_auto(Draft) draft = {0};
    g_autoptr(GOptionContext) parser =
        draft_flags_new(&draft, "create", (const GOptionEntry[]){FLAG_FORCE(&draft), {0}}, true);
    flags_parse_counted(parser, &argc, &argv, 1, 1);
    draft.name = argv[1];
    const char *written = spec_text(draft.layers.specs[LAYER_FLAGS], KEY_PROJECT);
    g_autofree char *here = g_get_current_dir();
    draft.project.folder = written ? source_resolve(written, g_get_home_dir(), here) : NULL;
    g_autoptr(GError) error = NULL;
    draft_make(&draft, &error);
    return verb_result(error);
}
