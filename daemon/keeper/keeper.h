/* The keeper builds one workspace from its plan and starts commands in it. It knows the truth
 * about what runs there, and tells whichever daemon is connected. */
#pragma once

#include "common/address.h"
#include "common/names.h"
#include "common/plan.h"
#include "daemon/support/channel.h"
#include "daemon/support/event.h"
#include "daemon/support/sandbox.h"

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
} GateLink;

typedef struct {
    int host_network;
    GPtrArray *fixed;
    GPtrArray *found; /* by publish: auto */
    sd_event_source *scan_timer;
} Ports;

typedef struct {
    Plan *plan;
    sd_event *loop;
    int sandbox[SANDBOX_FD_COUNT];
    Cgroups cgroups;
    char *unenforced; /* a sentence, or "" */
    GPtrArray *peers;
    GPtrArray *commands;
    Service service;
    MemoryWatch memory;
    GateLink gate;
    Ports ports;
    bool stopping;
} Keeper;

static inline EventSubject keeper_subject(const Keeper *keeper) {
    return (EventSubject){keeper->plan->id, keeper->plan->name, keeper->plan->owner->uid};
}

/* cgroups.c */
bool cgroups_open(Keeper *keeper, GError **error);
bool cgroups_check_limits(Keeper *keeper, GError **error);

/* namespaces.c: fills keeper->sandbox, and starts init. */
bool namespaces_build(Keeper *keeper, pid_t *init, GError **error);

/* filter.c: a file that holds the seccomp program. */
int filter_compile(GError **error);

/* peers.c */
bool peers_serve(Keeper *keeper, int listener, GError **error);
void peers_publish(Keeper *keeper);
bool peer_send(Peer *peer, const char *type, GVariantBuilder *body, const int *fds, size_t count);

/* command.c */
void command_start(Keeper *keeper, Message *request);
void commands_add_note(Keeper *keeper, const char *note);
/* Shown only by a command that fails. */
void commands_add_refusal(Keeper *keeper, const char *note);
void commands_signal(Keeper *keeper, int signal);

/* service.c */
void service_on_message(Keeper *keeper, Peer *peer, const Message *message);
void service_on_disconnect(Keeper *keeper, Peer *peer);

/* memory.c */
bool memory_watch(Keeper *keeper, GError **error);
void memory_check(Keeper *keeper);

/* redirect.c */
bool redirect_install(Keeper *keeper, GError **error);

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
/* Sets errno on failure. */
int listener_open(const Address *address, unsigned port, int type);
