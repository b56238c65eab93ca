#include "client/backends/instance.h"
#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/variant.h"
#include "common/plan/tool-request.h"
#include "common/spec/guard.h"
#include "common/wire/exec.h"
#include "common/wire/options.h"

/* With no daemon to hold a question, only the caller can answer it. */
static bool pass_guard(Instance *instance, GVariant *arguments, GError **error) {
    g_auto(ToolArguments) given = tool_arguments_read(arguments);
    g_auto(ToolOptions) options = tool_options_read(arguments);
    const char *command = given.command;
    const char *answer = options.answer;
    g_autofree char *reason = NULL;
    GuardVerdict verdict = guard_check(instance->spec, command, &reason);
    if (verdict != GUARD_ASK)
        return verdict == GUARD_RUN || guard_fail_denied(reason, error);
    if (!*answer && options.ask_caller)
        return fail(error, ERROR_NEEDS_ANSWER, "%s", reason);
    if (!*answer)
        return fail(error, ERROR_REFUSED,
                    "the guard would ask about this command, since %s, but this client cannot ask",
                    reason) ||
               hint(error, "The workspace's owner can add it to guard.allow.");
    return guard_take_answer(instance->spec, command, answer, error) &&
           (!g_str_equal(answer, "always") || instance_save(instance, error)) &&
           (!g_str_equal(answer, "no") ||
            fail(error, ERROR_REFUSED,
                 "the guard asked about this command, and the answer was no"));
}

static bool start_run(Run *run, const Instance *instance, GVariant *arguments, GError **error) {
    g_auto(ToolArguments) given = tool_arguments_read(arguments);
    g_auto(ToolOptions) options = tool_options_read(arguments);
    size_t asked = options.max_output ? g_variant_get_uint64(options.max_output) : 0;
    char *argv[] = {"/bin/bash", "-c", "--", (char *)given.command, NULL};
    Entrance entrance = {argv, .cwd = given.cwd};
    return tool_choose_timeout(instance->plan, given.timeout, &entrance.timeout, error) &&
           run_start(run, instance, entrance, -1, MAX(asked, RUN_CHARACTERS), error);
}

static bool start_helper(Run *run, const Instance *instance, const Tool *tool, GVariant *arguments,
                         GError **error) {
    bool is_bare = !(instance->abilities & ABILITY_FILES);
    g_autoptr(GVariant) properties =
        tool == &tools[TOOL_STATUS] ? instance_describe_all(instance, error) : NULL;
    g_autoptr(GVariant) made =
        *error ? NULL : tool_request_make(tool, arguments, instance->plan, properties, error);
    if (!made)
        return false;
    g_auto(ToolRequest) fields = tool_request_read(made);
    fields.monitors = is_bare ? instance->runtime : NULL;
    g_autoptr(GVariant) request = g_variant_ref_sink(tool_request_pack(&fields));
    auto_fd input = variant_in_memory(request);
    g_auto(GStrv) argv = host_program(instance->plan, TOOL_PROGRAM);
    char **program = &argv[g_strv_length(argv) - 1];
    g_free(*program);
    *program = g_strdup(is_bare ? own_path(TOOL_PROGRAM) : TOOL_INSIDE);
    return run_start(
        run, instance,
        (Entrance){argv, .timeout = TOOL_SECONDS, .lingers = tool == &tools[TOOL_MONITOR_START]},
        input, TOOL_CHARACTERS, error);
}

static bool check_tool(const Instance *instance, const Tool *tool, GError **error) {
    if ((tool->traits & TRAIT_GIT) ||
        (tool != &tools[TOOL_RUN] && !(instance->abilities & ABILITY_TOOLS)))
        return fail(error, ERROR_NOT_SUPPORTED, "the back end %s has no tool %s here",
                    instance->backend->name, tool->name) ||
               hint(error, "Use a command in its place.");
    return tool_check_offered(tool, instance->spec, error);
}

GVariant *tool_answer(Instance *instance, const Tool *tool, GVariant *arguments, GError **error) {
    g_autoptr(GVariant) options =
        g_variant_get_child_value(arguments, g_variant_n_children(arguments) - 1);
    g_auto(GVariantDict) dict = G_VARIANT_DICT_INIT(options);
    for (size_t i = 0; tool->parameters[i].required; i++) {
        g_autoptr(GVariant) value = g_variant_get_child_value(arguments, i);
        g_variant_dict_insert_value(&dict, tool->parameters[i].name, value);
    }
    g_autoptr(GVariant) given = g_variant_ref_sink(g_variant_dict_end(&dict));
    g_auto(Run) run = NO_RUN;
    if (!check_tool(instance, tool, error) ||
        ((tool->traits & TRAIT_GUARDED) && !pass_guard(instance, given, error)) ||
        !instance_ensure_running(instance, NULL, error))
        return NULL;
    gint64 started_at = g_get_monotonic_time();
    if (!(tool == &tools[TOOL_RUN] ? start_run(&run, instance, given, error)
                                   : start_helper(&run, instance, tool, given, error)))
        return NULL;
    g_auto(ExecReport) report = {0};
    g_autofree char *output = run_finish(&run, NULL, NULL, &report);
    return tool_reply(tool, &report, output, started_at, error);
}
