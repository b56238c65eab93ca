#include "daemon/system/git-unit.h"

#include <sys/socket.h>

#include "common/base/error.h"
#include "common/base/names.h"
#include "daemon/engine/core/git-settings.h"
#include "daemon/system/unit-properties.h"

static void on_started(void *data, const GError *error) {
    g_autofree int *descriptors = data;
    fd_clear_all(descriptors, 2);
    if (error)
        message_print(error->message);
}

/* It resolves and connects as the workspace does, so the same rules hold. */
static void use_network_of(GVariantBuilder *properties, const Workspace *workspace) {
    static const char *const resolvers[] = {"-/run/systemd/resolve/io.systemd.Resolve",
                                            "-/run/nscd", "-/run/dbus", NULL};
    set(properties, "NetworkNamespacePath", "s", workspace->status.network_namespace);
    set(properties, "InaccessiblePaths", "^as", resolvers);
    put(properties, "BindReadOnlyPaths",
        g_variant_new_parsed(
            "[(%s, '/etc/resolv.conf', false, uint64 0), ('/dev/null', '/etc/hosts', true, 0)]",
            DATA_DIR "/resolv.conf"));
}

char *git_unit_start(const Workspace *workspace, const char *action, int *socket, GError **error) {
    const Plan *plan = workspace->plan;
    if (!workspace->status.network_namespace) {
        error_set(error, ERROR_NOT_SUPPORTED, "an older Cordon started this workspace; restart it");
        return NULL;
    }
    g_auto(GVariantBuilder) properties = PROPERTIES;
    auto_fd settings = git_step_settings(workspace, action, NULL, unit_give_key, &properties);
    int ends[2];
    if (settings < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        error_set_errno(error, "cannot start the git step");
        return NULL;
    }
    g_autofree char *slice = unit_slice(plan->owner->uid, plan->id);
    g_autofree char *keeper = unit_keeper(plan->id);
    const char *const after[] = {keeper, NULL};
    unit_set_description(&properties, "git step of workspace", plan->id);
    unit_add_command(&properties, (const char *[]){LIBEXEC_DIR "/cordon-git", NULL}, false);
    unit_confine(&properties);
    set(&properties, "Slice", "s", slice);
    /* Not BindsTo, which would start a keeper that has just ended. */
    set(&properties, "Requisite", "^as", after);
    set(&properties, "After", "^as", after);
    set(&properties, "StandardInputFileDescriptor", "h", settings);
    set(&properties, "StandardOutputFileDescriptor", "h", ends[1]);
    set(&properties, "StandardOutput", "s", "null"); /* see worker.c */
    set(&properties, "StandardError", "s", "journal");
    if (network_is_private(plan->network))
        use_network_of(&properties, workspace);
    g_autofree char *attempt = id_new();
    char *unit = g_strdup_printf("cordon-%s-git-%s.service", plan->id, attempt);
    *socket = ends[0];
    int held[] = {g_steal_fd(&settings), ends[1]};
    unit_start(unit, &properties, NULL, on_started, g_memdup2(held, sizeof held));
    return unit;
}
