#include "daemon/engine/api/tool-call.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/variant.h"
#include "common/plan/tool-request.h"
#include "common/wire/bus-message.h"
#include "daemon/engine/api/commands-bus.h"
#include "daemon/engine/api/options.h"
#include "daemon/engine/api/workspace-properties.h"
#include "daemon/engine/life/lifecycle.h"
#include "daemon/system/git-unit.h"
#include "daemon/system/units.h"

enum { COMMAND_MAX = 128 * 1024 /* the kernel's limit for one argument */ };
enum { GIT_STEPS_MAX = 4 };

static GPtrArray *calls;

GPtrArray *tool_calls_of(const Workspace *workspace) {
    GPtrArray *own = g_ptr_array_new();
    FOR_EACH (ToolCall, call, calls)
        if (g_str_equal(call->workspace_id, workspace->record->id))
            g_ptr_array_add(own, call);
    return own;
}

static void ignore_result(void *data, const GError *error) {
}

static void tool_call_free(ToolCall *call) {
    g_ptr_array_remove(calls, call);
    capture_free(call->capture);
    if (call->git_unit)
        units_stop(call->git_unit, ignore_result, NULL);
    source_clear(&call->question_timer);
    g_variant_unref(call->arguments);
    g_strfreev(call->secrets);
    g_free(call->workspace_id);
    g_free(call->workspace_name);
    g_free(call->question_id);
    g_free(call->question_reason);
    g_free(call->git_unit);
    g_free(call);
}

void tool_call_fail(ToolCall *call, const GError *error) {
    call_fail(call->call, error);
    audit_log(call,
              g_error_matches(error, CORDON_ERROR, ERROR_CANCELLED)      ? "cancelled"
              : g_error_matches(error, CORDON_ERROR, ERROR_NEEDS_ANSWER) ? "asked"
              : g_error_matches(error, CORDON_ERROR, ERROR_REFUSED)      ? "refused"
                                                                         : "failed",
              -1, error->message);
    tool_call_free(call);
}

static void on_done(void *data, const ExecReport *report, const char *output) {
    ToolCall *call = data;
    call->capture = NULL;
    g_autoptr(GError) error = NULL;
    GVariant *reply = tool_reply(call->tool, report, output, call->started_at, &error);
    call_finish(call->call, reply, error);
    audit_log(call,
              report->timed_out   ? "timed-out"
              : report->exit_code ? "failed"
                                  : "done",
              report->exit_code, output);
    tool_call_free(call);
}

static bool start_run(ToolCall *call, Workspace *workspace, GError **error) {
    if (!tool_choose_timeout(workspace->plan, dict_number(call->arguments, "timeout"),
                             &call->timeout, error))
        return false;
    g_auto(GVariantBuilder) body = DICT_BUILDER;
    command_options_describe(call->arguments, workspace->plan, call->timeout, &body);
    const char *argv[] = {"/bin/bash", "-c", "--", dict_string(call->arguments, "command"), NULL};
    guint64 characters = RUN_CHARACTERS;
    g_variant_lookup(call->arguments, "max-output", "t", &characters);
    return (call->capture = capture_start(workspace, &body, argv,
                                          (CaptureSink){characters, NULL, on_done, call}, error));
}

static bool start_git_unit(ToolCall *call, const Workspace *workspace, int *socket,
                           GError **error) {
    g_autoptr(GPtrArray) others = tool_calls_of(workspace);
    unsigned steps = 0;
    FOR_EACH (ToolCall, other, others)
        steps += other->git_unit != NULL;
    if (steps >= GIT_STEPS_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED,
                    "%d git steps are running already; try again later", GIT_STEPS_MAX);
    return (call->git_unit =
                git_unit_start(workspace, call->tool->name + strlen("git_"), socket, error));
}

static bool start_helper(ToolCall *call, Workspace *workspace, GError **error) {
    const Plan *plan = workspace->plan;
    g_autoptr(GVariant) properties =
        call->tool == &tools[TOOL_STATUS] ? workspace_describe(workspace) : NULL;
    g_autoptr(GVariant) request =
        tool_request_make(call->tool, call->arguments, plan, properties, error);
    auto_fd socket = -1;
    bool is_git = call->tool->traits & TRAIT_GIT;
    if (!request || (is_git && !start_git_unit(call, workspace, &socket, error)))
        return false;
    call->timeout = is_git ? GIT_SECONDS : TOOL_SECONDS;
    g_auto(GVariantBuilder) body = DICT_BUILDER;
    dict_add(&body, "cwd", "s", plan->workdir);
    dict_add(&body, "linger", "b", call->tool == &tools[TOOL_MONITOR_START]);
    dict_add(&body, "timeout", "t", usec_from_seconds(call->timeout));
    dict_put(&body, "input",
             g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, g_variant_get_data(request),
                                       g_variant_get_size(request), 1));
    g_auto(GStrv) argv = host_program(plan, TOOL_PROGRAM);
    return (call->capture =
                capture_start(workspace, &body, (const char *const *)argv,
                              (CaptureSink){TOOL_CHARACTERS, NULL, on_done, call, socket}, error));
}

static void fail_cancelled(ToolCall *call) {
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_CANCELLED, "the call was cancelled");
    tool_call_fail(call, error);
}

