/* The transient units of a workspace. Their properties are public, so they hold only ids. */
#pragma once

#include "common/plan/plan.h"
#include "daemon/system/systemd.h"

void units_start_owner_slice(uid_t owner, const Limits *limits, DoneFunc done, void *data);
void units_limit_owner_slice(uid_t owner, const Limits *limits, DoneFunc done, void *data);

/* With the workspace's slice. */
void units_start_keeper(const Plan *plan, DoneFunc done, void *data);
void units_start_spare(uid_t owner, const char *id, const Limits *limits, DoneFunc done,
                       void *data);

/* The gate's socket, which starts its service. A spare's gets no keys. */
void units_start_gate(const Plan *plan, DoneFunc done, void *data);
void units_start_spare_gate(uid_t owner, const char *id, DoneFunc done, void *data);
void units_start_service(const Plan *plan, DoneFunc done, void *data);

void units_limit_workspace(const Plan *plan, DoneFunc done, void *data);

void units_delete_files(const char *parent, const char *name, uid_t owner, DoneFunc done,
                        void *data);

void units_encrypt(int plain_text, const char *path, DoneFunc done, void *data);

void units_stop(const char *unit, DoneFunc done, void *data);
