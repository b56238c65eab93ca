#include "client/approval.h"
#include "client/draft.h"
#include "client/sources.h"
#include "client/verbs.h"

static bool sandbox(Draft *draft, GError **error) {
    g_auto(Project) project = {0};
    if (!project_find(&project, draft->path ? draft->path : ".", error))
        return false;
    g_autoptr(Spec) spec = project_read(&project, error);
    if (!spec || !draft_prepare(draft, project.folder, error))
        return false;
    /* What a flag overrides needs no approval, and neither does a flag. */
    for (KeyId id = 0; id < KEY_COUNT; id++)
        if (spec_has(draft->spec, id) && !key_is_list(&keys[id]))
            spec_unset(spec, id);
    return sources_resolve(spec, draft->owner->home, project.folder, error) &&
           approval_get(&project, spec, draft->caller->home, draft->yes, error) &&
           spec_merge(spec, draft->spec, error) && draft_submit(draft, spec, error);
}

int verb_sandbox(int argc, char **argv) {
    g_auto(Draft) draft = {0};
    draft_parse(&draft, argc, argv, true);
    g_autoptr(GError) error = NULL;
    sandbox(&draft, &error);
    return verb_result(error);
}
