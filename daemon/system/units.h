/* The transient units of a workspace. Their properties are public, so they hold only ids. */
#pragma once

#include "common/plan/plan.h"
#include "daemon/system/systemd.h"

void units_start_owner_slice(uid_t owner, const Limits *limits, SystemdFunc done, void *data);
void units_limit_owner_slice(uid_t owner, const Limits *limits, SystemdFunc done, void *data);

/* With the workspace's slice. A keeper is done once it listens, and goes on to build. */
void units_start_keeper(const Plan *plan, SystemdFunc done, void *data);
void units_start_spare(uid_t owner, const char *id, const Limits *limits, SystemdFunc done,
                       void *data);

/* The gate's socket, which starts its service. `credentials` are the plan's, or NULL. */
void units_start_gate(uid_t owner, const char *id, GVariant *credentials, SystemdFunc done,
                      void *data);
void units_start_service(const Plan *plan, SystemdFunc done, void *data);

void units_limit_workspace(const Plan *plan, SystemdFunc done, void *data);

/* Empties the folder `name` in `parent`, or with no name each folder there, as their owner. Neither
 * may be a user's text. It does not see what is mounted below. */
void units_delete_files(const char *parent, const char *name, uid_t owner, SystemdFunc done,
                        void *data);

/* `plain_text` must stay open until `done`. */
void units_encrypt(int plain_text, const char *path, SystemdFunc done, void *data);

void units_stop(const char *unit, SystemdFunc done, void *data);
