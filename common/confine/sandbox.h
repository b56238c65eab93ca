/* The way into a built workspace, for the keeper's commands and the launcher's service. */
#pragma once

#include "common/confine/launch.h"
#include "common/plan/plan.h"
#include "common/wire/guest-messages.h"

/* Descriptors, in the order in which the keeper sends them to the launcher. */
enum {
    SANDBOX_OWNER_VIEW = VIEW_OWNER,
    SANDBOX_AGENT_VIEW = VIEW_AGENT,
    SANDBOX_AGENT_USER,
    SANDBOX_PID,
    SANDBOX_IPC,
    SANDBOX_UTS,
    SANDBOX_NET,
    SANDBOX_FILTER, /* a file that holds the seccomp program */
    SANDBOX_FD_COUNT,
};

/* When memory runs out the kernel adds this many thousandths of the limit to a process's size, so
 * a command goes before the service unless the service is far larger. */
enum { OOM_SCORE_SERVICE = 0, OOM_SCORE_COMMAND = 500 };

typedef struct {
    View view;
    char **argv;
    const char *cwd;
    int oom_score;
    const char *copy_source; /* a host path to give the command as descriptor 3, or NULL */
    bool copy_is_mounted;    /* a folder is then read inside, where its secrets are hidden */
    bool relayed;            /* stdio is a socket to the daemon: see output-relay.h */
    GVariant *input;         /* bytes for a relayed command, or NULL */
    int stdio[3];
    GVariant *session_options; /* NULL unless it has a session: see leader.h */
    int socket;                /* the session's, or one to leave at descriptor 3; 0 for none */
    GVariant *variables;       /* a{ss}, which give way to the spec's; or NULL */
    int id_map;                /* for copy_source: see tree_from_host() */
    unsigned first_cpu;        /* see cpu-share.h */
    int image_users;           /* the owner's user namespace, or -1 */
    int start_signal;          /* for launch_wait(), once it is confined; 0 for none */
    /* Gets the descriptor on which the filter asks about refused calls. May be NULL. */
    void (*on_filter_listener)(int listener, const void *data);
    const void *data;
} Entry;

/* For a new child of root that is already in the PID namespace and in its cgroup. */
G_NORETURN void sandbox_enter(const int sandbox[SANDBOX_FD_COUNT], const Plan *plan,
                              const Entry *entry, GStrv environment);
/* The part of that which does not depend on the command. Gives the source of a copy, or -1. */
int sandbox_confine(const int sandbox[SANDBOX_FD_COUNT], const Plan *plan, const Entry *entry);
/* Best made before the fork, since a child pays a fault for each page that it touches. */
GStrv sandbox_environment(const Plan *plan, const Entry *entry);

/* For a keeper that has the guest take those steps. */
void sandbox_list_namespaces(const int sandbox[SANDBOX_FD_COUNT], const Entry *entry,
                             int namespaces[JOIN_COUNT]);
/* It adds to `asked` what the entry says. See spawn-body.h. */
GByteArray *sandbox_pack(char **environment, const Entry *entry, GuestSpawn asked);
