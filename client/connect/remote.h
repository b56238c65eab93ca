/* One workspace, on whichever back end has it. */
#pragma once

#include "client/connect/daemon.h"
#include "common/spec/spec.h"

typedef struct {
    sd_bus *bus;
    char *path;
    char *name;
} Remote;

/* Connects unless `bus` is set, and finds the workspace as workspace_choose_name() does. On
 * failure, `bus` may still be set. */
bool remote_open(Remote *workspace, const char *name, GError **error);
void remote_clear(Remote *workspace);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Remote, remote_clear)

GVariant *remote_property(const Remote *workspace, const char *name, GError **error);
/* All of them, Spec, Boundary and Covers too. */
bool remote_properties(const Remote *workspace, WorkspaceProperties *properties, GError **error);
/* Quicker: Summary stands in for Boundary and Covers. `spec` is the workspace's, if the caller has
 * it. */
bool remote_summary(const Remote *workspace, const Spec *spec, WorkspaceProperties *properties,
                    GError **error);

Spec *remote_spec(const Remote *workspace, GError **error);
bool remote_change_network(const Remote *workspace, const char *change, const char *const *entries,
                           GError **error);

/* For a method that takes only options, and returns nothing. */
bool remote_call(const Remote *workspace, const char *method, GError **error);
/* Returns once its files are gone. */
bool remote_remove(const Remote *workspace, GError **error);

typedef struct {
    const char *method; /* ReadLog, ReadNetworkLog or ReadAudit */
    const char *lines;  /* or NULL for all */
    bool follow;
    void (*on_entry)(GVariant *entry, void *data);
    void *data;
} LogReader;

bool log_read(const Remote *workspace, LogReader reader, GError **error);

/* In local time. */
char *log_format_time(guint64 usec);
