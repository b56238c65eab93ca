/* Names and places that more than one program knows. Units and object paths are public, so they
 * are made of ids and uids, never of a user's text. */
#pragma once

#include <sys/types.h>

#include "common/base/cleanup.h"

#define BUS_NAME "org.cordon.Cordon1"
#define BUS_ROOT "/org/cordon/Cordon1"
#define BUS_WORKSPACES BUS_ROOT "/workspace"
#define BUS_JOBS BUS_ROOT "/job"
#define INTERFACE_MANAGER BUS_NAME ".Manager"
#define INTERFACE_WORKSPACE BUS_NAME ".Workspace"
#define INTERFACE_JOB BUS_NAME ".Job"
#define INTERFACE_OBJECT_MANAGER "org.freedesktop.DBus.ObjectManager"
#define INTERFACE_PROPERTIES "org.freedesktop.DBus.Properties"

/* The bus itself: its name and interface, and its path. */
#define BUS_DRIVER "org.freedesktop.DBus"
#define BUS_DRIVER_PATH "/org/freedesktop/DBus"

/* Large, and so left out of GetAll. */
#define UNLISTED_PROPERTIES "Spec", "Boundary", "Covers"

#define SCANNER_PROGRAM LIBEXEC_DIR "/cordon-scanner"
#define STORE_PROGRAM LIBEXEC_DIR "/cordon-store"
#define TOOL_PROGRAM LIBEXEC_DIR "/cordon-tool"

#define POLICY_FILE "/etc/cordon/cordond.yaml"
#define STATE_DIR "/var/lib/cordon"
#define WORKSPACES_DIR STATE_DIR "/workspaces"
#define VOLUMES_DIR STATE_DIR "/volumes"
#define SECRETS_DIR STATE_DIR "/secrets"
#define IMAGES_DIR STATE_DIR "/images"
#define SCRATCH_DIR STATE_DIR "/scratch"
#define HELD_DIR STATE_DIR "/held"
#define RUNTIME_DIR "/run/cordon"

/* Under a user's home. XDG variables do not move them, since the daemon must know where they are
 * to keep them out of workspaces. */
#define USER_CONFIG_DIR ".config/cordon"
#define USER_STATE_DIR ".local/state/cordon"
/* Those on other back ends than the daemon, by name. */
#define USER_WORKSPACES_DIR USER_STATE_DIR "/workspaces"

/* The machine's own system, as an image. */
#define HOST_IMAGE "host"

/* On the host, an image's users and groups have these ids, which no account has. */
enum { IMAGE_FIRST_ID = 0x71000000, IMAGE_ID_COUNT = 65536 };

#define REVIEW_PROGRAM LIBEXEC_DIR "/cordon-review"
/* In a user's store of held files: what takes back an apply whose workspace has gone. */
#define KEPT_UNDO "last-review"

/* A diff of held files starts with this, and then a digest of its changes. */
#define HELD_HEADER "# Held changes ("
enum { HELD_DIGEST_LENGTH = 32 };

enum { NOBODY = 65534 };

#define AGENT_NAME "clanker"
#define AGENT_HOME "/home/" AGENT_NAME
#define INIT_USER "cordon"
/* Owns the workspaces around root's projects, and has root's home as its own. */
#define ROOTS_STAND_IN "cordon-root"
/* Inside a workspace: where the links in /etc lead. */
#define HOST_DIR "/.host"
/* Inside a workspace: Cordon's own. */
#define OWN_DIR "/.cordon"
#define LINKS_DIR OWN_DIR "/bin"      /* to toolchains' programs */
#define GIT_COPIES_DIR OWN_DIR "/git" /* of repositories' configuration */
#define COVERS_DIR OWN_DIR "/covers"  /* only root can enter it */
#define MASK_FILE OWN_DIR "/mask"     /* in its place, where there is no keeper */
/* Only in the scanner's view. */
#define STAND_INS_DIR OWN_DIR "/stand-ins"
#define LEDGER_DIR OWN_DIR "/ledger"
#define HELD_STORE_DIR OWN_DIR "/held"

enum { NAME_MAX_LENGTH = 63, ID_LENGTH = 12 };

/* `what` is a word such as "workspace". */
bool name_check(const char *what, const char *name, GError **error);
bool variable_name_check(const char *name, GError **error);
bool fail_name_taken(const char *name, GError **error);

char *id_new(void);
bool id_is_valid(const char *id);

char *unit_owner_slice(uid_t owner);
char *unit_slice(uid_t owner, const char *id);
char *unit_keeper(const char *id);
char *unit_service(const char *id);
/* `type` is "socket" or "service". */
char *unit_gate(const char *id, const char *type);

/* Files of a running workspace: "plan", these sockets, and the like. */
#define KEEPER_SOCKET "socket"
#define GATE_SOCKET "gate"
#define TRAFFIC_FILE "traffic"
char *runtime_path(const char *id, const char *file);
/* The parts of a workspace's files that hold its layers. */
#define REVIEW_PART "review"
#define SYSTEM_PART "system"

/* The folder that holds a workspace's homes, work folder and layers. */
char *files_path(const char *id);
/* The user's store of held files: see common/wire/held.h. */
char *held_store_path(uid_t owner);
char *volume_path(uid_t owner, const char *name);
/* A file or folder that goes with a kept home, and that no volume's name can reach. */
char *volume_companion_path(uid_t owner, const char *name, const char *kind);
