/* Copies of what Cordon stores for a workspace: snapshots, duplicates and archives. */
#pragma once

#include "daemon/engine/store/task.h"

int method_snapshot(sd_bus_message *message, void *workspace, sd_bus_error *unused);
int method_list_snapshots(sd_bus_message *message, void *workspace, sd_bus_error *unused);
int method_remove_snapshot(sd_bus_message *message, void *workspace, sd_bus_error *unused);
int method_export(sd_bus_message *message, void *workspace, sd_bus_error *unused);

/* The record that a snapshot holds. */
Record *snapshot_load(const Record *workspace, const char *label, GError **error);
void snapshots_delete_all(const Record *workspace);

/* For tasks whose spec has been admitted. Each gives the job's path, as a floating tuple. */
GVariant *snapshots_roll_back(Task *task, Workspace *workspace);
GVariant *snapshots_duplicate(Task *task, Workspace *workspace);
GVariant *snapshots_import(Task *task);
