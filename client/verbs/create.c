#include "client/draft.h"
#include "client/sources.h"
#include "client/verbs.h"

int verb_create(int argc, char **argv) {
    g_auto(Draft) draft = {0};
    draft_parse(&draft, argc, argv, false);
    const char *written = spec_text(draft.spec, KEY_PROJECT);
    g_autofree char *here = g_get_current_dir();
    g_autofree char *project = written ? source_resolve(written, g_get_home_dir(), here) : NULL;
    g_autoptr(GError) error = NULL;
    if (draft_prepare(&draft, project, &error))
        draft_submit(&draft, draft.spec, &error);
    return verb_result(error);
}
