/* The methods that copy a workspace's files out. Those that bring files in are in admission.c. */
#include "common/base/names.h"
#include "common/base/path.h"
#include "common/wire/bus-message.h"
#include "common/wire/rows.h"
#include "daemon/engine/api/job-bus.h"
#include "daemon/engine/api/methods.h"
#include "daemon/engine/api/options.h"
#include "daemon/engine/store/snapshots.h"

static bool read_label(sd_bus_message *message, const char **label, GError **error) {
    sd_bus_message_read(message, "s", label);
    return name_check("snapshot", *label, error) && options_read_none(message, error);
}

int method_snapshot(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    const char *label = "";
    const Job *job = read_label(message, &label, &error) &&
                             workspace_check_ability(workspace, ABILITY_MOUNTS, "snapshots", &error)
                         ? snapshot_take(workspace, label, &error)
                         : NULL;
    return message_return_job(message, job, error);
}

int method_remove_snapshot(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    const char *label = "";
    const Job *job =
        read_label(message, &label, &error) ? snapshot_remove(workspace, label, &error) : NULL;
    return message_return_job(message, job, error);
}

int method_list_snapshots(sd_bus_message *message, void *data, sd_bus_error *unused) {
    const Workspace *workspace = data;
    g_autoptr(GError) error = NULL;
    if (!options_read_none(message, &error))
        return message_fail(message, error);
    g_autoptr(GPtrArray) records = snapshots_list(workspace->record, &error);
    if (!records)
        return message_fail(message, error);
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    FOR_EACH (GVariant, record, records) {
        g_auto(SnapshotStamp) stamp = snapshot_stamp_read(record);
        g_variant_builder_add_value(
            &rows, snapshot_row_pack(&(SnapshotRow){.label = stamp.label, .time = stamp.time}));
    }
    return message_return(message, g_variant_new("(aa{sv})", &rows));
}

int method_export(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    const char *path = "";
    sd_bus_message_read(message, "s", &path);
    if (!path_check_absolute(path, &error) || !options_read_none(message, &error) ||
        !workspace_check_ability(workspace, ABILITY_MOUNTS, "export", &error))
        return message_fail(message, error);
    const Job *job = snapshots_export(workspace, path, &error);
    return message_return_job(message, job, error);
}
