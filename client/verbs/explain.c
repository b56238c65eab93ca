#include <string.h>

#include "client/create/explanation.h"
#include "client/create/one-off.h"
#include "client/project/approval.h"
#include "client/ui/json.h"
#include "client/ui/verbs.h"
#include "common/base/error.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/plan/boundary.h"
#include "common/wire/bus-names.h"

typedef struct {
    Draft draft;
    OneOff one_off;
    const char *subject; /* or NULL for the current project */
    char *path;
    gboolean json, spec;
    GVariantDict properties;
} Explain;

static bool add_covers(GVariantDict *properties, GError **error) {
    g_autoptr(GVariant) boundary = g_variant_dict_lookup_value(properties, "Boundary", NULL);
    g_autoptr(GVariant) covers = boundary_list_covers(boundary, true, error);
    if (covers)
        g_variant_dict_insert_value(properties, "Covers", covers);
    return covers != NULL;
}

static void warn_of_approval(const Draft *draft) {
    g_autoptr(GVariant) needed =
        g_variant_ref_sink(layers_need_approval(&draft->layers, &draft->project));
    g_autofree char *lines = approval_lacking(&draft->project, needed, draft->caller->home);
    g_autofree char *message = g_strconcat("a start would ask you to approve:", lines, NULL);
    if (*lines)
        message_print(message);
}

/* As sandbox would make it, or with no project file as run would. */
static bool plan_project(Explain *explain, GError **error) {
    Draft *draft = &explain->draft;
    draft->name = "NAME";
    if (!(explain->subject ? project_find(&draft->project, explain->subject, error)
                           : project_find_around(&draft->project, error)) ||
        !one_off_take_flags(&explain->one_off, draft, error) || !draft_load(draft, error) ||
        (!draft->project.file && !one_off_shape(&explain->one_off, draft, error)) ||
        !draft_add_initializers(draft, error) || !draft_complete(draft, error))
        return false;
    warn_of_approval(draft);
    g_autoptr(GVariant) spec = g_variant_ref_sink(spec_to_variant(draft->spec));
    g_autoptr(GVariant) reply =
        daemon_call(draft->workspace.bus, BUS_ROOT, INTERFACE_MANAGER, "PlanWorkspace",
                    g_variant_new("(s@a{sv})", draft->name, spec), error);
    if (!reply)
        return false;
    g_autoptr(GVariant) plan = g_variant_get_child_value(reply, 0);
    g_variant_dict_init(&explain->properties, plan);
    g_variant_dict_insert_value(&explain->properties, "Spec", spec);
    return explain->spec || dict_has(plan, "Covers") || add_covers(&explain->properties, error);
}

static bool fetch_workspace(Explain *explain, GError **error) {
    Layers *layers = &explain->draft.layers;
    if (!one_off_take_flags(&explain->one_off, &explain->draft, error))
        return false;
    if (layers->specs[LAYER_FLAGS]->size > 0)
        return fail(error, ERROR_INVALID_ARGUMENT, "%s has its settings already",
                    explain->subject) ||
               hint(error, "To try others, name its project's folder.");
    g_autoptr(GVariant) properties = remote_properties(&explain->draft.workspace, error);
    g_autoptr(GVariant) spec = properties ? g_variant_lookup_value(properties, "Spec", NULL) : NULL;
    if (!spec || !(layers->specs[LAYER_FILE] = spec_from_variant(spec, error)))
        return false;
    layers->labels[LAYER_FILE] = g_strdup("the workspace's settings");
    g_variant_dict_init(&explain->properties, properties);
    return g_str_equal(dict_string(properties, "State"), "running") ||
           add_covers(&explain->properties, error);
}

/* A workspace's name wins over a folder's. */
static bool gather(Explain *explain, GError **error) {
    const char *subject = explain->subject;
    bool is_there = !subject || access(subject, F_OK) == 0;
    if (subject && !strchr("./", *subject) && !(is_there && strchr(subject, '/')) &&
        remote_open(&explain->draft.workspace, subject, is_there ? NULL : error))
        return fetch_workspace(explain, error);
    return !*error && plan_project(explain, error);
}

static void print_path(const Explain *explain, GVariant *properties) {
    g_autofree char *here = g_get_current_dir();
    g_autofree char *path = path_expand(explain->path, g_get_home_dir(), here);
    g_autoptr(GVariant) row =
        g_variant_ref_sink(explanation_for_path(properties, &explain->draft.layers, path));
    g_autofree char *reason = explanation_reason(row);
    g_autofree char *line = g_strconcat(path, ": ", dict_string(row, "state"),
                                        *reason ? " (" : NULL, reason, ")", NULL);
    g_autofree char *escaped = text_escape(line);
    if (explain->json)
        json_print(row);
    else
        puts(escaped);
}

static void print(Explain *explain) {
    g_autoptr(GVariant) properties = g_variant_ref_sink(g_variant_dict_end(&explain->properties));
    g_autoptr(GVariant) spec = g_variant_lookup_value(properties, "Spec", NULL);
    if (explain->spec) {
        g_autofree char *text = g_variant_print(spec, true);
        puts(text);
    } else if (explain->path) {
        print_path(explain, properties);
    } else {
        g_autoptr(GVariant) explanation = explanation_make(properties, &explain->draft.layers);
        (explain->json ? json_print : explanation_print)(explanation);
    }
}

int verb_explain(int argc, char **argv) {
    Explain explain = {0};
    const GOptionEntry flags[] = {
        FLAG_SWITCH("json", 0, &explain.json, "Print JSON"),
        FLAG_TEXT("path", &explain.path, "PATH", "Answer only for this path"),
        FLAG_SWITCH("spec", 0, &explain.spec, "Print the settings as gdbus takes them"),
        {0},
    };
    g_autoptr(GOptionContext) parser = draft_flags_new(&explain.draft, "explain", flags, false);
    one_off_add_flags(&explain.one_off, parser);
    flags_parse_counted(parser, &argc, &argv, 0, 1);
    if (explain.spec && (explain.json || explain.path))
        flags_fail("explain", "--spec goes with neither --json nor --path");
    explain.subject = argc > 1 ? argv[1] : NULL;
    g_autoptr(GError) error = NULL;
    if (gather(&explain, &error))
        print(&explain);
    draft_clear(&explain.draft);
    one_off_clear(&explain.one_off);
    g_free(explain.path);
    return verb_result(error);
}
