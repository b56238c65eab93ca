#include "daemon/engine/api/permissions.h"

#include "common/wire/bus-names.h"
#include "daemon/engine/core/host.h"

#define MEMBERS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Whatever gives a user something new needs an action. To see, use or give up what one has needs
 * none, so commands do not wait for polkit, and work while it is down. */
/* clang-format off */
static const Permission permissions[] = {
    {INTERFACE_MANAGER, MEMBERS("Exec", "ExecSession", "GetWorkspace", "ListWorkspaces",
                                "PlanWorkspace", "ReadEvents", "ListVolumes", "HasVolume",
                                "RemoveVolume", "ListSecrets", "RemoveSecret", "ListImages",
                                "DiffHeld", "ApplyHeld", "DiscardHeld")},
    {INTERFACE_MANAGER, MEMBERS("ExpectWorkspace", "CreateWorkspace", "ImportWorkspace"),
     ACTION_CREATE, .handler_asks = true},
    {INTERFACE_MANAGER, MEMBERS("CreateVolume", "SetSecret"), ACTION_CREATE},
    /* For a shared image, both need ACTION_MANAGE_IMAGES instead. */
    {INTERFACE_MANAGER, MEMBERS("ImportImage"), ACTION_OWN_IMAGES, .handler_asks = true},
    {INTERFACE_MANAGER, MEMBERS("RemoveImage"), .handler_asks = true},
    /* Its handler refuses all but root. */
    {INTERFACE_MANAGER, MEMBERS("Reload")},

    {INTERFACE_WORKSPACE, MEMBERS("Configure", "Update", "Rollback", "Duplicate"), ACTION_CREATE,
     .handler_asks = true},
    {INTERFACE_WORKSPACE, MEMBERS("Start", "Stop", "Keep", "Restart", "Remove", "StartService",
                                  "StopService", "RestartService", "ChangeNetwork", "LendKey",
                                  "TryIdMap", "ReadLog", "ReadNetworkLog", "ReadAudit",
                                  "Diff", "Apply", "Discard",
                                  "Snapshot", "ListSnapshots", "RemoveSnapshot", "Export")},
    {INTERFACE_WORKSPACE, MEMBERS("Run", "MonitorStart", "MonitorPoll", "MonitorStop", "ReadFile",
                                  "WriteFile", "EditFile", "ListFiles", "Search", "GitClone",
                                  "GitPull", "GitPush", "Status", "Wipe",
                                  "CancelCall", "ListApprovals", "AnswerApproval")},
    {INTERFACE_JOB, MEMBERS("Read", "Wait", "Cancel")},

    /* No property can be written, which sd-bus tells whoever tries. */
    {INTERFACE_PROPERTIES, MEMBERS("Get", "GetAll", "Set")},
    {INTERFACE_OBJECT_MANAGER, MEMBERS("GetManagedObjects")},
    {"org.freedesktop.DBus.Introspectable", MEMBERS("Introspect"), .is_public = true},
    {"org.freedesktop.DBus.Peer", MEMBERS("Ping", "GetMachineId"), .is_public = true},
};
/* clang-format on */

const Permission *permission_for(sd_bus_message *call) {
    for (size_t i = 0; i < G_N_ELEMENTS(permissions); i++)
        if (g_strcmp0(permissions[i].interface, sd_bus_message_get_interface(call)) == 0 &&
            g_strv_contains(permissions[i].members, sd_bus_message_get_member(call)))
            return &permissions[i];
    return NULL;
}
