#include "client/draft.h"

#include <string.h>
#include <sys/stat.h>

#include "client/flags.h"
#include "client/follow.h"
#include "client/sources.h"
#include "client/user-lists.h"
#include "common/error.h"
#include "common/names.h"
#include "common/text.h"
#include "common/variant.h"

static gboolean on_flag(const char *flag, const char *value, void *spec, GError **error) {
    KeyId id = 0;
    while (g_strcmp0(keys[id].flag, flag + strlen("--")) != 0)
        id++;
    return spec_set_text(spec, id, value ? value : "true", error);
}

static GOptionGroup *make_setting_flags(Spec *spec, bool with_project) {
    GOptionGroup *group = g_option_group_new("settings", "Settings:", "", spec, NULL);
    for (KeyId id = 0; id < KEY_COUNT; id++) {
        const Key *key = &keys[id];
        int how = key->kind == KIND_SWITCH ? G_OPTION_FLAG_NO_ARG : G_OPTION_FLAG_FILENAME;
        const GOptionEntry entry[] = {
            {key->flag, 0, how, G_OPTION_ARG_CALLBACK, on_flag, key->help, key->placeholder}, {0}};
        if (key->flag && (id != KEY_PROJECT || with_project))
            g_option_group_add_entries(group, entry);
    }
    return group;
}

void draft_parse(Draft *draft, int argc, char **argv, bool takes_path) {
    const GOptionEntry flags[] = {
        FLAG_SWITCH("force", 'f', &draft->force, "Apply the settings to a workspace that exists"),
        FLAG_SWITCH("yes", 'y', &draft->yes, "Approve what the project file asks for"),
        {0},
    };
    draft->spec = spec_new();
    g_autoptr(GOptionContext) parser = flags_new(argv[0], flags);
    g_option_context_add_group(parser, make_setting_flags(draft->spec, !takes_path));
    flags_parse_counted(parser, &argc, &argv, 1, takes_path ? 2 : 1);
    draft->name = argv[1];
    draft->path = argc > 2 ? argv[2] : NULL;
}

static bool find_owner(Draft *draft, const char *project, GError **error) {
    g_autofree char *self = g_strdup_printf("%u", geteuid());
    struct stat folder = {.st_uid = geteuid()};
    if (geteuid() == 0 && project && stat(project, &folder) < 0)
        return fail_errno(error, "cannot open the project %s", project);
    g_autofree char *implied = g_strdup_printf("%u", folder.st_uid);
    const char *user = spec_has(draft->spec, KEY_USER) ? spec_text(draft->spec, KEY_USER) : implied;
    return (draft->caller = account_lookup(self, error)) &&
           (draft->owner = account_lookup(user, error));
}

static bool acts_for_another(const Draft *draft) {
    return draft->owner->uid != draft->caller->uid || draft->caller->uid == 0;
}

static bool look_for_existing(Draft *draft, GError **error) {
    g_autofree char *name = acts_for_another(draft)
                                ? g_strdup_printf("%u/%s", draft->owner->uid, draft->name)
                                : g_strdup(draft->name);
    g_autoptr(GError) failure = NULL;
    if (remote_open(&draft->workspace, name, &failure))
        return draft->force || fail_name_taken(draft->name, error);
    if (g_error_matches(failure, CORDON_ERROR, ERROR_NOT_FOUND))
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

bool draft_prepare(Draft *draft, const char *project, GError **error) {
    g_autofree char *here = g_get_current_dir();
    return name_check("workspace", draft->name, error) && find_owner(draft, project, error) &&
           (!project || spec_set_text(draft->spec, KEY_PROJECT, project, error)) &&
           sources_resolve(draft->spec, draft->owner->home, here, error) &&
           look_for_existing(draft, error);
}

static bool send_spec(Draft *draft, Spec *spec, GError **error) {
    Remote *workspace = &draft->workspace;
    spec_unset(spec, KEY_USER);
    if (workspace->path) {
        g_autofree char *job =
            daemon_call_for_path(workspace->bus, workspace->path, INTERFACE_WORKSPACE, "Configure",
                                 g_variant_new("(@a{sv})", spec_to_variant(spec)), error);
        return job != NULL;
    }
    return (!acts_for_another(draft) || spec_set_text(spec, KEY_USER, draft->owner->name, error)) &&
           (workspace->path = daemon_call_for_path(
                workspace->bus, BUS_ROOT, INTERFACE_MANAGER, "CreateWorkspace",
                g_variant_new("(s@a{sv})", draft->name, spec_to_variant(spec)), error));
}

bool draft_submit(Draft *draft, Spec *spec, GError **error) {
    job_hold_signals();
    if (!user_lists_expand(spec, draft->caller->home, error) || !send_spec(draft, spec, error))
        return false;
    g_autoptr(GVariant) properties = remote_properties(&draft->workspace, error);
    if (!properties)
        return false;
    print_warnings(properties);
    const char *job = "/";
    g_variant_lookup(properties, "Job", "&o", &job);
    if (!job_follow(draft->workspace.bus, job, error))
        return false;
    g_autoptr(GVariant) boundary =
        g_variant_lookup_value(properties, "Boundary", G_VARIANT_TYPE_VARDICT);
    g_autofree char *summary =
        g_strdup_printf("%s is running; cordon exec %s -- COMMAND runs in %s", draft->name,
                        draft->name, dict_string(boundary, "workdir"));
    g_autofree char *line = text_escape(summary);
    message_print(line);
    return true;
}

void draft_clear(Draft *draft) {
    g_clear_pointer(&draft->spec, spec_free);
    g_clear_pointer(&draft->caller, account_free);
    g_clear_pointer(&draft->owner, account_free);
    remote_clear(&draft->workspace);
}