static void on_started(void *data, Workspace *workspace, const GError *failure) {
    ToolCall *call = data;
    g_autoptr(GError) error = NULL;
    call->started_at = g_get_monotonic_time();
    if (call->is_cancelled)
        fail_cancelled(call);
    else if (failure ||
             !(call->tool == &tools[TOOL_RUN] ? start_run : start_helper)(call, workspace, &error))
        tool_call_fail(call, failure ? failure : error);
}

void tool_call_proceed(ToolCall *call, Workspace *workspace) {
    lifecycle_start(workspace, on_started, call);
}

static GVariant *read_options(sd_bus_message *message, const Tool *tool, GError **error) {
    static const Key for_run[] = {
        COMMAND_OPTIONS, {.name = "max-output", .kind = KIND_COUNT, .maximum = TOOL_CHARACTERS}};
    static const Key for_guard[] = {{.name = "ask-caller", .kind = KIND_SWITCH},
                                    {.name = "answer", .kind = KIND_TEXT}};
    g_autoptr(GArray) allowed = g_array_new(true, true, sizeof(Key));
    g_array_append_vals(allowed, &(Key){.name = "call-id", .kind = KIND_TEXT}, 1);
    if (tool == &tools[TOOL_RUN])
        g_array_append_vals(allowed, for_run, G_N_ELEMENTS(for_run));
    if (tool->traits & TRAIT_GUARDED)
        g_array_append_vals(allowed, for_guard, G_N_ELEMENTS(for_guard));
    if (tool->traits & TRAIT_GIT)
        g_array_append_vals(allowed, &(Key){.name = "by-owner", .kind = KIND_SWITCH}, 1);
    for (const ToolParameter *each = tool->parameters; each->name; each++)
        if (!each->required)
            g_array_append_vals(
                allowed, &(Key){.name = each->name, .kind = each->kind, .maximum = G_MAXINT}, 1);
    return options_read(message, (const Key *)allowed->data, error);
}

static GVariant *read_arguments(sd_bus_message *message, const Tool *tool, GError **error) {
    g_auto(GVariantBuilder) arguments = DICT_BUILDER;
    size_t size = 0;
    for (const ToolParameter *each = tool->parameters; each->required; each++) {
        const char *text = "";
        sd_bus_message_read(message, "s", &text);
        size += strlen(text);
        if (size > (each->is_content ? TOOL_INPUT_MAX : COMMAND_MAX - 1)) {
            error_set(error, ERROR_LIMIT_EXCEEDED,
                      each->is_content ? "the %s is longer than 8 MiB"
                                       : "the %s is longer than 128 KiB; put it in a file",
                      each->name);
            return NULL;
        }
        dict_add(&arguments, each->name, "s", text);
    }
    g_autoptr(GVariant) options = read_options(message, tool, error);
    if (!options)
        return NULL;
    FOR_EACH_CHILD (option, options)
        g_variant_builder_add_value(&arguments, option);
    return g_variant_ref_sink(g_variant_builder_end(&arguments));
}

static bool check_room(GVariant *arguments, GError **error) {
    size_t held = g_variant_get_size(arguments);
    FOR_EACH (ToolCall, call, calls)
        held += call->call->caller == manager.caller ? g_variant_get_size(call->arguments) : 0;
    return held <= 4 * TOOL_INPUT_MAX ||
           fail(error, ERROR_LIMIT_EXCEEDED, "your calls in progress hold over 32 MiB") ||
           hint(error, "Try again when some have ended.");
}

int method_tool(sd_bus_message *message, void *data, sd_bus_error *unused) {
    Workspace *workspace = data;
    const Record *record = workspace->record;
    const Tool *tool = tools;
    while (!g_str_equal(tool->method, sd_bus_message_get_member(message)))
        tool++;
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) arguments = read_arguments(message, tool, &error);
    Call *held = arguments && check_room(arguments, &error) ? call_hold(message, &error) : NULL;
    if (!held)
        return message_fail(message, error);
    ToolCall *call = g_new(ToolCall, 1);
    *call = (ToolCall){held,
                       tool,
                       g_variant_ref(arguments),
                       g_strdup(record->id),
                       g_strdup(record->name),
                       record->owner,
                       audit_list_secrets(record->spec),
                       .approval = ""};
    if (!calls)
        calls = g_ptr_array_new();
    g_ptr_array_add(calls, call);
    if (!dict_bool(arguments, "by-owner") && !tool_check_offered(tool, record->spec, &error))
        tool_call_fail(call, error);
    else if (tool->traits & TRAIT_GUARDED)
        approvals_decide(call, workspace);
    else
        tool_call_proceed(call, workspace);
    return 1;
}

int method_cancel_call(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    const char *id = "";
    sd_bus_message_read(message, "s", &id);
    if (!options_read_none(message, &error))
        return message_fail(message, error);
    g_autoptr(GPtrArray) own = tool_calls_of(workspace);
    FOR_EACH (ToolCall, call, own) {
        if (!*id || !g_str_equal(dict_string(call->arguments, "call-id"), id))
            continue;
        call->is_cancelled = true;
        if (call->capture || call->question_id)
            fail_cancelled(call);
    }
    return message_return(message, NULL);
}
