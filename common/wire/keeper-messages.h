/* The keeper's protocol, on its socket in the workspace's runtime folder (see channel.h). A keeper
 * outlives an upgrade, so names, keys and types never change, and either side may lack a newer key.
 *
 * The daemon asks. Each of these gets one "answer" (KeeperAnswer), in order. A daemon that watches
 * gets a "status" just before it, so it knows the outcome by the time it has the answer.
 *
 *   watch            -             Send the status, now and after each change. In a stack, the
 *                                  answer carries the workspace's network namespace.
 *   network          KeeperNetwork Change the network's rules and ports.
 *   scratch          KeeperLimits  Shrink /dev/shm, before a lower memory limit is set.
 *   limits           KeeperLimits  Take the limits that systemd has just set.
 *   try-id-map       KeeperFolder  Could this folder have an ID-mapped mount?
 *   key              KeeperKey     Hold the key that is in this descriptor, for the gate.
 *   idle             -             Is the workspace still idle? An error means that it is not.
 *   current          -             Do its masks still hide the host's secrets? ERROR_CANCELLED
 *                                  means that it must start anew. Only where they are not live.
 *   freeze           KeeperFreeze  Freeze or thaw. It also thaws when this connection ends.
 *   fetch            -             Where the project is a copy: bring its changes into the layer.
 *   send             -             And then the host's changes into the copy.
 *   service-stopped  -             The service was stopped on purpose.
 *   link             KeeperLink    Join the networks of these members of the stack, which come as
 *                                  one descriptor each.
 *
 * The daemon tells, and gets no answer:
 *
 *   ahead, due, drop -             To a spare, before its run: see ahead.h.
 *   build            -             To a spare: the plan is there, so build the workspace.
 *   exec             KeeperExec    Start a command. Its descriptors are those of exec.h, and its
 *                                  outcome goes to its status pipe.
 *
 * The keeper tells a daemon that watches:
 *
 *   status           KeeperStatus  All that it knows. Each replaces the last.
 *
 * The launcher, for each run of the service:
 *
 *   join             -             Asks for the way in. The keeper replies "sandbox"
 *                                  (KeeperSandbox), with the descriptors of sandbox.h.
 *   started          -             The service command runs.
 *   exited           KeeperExit    It has ended.
 *
 * For the keeper's other connections, see gate-messages.h and scan-protocol.h. */
#pragma once

#include "common/base/dict-type.h"

/* In a user's runtime folder. It has the machine's name, and each keeper holds a read lock on
 * it. */
#define KEEPERS_LOCK "keepers"

#define KEEPER_WATCH "watch"
#define KEEPER_NETWORK "network"
#define KEEPER_SCRATCH "scratch"
#define KEEPER_LIMITS "limits"
#define KEEPER_TRY_ID_MAP "try-id-map"
#define KEEPER_KEY "key"
#define KEEPER_IDLE "idle"
#define KEEPER_CURRENT "current"
#define KEEPER_FREEZE "freeze"
#define KEEPER_SERVICE_STOPPED "service-stopped"
#define KEEPER_LINK "link"
#define KEEPER_FETCH "fetch"
#define KEEPER_SEND "send"
#define KEEPER_BUILD "build"
#define KEEPER_EXEC "exec"
#define KEEPER_ANSWER "answer"
#define KEEPER_STATUS "status"
#define KEEPER_JOIN "join"
#define KEEPER_SANDBOX "sandbox"
#define KEEPER_STARTED "started"
#define KEEPER_EXITED "exited"

#define KEEPER_KEY_FIELDS(F) F(TEXT, variable, "variable")
DICT_TYPE(KeeperKey, keeper_key, KEEPER_KEY_FIELDS)

/* The error is as error_to_variant() gives it, and is missing on success. */
#define KEEPER_ANSWER_FIELDS(F) F(VALUE, error, "error", "(us)")
DICT_TYPE(KeeperAnswer, keeper_answer, KEEPER_ANSWER_FIELDS)

