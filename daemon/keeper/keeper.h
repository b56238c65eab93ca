/* The keeper builds one workspace from its plan and starts commands in it. It knows the truth
 * about what runs there, and tells whichever daemon is connected. */
#pragma once

#include "common/base/address.h"
#include "common/confine/sandbox.h"
#include "common/plan/plan.h"
#include "common/wire/channel.h"
#include "common/wire/event.h"
#include "common/wire/scan-protocol.h"

#include "daemon/keeper/native/view.h"

typedef struct Peer Peer;

typedef struct {
    int slice; /* carries the limits */
    int commands;
    int checks;
    char *slice_path;
} Cgroups;

typedef struct {
    const char *state; /* "", running, restarting, exited, failed or stopped */
    Peer *launcher;
    guint32 runs;
    gint32 exit_code; /* of the last run, or -1 */
    unsigned quick_exits;
    gint64 started_at;
} Service;

typedef struct {
    int events;
    int kernel_log;
    guint64 kills;
    char *last_kill; /* a sentence */
} MemoryWatch;

typedef struct {
    int channel; /* -1 while no gate runs */
    sd_event_source *source;
    int listeners[3]; /* DNS, then TCP for each family */
    sd_event_source *listener_sources[3];
    size_t listener_count;
    pid_t ip, nft; /* while they install the redirect */
    guint64 sent, received;
} GateLink;

typedef struct {
    GPtrArray *fixed;
    GPtrArray *found; /* by publish: auto */
    sd_event_source *scan_timer;
} Ports;

typedef struct {
    char *text;
    char *key;
    guint64 number;
    bool is_of_held_change;
    bool is_shown;    /* by the start, or by a command's end */
    bool is_reminder; /* not even a start shows it again */
} Notice;

typedef struct {
    int view; /* -1 if there is nothing to scan */
    int channel;
    int requests;
    GVariant *covers;      /* aa{sv}, or NULL */
    char *warning;         /* or NULL */
    GPtrArray *notices;    /* of Notice; NULL before the first scan has ended */
    guint64 notice_count;  /* so far */
    struct stat *sources;  /* see sources.c */
    GHashTable *mount_ids; /* of the covers */
} Scanner;

typedef struct {
    int events;
    GHashTable *recent, *older;
    guint64 recent_since;
    guint64 complete_since; /* every write to a file that was born later is in the two */
} Writes;

typedef struct {
    GPtrArray *mounts; /* of the plan's */
    int watches;
} Singles;

/* What the keeper comes back to. */
typedef struct {
    int network, mounts, processes;
    int proc;
} Host;

typedef struct {
    const char *id;
    bool is_prepared; /* as a spare */
    Plan *plan;
    sd_event *loop;
    int sandbox[SANDBOX_FD_COUNT];
    Host host;
    Account *init_user;
    IdMaps maps;
    int filter_listeners[2];
    GPtrArray *warnings; /* from the start */
    Scanner scanner;
    Writes writes;
    Singles singles;
    Cgroups cgroups;

    GPtrArray *peers;
    GPtrArray *commands;
    Service service;
    MemoryWatch memory;
    GateLink gate;
    Ports ports;
    Peer *freezer; /* the daemon, while it has the workspace frozen */
    bool stopping;
    sd_event_source *idle_timer;
    bool is_idle;
    bool needs_restart; /* for settings that it could not take while running */
} Keeper;

static inline EventSubject keeper_subject(const Keeper *keeper) {
    return (EventSubject){keeper->plan->id, keeper->plan->name, keeper->plan->owner->uid};
}

/* main.c: ends the workspace at once, and leaves the cause for the daemon. */
G_NORETURN void keeper_fail(const Keeper *keeper, const GError *error);

/* cgroups.c */
bool cgroups_open(Keeper *keeper, GError **error);
/* Reads them back, and sets some tasks aside. */
bool cgroups_check_limits(Keeper *keeper, GError **error);
/* First, since a lower limit than /tmp holds would have everything killed. */
bool cgroups_fit_scratch(Keeper *keeper, guint64 memory, GError **error);
/* Once systemd has changed them. */
bool cgroups_change_limits(Keeper *keeper, Limits limits, GError **error);

/* Of commands and the service; the keeper and the gate go on. */
bool cgroups_freeze(const Keeper *keeper, bool frozen, GError **error);

/* ipc.c. In the caller's namespace; `proc` must be writable. */
bool ipc_fit(int proc, guint64 memory, GError **error);

/* idle.c */
void idle_update(Keeper *keeper);
void idle_reset(Keeper *keeper);

