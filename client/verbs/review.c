/* diff, apply and discard */

#include "client/review.h"
#include "client/flags.h"
#include "client/follow.h"
#include "client/verbs.h"
#include "common/error.h"
#include "common/path.h"
#include "common/text.h"
#include "common/variant.h"

int verb_diff(int argc, char **argv) {
    gboolean only_summary = false;
    const char *name = flags_parse_name(
        (const GOptionEntry[]){FLAG_SWITCH("stat", 0, &only_summary, "Only list the changes"), {0}},
        argc, argv);
    g_autoptr(GError) error = NULL;
    g_auto(Remote) workspace = {0};
    bool has_changes = false;
    if (remote_open(&workspace, name, &error) &&
        review_print(&workspace, only_summary, stdout, &has_changes, &error) && !has_changes)
        message_print("there are no changes");
    return verb_result(error);
}

/* In the project a path starts at the current folder, as with git; elsewhere, at the project's top.
 */
static bool add_paths(const Remote *workspace, char **paths, GVariantBuilder *options,
                      GError **error) {
    g_autoptr(GVariant) property = remote_property(workspace, "Project", error);
    if (!property)
        return false;
    const char *project = g_variant_get_string(property, NULL);
    g_autofree char *here = path_resolve("/proc/self/cwd");
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (; *paths; paths++) {
        g_autofree char *path = g_canonicalize_filename(
            *paths, !*project || path_is_within(here, project) ? here : project);
        if (!text_is_valid(path))
            return fail(error, ERROR_INVALID_ARGUMENT, "%s is not UTF-8; name its folder", path);
        g_strv_builder_add(builder, path);
    }
    g_auto(GStrv) absolute = g_strv_builder_end(builder);
    dict_add(options, "paths", "^as", absolute);
    return true;
}

typedef struct {
    gboolean force, undo;
} ApplyFlags;

static int settle(const char *method, GOptionContext *parser, const ApplyFlags *flags, int argc,
                  char **argv) {
    flags_parse(parser, &argc, &argv);
    g_autoptr(GError) error = NULL;
    g_auto(Remote) workspace = {0};
    g_auto(GVariantBuilder) options = DICT_BUILDER;
    if (flags)
        dict_add(&options, "force", "b", flags->force);
    if (flags && flags->undo)
        dict_add(&options, "undo", "b", true);
    g_autoptr(GVariant) state = remote_open(&workspace, argv[1], &error) &&
                                        add_paths(&workspace, argv + MIN(argc, 2), &options, &error)
                                    ? remote_property(&workspace, "State", &error)
                                    : NULL;
    if (state && g_str_equal(g_variant_get_string(state, NULL), "running"))
        message_print("stopping its commands, to mount the project anew");
    if (state)
        job_run(workspace.bus, workspace.path, method, g_variant_new("(a{sv})", &options), &error);
    return verb_result(error);
}

int verb_apply(int argc, char **argv) {
    ApplyFlags flags = {0};
    g_autoptr(GOptionContext) parser = flags_new(
        "apply",
        (const GOptionEntry[]){
            FLAG_SWITCH("force", 'f', &flags.force, "Replace files that the host has changed too"),
            FLAG_SWITCH("undo", 0, &flags.undo, "Take back the last apply"),
            {0}});
    return settle("Apply", parser, &flags, argc, argv);
}

int verb_discard(int argc, char **argv) {
    g_autoptr(GOptionContext) parser = flags_new("discard", NULL);
    return settle("Discard", parser, NULL, argc, argv);
}