#define KEEPER_STATUS_FIELDS(F)                                                                    \
    F(TEXT, cgroup, "cgroup")                                /* the slice's path */                \
    F(OPTIONAL_TEXT, network_namespace, "network-namespace") /* a path in /proc */                 \
    F(TEXTS, warnings, "warnings")                                                                 \
    F(TEXTS, reminders, "reminders") /* the warnings that the user has had */                      \
    F(FLAG, idle, "idle")                                                                          \
    F(FLAG, can_freeze, "can-freeze")                                                              \
    F(FLAG, takes_short, "takes-short") /* see channel_send_short() */                             \
    F(VALUE, covers, "covers", "aa{sv}")                                                           \
    F(TEXT, service_state, "service-state") /* "" before its first run */                          \
    F(UINT32, service_runs, "service-runs")                                                        \
    F(INT32, service_exit_code, "service-exit-code") /* of the last run, or -1 */                  \
    F(UINT64, memory_kills, "memory-kills")                                                        \
    F(TEXT, last_memory_kill, "last-memory-kill")                                                  \
    F(TEXTS, published, "published")
DICT_TYPE(KeeperStatus, keeper_status, KEEPER_STATUS_FIELDS)

/* As a plan has it. */
#define KEEPER_NETWORK_FIELDS(F) F(VALUE, network, "network", "a{sv}")
DICT_TYPE(KeeperNetwork, keeper_network, KEEPER_NETWORK_FIELDS)

#define KEEPER_LIMITS_FIELDS(F)                                                                    \
    F(NUMBER, cpus, "cpus")                                                                        \
    F(UINT64, memory, "memory")                                                                    \
    F(UINT64, tasks, "tasks")                                                                      \
    F(UINT64, disk, "disk")                                                                        \
    F(NUMBER, idle_timeout, "idle-timeout") /* seconds */                                          \
    F(FLAG, needs_restart, "needs-restart") /* other settings have changed too */
DICT_TYPE(KeeperLimits, keeper_limits, KEEPER_LIMITS_FIELDS)

#define KEEPER_FOLDER_FIELDS(F) F(TEXT, folder, "folder")
DICT_TYPE(KeeperFolder, keeper_folder, KEEPER_FOLDER_FIELDS)

#define KEEPER_FREEZE_FIELDS(F) F(FLAG, frozen, "frozen")
DICT_TYPE(KeeperFreeze, keeper_freeze, KEEPER_FREEZE_FIELDS)

#define KEEPER_LINK_FIELDS(F) F(TEXTS, peers, "peers")
DICT_TYPE(KeeperLink, keeper_link, KEEPER_LINK_FIELDS)

#define KEEPER_EXEC_FIELDS(F)                                                                      \
    F(BYTES_LIST, argv, "argv")                                                                    \
    F(TEXT, cwd, "cwd")                                                                            \
    F(FLAG, agent, "agent")                                                                        \
    F(VALUE, variables, "variables", "a{ss}")                                                      \
    F(UINT64, timeout, "timeout")                /* microseconds, or 0 */                          \
    F(FLAG, linger, "linger")                    /* what it starts may outlive it */               \
    F(FLAG, detach, "detach")                    /* see Manager.Exec */                            \
    F(FLAG, check, "check")                      /* it is a health check */                        \
    F(FLAG, service, "service")                  /* a user's launcher runs it so */                \
    F(FLAG, relayed, "shielded")                 /* its output is a socket to the daemon */        \
    F(VALUE, input, "input", "ay")               /* for a relayed one */                           \
    F(TEXTS, notes, "notes")                     /* to be shown when it ends */                    \
    F(VALUE, options, "options", "a{sv}")        /* the caller's, for a session */                 \
    F(OPTIONAL_TEXT, copy_source, "copy-source") /* see Entry, in sandbox.h */                     \
    F(FLAG, copy_is_mounted, "copy-is-mounted")
DICT_TYPE(KeeperExec, keeper_exec, KEEPER_EXEC_FIELDS)

/* Microseconds to wait before the service command starts. */
#define KEEPER_SANDBOX_FIELDS(F)                                                                   \
    F(UINT64, pause, "pause")                                                                      \
    F(UINT32, first_cpu, "first-cpu")                                                              \
    F(OPTIONAL_TEXT, refusal, "refusal") /* why the service must not start */
DICT_TYPE(KeeperSandbox, keeper_sandbox, KEEPER_SANDBOX_FIELDS)

#define KEEPER_EXIT_FIELDS(F)                                                                      \
    F(INT32, exit_code, "exit-code")                                                               \
    F(FLAG, asked_to_stop, "asked-to-stop")
DICT_TYPE(KeeperExit, keeper_exit, KEEPER_EXIT_FIELDS)
