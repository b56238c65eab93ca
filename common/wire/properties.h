/* The properties of a workspace and of a job. dbus/ says what each one means. */
#pragma once

#include "common/base/dict-type.h"

/* GetAll leaves out Spec, Boundary, Covers and Summary, and PlanWorkspace gives only a few. */
#define WORKSPACE_PROPERTIES_FIELDS(F)                                                             \
    F(TEXT, name, "Name")                                                                          \
    F(TEXT, id, "Id")                                                                              \
    F(TEXT, owner, "Owner")                                                                        \
    F(UINT32, owner_uid, "OwnerUid")                                                               \
    F(TEXT, backend, "Backend")                                                                    \
    F(TEXT, stack, "Stack")                                                                        \
    F(TEXTS, shortfalls, "Shortfalls")                                                             \
    F(TEXT, unit, "Unit")                                                                          \
    F(TEXT, slice, "Slice")                                                                        \
    F(TEXT, state, "State")                                                                        \
    F(FLAG, is_changing, "Changing")                                                               \
    F(TEXT, error, "Error")                                                                        \
    F(TEXT, project, "Project")                                                                    \
    F(TEXT, setup, "Setup")                                                                        \
    F(TEXT, setup_error, "SetupError")                                                             \
    F(VALUE, initializers, "Initializers", "aa{sv}")                                               \
    F(VALUE, job, "Job", "o")                                                                      \
    F(TEXTS, warnings, "Warnings")                                                                 \
    F(TEXTS, reminders, "Reminders")                                                               \
    F(VALUE, limits, "Limits", "a{sv}")                                                            \
    F(VALUE, usage, "Usage", "a{sv}")                                                              \
    F(TEXTS, published, "Published")                                                               \
    F(VALUE, service, "Service", "a{sv}")                                                          \
    F(TEXT, service_unit, "ServiceUnit")                                                           \
    F(TEXT, health, "Health")                                                                      \
    F(INT32, health_exit_code, "HealthExitCode")                                                   \
    F(TEXT, health_output, "HealthOutput")                                                         \
    F(VALUE, spec, "Spec", "a{sv}")                                                                \
    F(VALUE, boundary, "Boundary", "a{sv}")                                                        \
    F(VALUE, covers, "Covers", "aa{sv}")
DICT_TYPE(WorkspaceProperties, workspace_properties, WORKSPACE_PROPERTIES_FIELDS)

#define SERVICE_PROPERTY_FIELDS(F)                                                                 \
    F(TEXT, state, "state")                                                                        \
    F(FLAG, has_check, "has-check")                                                                \
    F(UINT32, restarts, "restarts")                                                                \
    F(INT32, exit_code, "exit-code")
DICT_TYPE(ServiceProperty, service_property, SERVICE_PROPERTY_FIELDS)

/* A figure that the host does not measure is NULL. */
#define USAGE_PROPERTY_FIELDS(F)                                                                   \
    F(VALUE, cpu_usec, "cpu-usec", "t")                                                            \
    F(VALUE, memory, "memory", "t")                                                                \
    F(VALUE, tasks, "tasks", "t")                                                                  \
    F(VALUE, memory_kills, "memory-kills", "t")                                                    \
    F(OPTIONAL_TEXT, last_memory_kill, "last-memory-kill")                                         \
    F(VALUE, network_sent, "network-sent", "t")                                                    \
    F(VALUE, network_received, "network-received", "t")
DICT_TYPE(UsageProperty, usage_property, USAGE_PROPERTY_FIELDS)

/* 0 for one that is not measured. */
static inline guint64 usage_figure(GVariant *figure) {
    return figure ? g_variant_get_uint64(figure) : 0;
}

/* One of Initializers. The time-out is in seconds. */
#define INITIALIZER_ROW_FIELDS(F)                                                                  \
    F(TEXT, name, "name")                                                                          \
    F(TEXT, state, "state")                                                                        \
    F(NUMBER, timeout, "timeout")
DICT_TYPE(InitializerRow, initializer_row, INITIALIZER_ROW_FIELDS)

#define JOB_PROPERTIES_FIELDS(F)                                                                   \
    F(TEXT, kind, "Kind")                                                                          \
    F(TEXT, state, "State")                                                                        \
    F(TEXT, step, "Step")                                                                          \
    F(NUMBER, progress, "Progress")                                                                \
    F(TEXT, error, "Error")
DICT_TYPE(JobProperties, job_properties, JOB_PROPERTIES_FIELDS)
