#include "common/plan/tool-request.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "common/base/variant.h"
#include "common/plan/plan-network.h"

GStrv host_loader(const char *root) {
    Dl_info own = {0};
    if (!dladdr(GSIZE_TO_POINTER(getauxval(AT_BASE)), &own))
        return g_new0(char *, 1);
    g_autofree char *real = path_resolve(own.dli_fname);
    g_autofree char *loader = g_strconcat(root, real, NULL);
    g_autofree char *libraries = g_path_get_dirname(loader);
    return g_strdupv((char *[]){loader, "--inhibit-cache", "--library-path", libraries, NULL});
}

/* An image may have another C library, or none, so the host's loader and libraries are used. */
static GStrv host_program(const Plan *plan, const char *path) {
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_auto(GStrv) loader = plan_has_image(plan) ? host_loader(HOST_DIR) : NULL;
    bool in_image = loader && *loader;
    if (in_image)
        g_strv_builder_addv(argv, (const char **)loader);
    g_autofree char *program = g_strconcat(in_image ? HOST_DIR : "", path, NULL);
    g_strv_builder_add(argv, program);
    return g_strv_builder_end(argv);
}

GStrv own_program(const Plan *plan, const char *path) {
    if (plan_has_image(plan) || !engine_is_users())
        return host_program(plan, path);
    bool is_bare = g_str_equal(plan->backend, BARE_BACKEND);
    g_autofree char *program =
        is_bare ? g_strdup(own_path(path)) : g_strconcat(HOST_DIR, path, NULL);
    return g_strdupv((char *[]){program, NULL});
}

static bool check_wipe(GVariant *arguments, const Plan *plan, GError **error) {
    g_auto(ToolArguments) given = tool_arguments_read(arguments);
    if (!g_str_equal(given.confirm, "wipe"))
        return fail(error, ERROR_INVALID_ARGUMENT, "nothing was deleted: confirm must be \"wipe\"");
    return plan_mount_showing(plan, VIEW_OWNER, plan->workdir)->kind == MOUNT_STORAGE ||
           fail(error, ERROR_REFUSED, "%s is a project of the host's, which is never wiped",
                plan->workdir);
}

GVariant *tool_request_make(const Tool *tool, GVariant *arguments, const Plan *plan,
                            GVariant *properties, GError **error) {
    if (tool == &tools[TOOL_WIPE] && !check_wipe(arguments, plan, error))
        return NULL;
    g_auto(PlanNetwork) network = plan_network_read(plan->network);
    if ((tool->traits & TRAIT_GIT) && g_str_equal(network.mode, "none")) {
        error_set(error, ERROR_REFUSED, "the workspace has no network: network.mode is none");
        error_add_hint(error, "Its owner can change that.");
        return NULL;
    }
    g_auto(GStrv) ripgrep = host_program(plan, "/usr/bin/rg");
    g_autofree char *monitors =
        plan_can(plan, ABILITY_FILES) ? NULL : temporary_path(plan->id, BARE_RUN_FOLDER);
    ToolRequest request = {.tool = tool->name,
                           .arguments = arguments,
                           .workspace = plan->name,
                           .ripgrep = (const char *const *)ripgrep,
                           .properties = properties,
                           .monitors = monitors};
    return g_variant_ref_sink(tool_request_pack(&request));
}

bool tool_choose_timeout(const Plan *plan, double asked, double *timeout, GError **error) {
    double most = plan->command_timeout;
    *timeout = asked > 0 ? asked : most;
    return most == 0 || asked <= most ||
           fail(error, ERROR_REFUSED, "the time-out is above limits.command-timeout, %g s", most) ||
           hint(error, "The workspace's owner can raise it.");
}

GVariant *tool_reply(const Tool *tool, const ExecReport *report, const char *output,
                     gint64 started_at, GError **error) {
    if (tool == &tools[TOOL_RUN])
        return g_variant_new("(ist)", report->exit_code, output,
                             (guint64)(g_get_monotonic_time() - started_at));
    if (report->timed_out)
        error_set(error, ERROR_FAILED, "%s took over %d s", tool->name,
                  tool->traits & TRAIT_GIT ? GIT_SECONDS : TOOL_SECONDS);
    else if (report->exit_code != 0)
        g_set_error_literal(error, CORDON_ERROR, ERROR_FAILED,
                            *output ? output : "the tool was killed");
    return report->exit_code == 0 ? g_variant_new("(s)", output) : NULL;
}

GVariant *tool_method_arguments(const Tool *tool, GVariant *given) {
    g_auto(GVariantDict) options = G_VARIANT_DICT_INIT(given);
    GVariantBuilder tuple = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_TUPLE);
    for (const ToolParameter *each = tool->parameters; each->required; each++) {
        g_variant_builder_add(&tuple, "s", dict_string(given, each->name));
        g_variant_dict_remove(&options, each->name);
    }
    g_variant_builder_add_value(&tuple, g_variant_dict_end(&options));
    return g_variant_builder_end(&tuple);
}