/* namespaces.c */

/* What a spare does ahead: a gated network with no peers. */
bool namespaces_prepare(Keeper *keeper, GError **error);

/* Fills keeper->sandbox, and starts init. redirect_finish() must follow. */
bool namespaces_build(Keeper *keeper, pid_t *init, GError **error);

/* nesting.c */
bool nesting_watch(Keeper *keeper, GError **error);
/* From a command's first process. */
void nesting_hand_over(const Keeper *keeper, const char *command, int listener);

/* id-map.c */
/* Those that the views need. */
bool id_maps_make(Keeper *keeper, GError **error);
bool id_map_make_agents(Keeper *keeper, GError **error);
/* Whether a project of root's could be in that folder. */
bool id_map_try(const Keeper *keeper, const char *folder, GError **error);

/* visit.c */
void visit_begin(const Keeper *keeper);
void visit_enter(int mount_namespace);
void visit_end(const Keeper *keeper);
bool visit_detach(const Keeper *keeper, int point);

/* scanner.c */
/* As soon as it has its view. */
bool scanner_spawn(Keeper *keeper, GError **error);
/* Once all views are built: covers what its first scan found, and listens for more. */
bool scanner_watch(Keeper *keeper, GError **error);
/* Returns once every change that the host has made so far is covered. */
void scanner_settle(Keeper *keeper, ScanRequest request);

/* notices.c */
void notices_take(Keeper *keeper, GVariant *report);
/* Adds those that nobody has been shown, or that came after the `known` first. */
void notices_show(Keeper *keeper, guint64 known, GString *notes);

/* sources.c */
/* Fails if a mounted folder is no longer the one that the host has at its path. */
bool sources_check(Keeper *keeper, GError **error);

/* covers.c */
bool covers_apply(Keeper *keeper, GVariant *list, GError **error);

/* singles.c */
bool singles_watch(Keeper *keeper, GError **error);
void singles_refresh(Keeper *keeper);

/* writes.c */
bool writes_watch(Keeper *keeper, GError **error);
/* A write that was heard before `since` has been accounted for, and explains no further change. */
Origin writes_find_origin(Keeper *keeper, const FileIdentity *file, gint64 examined_at,
                          gint64 since);

/* watchers.c. An inotify descriptor, and unless `writes` is NULL a fanotify one. */
bool watchers_open(int *folders, int *writes, GError **error);
/* Calls `handler` at most a hundred times a second. */
bool watchers_listen(Keeper *keeper, int watcher, sd_event_io_handler_t handler, GError **error);

/* peers.c */
bool peers_serve(Keeper *keeper, int listener, GError **error);
void peers_publish(Keeper *keeper);
bool peer_send(Peer *peer, const char *type, GVariantBuilder *body, const int *fds, size_t count);

/* command.c */
void command_start(Keeper *keeper, Message *request);
void commands_add_note(Keeper *keeper, const char *note);
/* Shown only by a command that fails. */
void commands_add_refusal(Keeper *keeper, const char *note);
void command_add_refusal(Keeper *keeper, const char *name, const char *note);
void commands_signal(Keeper *keeper, int signal);
/* Health checks do not count. */
bool commands_are_running(const Keeper *keeper);

/* service.c */
void service_on_message(Keeper *keeper, Peer *peer, const Message *message);
void service_on_disconnect(Keeper *keeper, Peer *peer);
void service_mark_stopped(Keeper *keeper);

/* memory.c */
bool memory_watch(Keeper *keeper, GError **error);
void memory_check(Keeper *keeper);

/* redirect.c */

/* Its programs run meanwhile. */
bool redirect_begin(Keeper *keeper, char *const *peers, GError **error);
bool redirect_finish(Keeper *keeper, GError **error);
/* In the present network namespace. */
bool network_run_ip(const char *commands, GError **error);

/* stack.c. The request has the names of running members, and their networks. */
bool stack_link(Keeper *keeper, const Message *request, GError **error);

/* gate.c */
bool gate_watch(Keeper *keeper, GError **error);
/* Handles what the gate has already said. */
void gate_drain(Keeper *keeper);
/* To a gate that is running. */
void gate_send_settings(Keeper *keeper, GVariant *network);
/* Starts the gate if it must. */
bool gate_hand_over(Keeper *keeper, const char *type, GVariantBuilder *body, const int *fds,
                    size_t count);

/* ports.c */
/* All of the new settings take effect, in the gate too, or none. */
bool ports_apply(Keeper *keeper, GVariant *network, GError **error);
GVariant *ports_describe(const Keeper *keeper);
