#include "common/confine/sandbox.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/confine/cpu-share.h"
#include "common/confine/privilege.h"
#include "common/confine/tree.h"
#include "common/wire/options.h"

static bool open_copy_source(const Plan *plan, const Entry *entry, int *tree, GError **error) {
    const char *source = entry->copy_source;
    if (!privilege_keep_mounting(plan->owner, error))
        return false;
    g_autoptr(GError) failure = NULL;
    /* Without its submounts, the tree would show what they cover. */
    *tree = tree_from_host(source, TREE_READ_ONLY | TREE_SUBMOUNTS, entry->id_map, &failure);
    struct stat status;
    if (*tree >= 0) {
        if (entry->copy_is_mounted && (fstat(*tree, &status) < 0 || S_ISDIR(status.st_mode)))
            fd_clear(tree);
        return true;
    }
    if (g_error_matches(failure, CORDON_ERROR, ERROR_NOT_FOUND)) {
        warning_print("not copying %s: it does not exist", source);
        _exit(EXIT_SUCCESS);
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return context(error, "cannot copy %s", source);
}

void sandbox_list_namespaces(const int sandbox[SANDBOX_FD_COUNT], const Entry *entry,
                             int namespaces[JOIN_COUNT]) {
    namespaces[JOIN_DOOR] = -1;
    namespaces[JOIN_IPC] = sandbox[SANDBOX_IPC];
    namespaces[JOIN_UTS] = sandbox[SANDBOX_UTS];
    namespaces[JOIN_NET] = sandbox[SANDBOX_NET];
    namespaces[JOIN_VIEW] = sandbox[entry->view];
    namespaces[JOIN_USERS] =
        entry->view == VIEW_AGENT ? sandbox[SANDBOX_AGENT_USER] : entry->image_users;
}

static Session session_from_options(GVariant *options) {
    g_auto(SessionOptions) asked = session_options_read(options);
    Session session = {asked.terminal, asked.keep_errors, (guint16)asked.rows,
                       (guint16)asked.columns};
    g_strlcpy(session.ssh_agent, asked.ssh_agent, sizeof session.ssh_agent);
    return session;
}

GStrv sandbox_environment(const Plan *plan, const Entry *entry) {
    /* A variable such as BASH_ENV would run the project's code while it holds a host folder. */
    return entry->copy_source
               ? g_new0(char *, 1)
               : plan_add_callers(plan, plan_environment(plan, entry->view), entry->variables);
}

static void add_string(GByteArray *body, const char *text) {
    g_byte_array_append(body, (const guint8 *)text, strlen(text) + 1);
}

GByteArray *sandbox_pack(char **environment, const Entry *entry, GuestSpawn asked) {
    g_autofree char *member = g_path_get_basename(entry->copy_source ? entry->copy_source : "");
    Session session =
        entry->session_options ? session_from_options(entry->session_options) : (Session){0};
    asked.flags |=
        (entry->relayed ? SPAWN_IS_RELAYED : 0) | (entry->session_options ? SPAWN_HAS_SESSION : 0);
    asked.input_size = entry->input ? g_variant_get_size(entry->input) : 0;
    asked.argument_count = g_strv_length(entry->argv);
    asked.variable_count = g_strv_length(environment);
    GByteArray *body = g_byte_array_new();
    g_byte_array_append(body, (const guint8 *)&asked, sizeof asked);
    g_byte_array_append(body, (const guint8 *)&session, sizeof session);
    if (asked.input_size)
        g_byte_array_append(body, g_variant_get_data(entry->input), asked.input_size);
    add_string(body, entry->cwd);
    add_string(body, member);
    for (char **argument = entry->argv; *argument; argument++)
        add_string(body, *argument);
    for (char **variable = environment; *variable; variable++)
        add_string(body, *variable);
    return body;
}

static bool confine(const int *sandbox, const Plan *plan, const Entry *entry, int *copy_tree,
                    GError **error) {
    cpu_set_t share;
    if (cpu_share_choose(plan->limits.cpus, entry->first_cpu, &share))
        sched_setaffinity(0, sizeof share, &share);
    launch_set_oom_score(entry->oom_score);
    if ((entry->copy_source && !open_copy_source(plan, entry, copy_tree, error)) ||
        !privilege_take_groups(plan->owner, error))
        return false;

    int namespaces[JOIN_COUNT];
    sandbox_list_namespaces(sandbox, entry, namespaces);
    for (int i = JOIN_IPC; i <= JOIN_VIEW; i++)
        g_assert(namespaces[i] >= 0);
    launch_join(namespaces);
    int listener = launch_load_filter(sandbox[SANDBOX_FILTER], entry->on_filter_listener != NULL);
    if (listener >= 0 && entry->on_filter_listener)
        entry->on_filter_listener(listener, entry->data);
    Rights rights = plan->sudo && entry->view == VIEW_OWNER ? RIGHTS_BY_SUDO : RIGHTS_NONE;
    return privilege_drop_within(plan->owner, rights, error);
}

int sandbox_confine(const int sandbox[SANDBOX_FD_COUNT], const Plan *plan, const Entry *entry) {
    GError *error = NULL;
    int copy_tree = -1;
    if (confine(sandbox, plan, entry, &copy_tree, &error))
        return copy_tree;
    message_print(error->message);
    _exit(EXIT_CORDON_FAILED);
}

void sandbox_enter(const int sandbox[SANDBOX_FD_COUNT], const Plan *plan, const Entry *entry,
                   GStrv environment) {
    launch_reset(entry->stdio);
    int copy_tree = sandbox_confine(sandbox, plan, entry);
    launch_close_the_rest(entry->socket > 0 ? entry->socket : copy_tree, entry->start_signal);
    if (entry->start_signal > 0)
        launch_wait(entry->start_signal);
    Session session =
        entry->session_options ? session_from_options(entry->session_options) : (Session){0};
    launch_program(&(Program){entry->argv, environment, entry->cwd,
                              entry->session_options ? &session : NULL, entry->relayed,
                              entry->input ? g_variant_get_data(entry->input) : NULL,
                              entry->input ? g_variant_get_size(entry->input) : 0});
}
