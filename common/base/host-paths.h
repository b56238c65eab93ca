/* Where Cordon's programs, settings and state are on the host. */
#pragma once

#include <sys/types.h>

#include "common/base/cleanup.h"

#define CARRY_PROGRAM LIBEXEC_DIR "/cordon-carry"
#define INSIDE_PROGRAM LIBEXEC_DIR "/cordon-inside"
#define REVIEW_PROGRAM LIBEXEC_DIR "/cordon-review"
#define SCANNER_PROGRAM LIBEXEC_DIR "/cordon-scanner"
#define STORE_PROGRAM LIBEXEC_DIR "/cordon-store"
#define TOOL_PROGRAM LIBEXEC_DIR "/cordon-tool"

#define POLICY_FILE "/etc/cordon/cordond.yaml"
#define SYSTEM_STATE_DIR "/var/lib/cordon"
#define SYSTEM_RUNTIME_DIR "/run/cordon"

/* A user's engine has the daemon's layout in folders of its own, which these two variables name for
 * itself and for the programs that it starts. systemd gives root's programs neither. */
#define STATE_VARIABLE "CORDON_ENGINE_STATE"
#define RUNTIME_VARIABLE "CORDON_ENGINE_RUNTIME"
bool engine_is_users(void);
/* Never to be freed. */
const char *state_dir(void);
const char *runtime_dir(void);
const char *state_part(const char *name);

#define WORKSPACES_DIR state_part("workspaces")
#define VOLUMES_DIR state_part("volumes")
#define SECRETS_DIR state_part("secrets")
#define IMAGES_DIR state_part("images")
#define OWN_IMAGES_DIR state_part("own-images")
#define SCRATCH_DIR state_part("scratch")
#define HELD_DIR state_part("held")
#define INDEXES_DIR state_part("indexes")

/* Under a user's home. XDG variables do not move them, since the daemon must know where they are
 * to keep them out of workspaces. */
#define USER_CONFIG_DIR ".config/cordon"
#define USER_STATE_DIR ".local/state/cordon"
/* Those on other back ends than the daemon, by name. */
#define USER_WORKSPACES_DIR USER_STATE_DIR "/workspaces"
/* The state of the user's engine, which has a file there for each workspace's name. */
#define USER_ENGINE_DIR USER_STATE_DIR "/engine"
#define ENGINE_SOCKET "socket"
#define ENGINE_NAMES "names"
#define ENGINE_PROGRAM LIBEXEC_DIR "/cordon-engine"
/* A folder for each remote host. */
#define USER_HOSTS_DIR USER_STATE_DIR "/hosts"
/* Each profile's shared login, under its name with this suffix. */
#define USER_LOGINS_DIR USER_STATE_DIR "/logins"
#define LOGIN_SUFFIX ".json"

/* In a user's store of held files: what takes back an apply whose workspace has gone. */
#define KEPT_UNDO "last-review"

/* Files of a running workspace: "plan", these sockets, and the like. */
#define KEEPER_SOCKET "socket"
#define GATE_SOCKET "gate"
#define MAILBOX_SOCKET "mailbox"
#define TRAFFIC_FILE "traffic"
char *runtime_path(const char *id, const char *file);
/* The parts of a workspace's files that hold its layers. */
#define REVIEW_PART "review"
#define SYSTEM_PART "system"

/* The folder that holds a workspace's homes, work folder and layers. */
char *files_path(const char *id);
/* A folder that a stop empties; with no name, the one that holds those. */
char *temporary_path(const char *id, const char *name);
/* The user's store of held files: see common/wire/held.h. */
char *held_store_path(uid_t owner);
/* Where cordon-carry remembers what it found in the user's toolchains. */
char *indexes_path(uid_t owner);
char *volume_path(uid_t owner, const char *name);
/* A file or folder that goes with a kept home, and that no volume's name can reach. */
char *volume_companion_path(uid_t owner, const char *name, const char *kind);

/* Where a file of Cordon's is, given its installed path. The client's programs find each other
 * wherever their tree has been unpacked. Never to be freed. */
const char *own_path(const char *installed);
