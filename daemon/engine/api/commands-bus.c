#include "daemon/engine/api/commands-bus.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/path.h"
#include "common/base/quantity.h"
#include "common/base/variant.h"
#include "common/plan/summary.h"
#include "common/wire/bus-message.h"
#include "common/wire/exec.h"
#include "daemon/engine/api/options.h"
#include "daemon/engine/api/workspace-properties.h"
#include "daemon/engine/life/lifecycle.h"

#define ARGUMENTS_MAX (2 * MIB)

static const Key exec_options[] = {COMMAND_OPTIONS, {.name = "raw", .kind = KIND_SWITCH}, {0}};
static const Key session_options[] = {COMMAND_OPTIONS,
                                      {.name = "raw", .kind = KIND_SWITCH},
                                      {.name = "terminal", .kind = KIND_SWITCH},
                                      {.name = "keep-errors", .kind = KIND_SWITCH},
                                      {.name = "rows", .kind = KIND_COUNT, .maximum = USHRT_MAX},
                                      {.name = "columns", .kind = KIND_COUNT, .maximum = USHRT_MAX},
                                      {.name = "ssh-agent", .kind = KIND_TEXT},
                                      {0}};

typedef struct {
    Call *call;
    GVariant *command;
    GVariant *options;
    int fds[EXEC_SESSION + 1]; /* the message's own */
    size_t fd_count;
    bool caused_start;

} Request;

static void request_free(Request *request) {
    g_clear_pointer(&request->command, g_variant_unref);
    g_clear_pointer(&request->options, g_variant_unref);
    g_free(request);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Request, request_free)

void command_options_describe(GVariant *options, const Plan *plan, double timeout,
                              GVariantBuilder *body) {
    bool agent = dict_bool(options, "agent");
    g_autofree char *cwd =
        path_expand(dict_string(options, "cwd"), plan_home(plan, agent ? VIEW_AGENT : VIEW_OWNER),
                    plan->workdir);
    dict_add(body, "agent", "b", agent);
    dict_add(body, "cwd", "s", cwd);
    dict_add(body, "linger", "b", dict_bool(options, "linger"));
    dict_add(body, "timeout", "t", usec_from_seconds(timeout));
    g_autoptr(GVariant) variables = g_variant_lookup_value(options, "env", NULL);
    if (variables)
        dict_put(body, "variables", variables);
}

static void exec_when_started(void *data, Workspace *workspace, const GError *failure) {
    g_autoptr(Request) request = data;
    if (failure) {
        call_fail(request->call, failure);
        return;
    }
    g_auto(GStrv) argv = exec_arguments(request->command, dict_bool(request->options, "raw"));
    g_auto(GVariantBuilder) body = DICT_BUILDER;
    command_options_describe(request->options, workspace->plan,
                             dict_number(request->options, "timeout"), &body);
    dict_add(&body, "argv", "^aay", argv);
    if (request->caused_start) {
        g_autoptr(GVariant) properties = workspace_describe(workspace);
        g_auto(GStrv) notes = summary_notes(properties);
        dict_add(&body, "notes", "^as", notes);
    }
    g_autoptr(GError) error = NULL;
    dict_put(&body, "options", request->options);
    workspace_exec(workspace, &body, request->fds, request->fd_count, &error);
    call_finish(request->call, NULL, error);
}

static bool check_arguments(GVariant *argv, GError **error) {
    if (g_variant_n_children(argv) == 0)
        return fail(error, ERROR_INVALID_ARGUMENT, "the command is empty");
    if (g_variant_get_size(argv) > ARGUMENTS_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED, "the command line is longer than 2 MiB");
    FOR_EACH_CHILD (argument, argv) {
        size_t size = 0;
        const char *bytes = g_variant_get_fixed_array(argument, &size, 1);
        /* GLib's byte strings end with one. */
        if (size > 0 && memchr(bytes, '\0', size - 1))
            return fail(error, ERROR_INVALID_ARGUMENT, "an argument holds a NUL");
    }
    return true;
}

/* By its name: fstat() may wait on a file system, and fcntl() on the pipe's lock. */
static bool is_of_kind(int fd, const char *kind) {
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *name = g_file_read_link(path, NULL);
    return name && g_str_has_prefix(name, kind);
}

/* Any other descriptor could be a way out: a folder, a terminal or a socket of the host's. */
static bool read_descriptors(sd_bus_message *message, Request *request, GError **error) {
    for (size_t role = 0; role < request->fd_count; role++) {
        int *fd = &request->fds[role];
        if (sd_bus_message_read(message, "h", fd) <= 0 ||
            !is_of_kind(*fd, role == EXEC_SESSION ? "socket:" : "pipe:"))
            return fail(error, ERROR_INVALID_ARGUMENT, "descriptor %zu is not a %s", role + 1,
                        role == EXEC_SESSION ? "socket" : "pipe") ||
                   hint(error, "Only pipes cross the boundary; relay anything else.");
    }
    return true;
}

int method_exec(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Request) request = g_new0(Request, 1);
    bool has_session = g_str_equal(sd_bus_message_get_member(message), "ExecSession");
    request->fd_count = EXEC_FD_COUNT + has_session;
    if (!(request->command = variant_read(message, &error)) ||
        !check_arguments(request->command, &error) || !read_descriptors(message, request, &error) ||
        !(request->options =
              options_read(message, has_session ? session_options : exec_options, &error)) ||
        !(request->call = call_hold(message, &error)))
        return message_fail(message, error);
    request->caused_start = !((Workspace *)workspace)->status;
    lifecycle_start(workspace, exec_when_started, g_steal_pointer(&request));
    return 1;
}
