#include "daemon/system/units.h"

#include <linux/capability.h>
#include <signal.h>

#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/quantity.h"
#include "common/base/text.h"
#include "daemon/engine/store/secrets.h"
#include "daemon/system/unit-properties.h"

#define KEEPER_PROGRAM (LIBEXEC_DIR "/cordon-keeper")
#define LAUNCHER_PROGRAM (LIBEXEC_DIR "/cordon-launcher")
#define OTHER_UNITS G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(sa(sv))"))
#define PERCENT_USEC (G_USEC_PER_SEC / 100)

static const guint64 entering_capabilities = BIT(CAP_SYS_ADMIN) | BIT(CAP_SYS_CHROOT) | /* setns */
                                             BIT(CAP_SETUID) | BIT(CAP_SETGID) | BIT(CAP_SETPCAP) |
                                             BIT(CAP_CHOWN) |       /* homes and pipes */
                                             BIT(CAP_SYS_RESOURCE); /* a floor for the OOM score */

static const guint64 building_capabilities = BIT(CAP_NET_ADMIN) | /* loopback */
                                             BIT(CAP_SETFCAP) |   /* a uid map that holds 0 */
                                             BIT(CAP_KILL) |      /* forwarded signals */
                                             BIT(CAP_SYSLOG);     /* who was killed for memory */

void unit_set_description(GVariantBuilder *properties, const char *what, const char *id) {
    g_autofree char *description = g_strdup_printf("Cordon %s %s", what, id);
    set(properties, "Description", "s", description);
    set(properties, "CollectMode", "s", "inactive-or-failed");
}

/* systemd stores a quota in whole percent, so anything finer would change at its next reload. */
static guint64 quota_of(double cpus) {
    return (usec_from_seconds(cpus) + 1) / PERCENT_USEC * PERCENT_USEC;
}

static void set_limits(GVariantBuilder *properties, const Limits *limits) {
    set(properties, "CPUQuotaPerSecUSec", "t",
        limits->cpus > 0 ? quota_of(limits->cpus) : UINT64_MAX);
    set(properties, "MemoryMax", "t", limits->memory ? limits->memory : UINT64_MAX);
    set(properties, "MemorySwapMax", "t", (guint64)0);
    set(properties, "TasksMax", "t", limits->tasks ? limits->tasks : UINT64_MAX);
}

void unit_add_command(GVariantBuilder *properties, const char *const *argv, bool may_fail) {
    GVariant *command = g_variant_new("(s^asb)", argv[0], argv, may_fail);
    put(properties, "ExecStart", g_variant_new_array(NULL, &command, 1));
}

/* What the keeper and the launcher have in common. */
static void set_program(GVariantBuilder *properties, const char *slice, const char *const *argv,
                        guint64 capabilities, bool with_sudo) {
    unit_add_command(properties, argv, false);
    set(properties, "Slice", "s", slice);
    set(properties, "Type", "s", "notify");
    set(properties, "CapabilityBoundingSet", "t", capabilities);
    set(properties, "NoNewPrivileges", "b", !with_sudo);
    /* The slice's limit is the only one. */
    set(properties, "TasksMax", "t", UINT64_MAX);
    set(properties, "LimitNOFILESoft", "t", (guint64)4096);
    set(properties, "LimitNOFILE", "t", (guint64)524288);
    set(properties, "OOMPolicy", "s", "continue");
    set(properties, "OOMScoreAdjust", "i", -1000);
    set(properties, "TimeoutStopUSec", "t", usec_from_seconds(10));
}

void unit_start(const char *unit, GVariantBuilder *properties, GVariantBuilder *others,
                DoneFunc done, void *data) {
    systemd_call("StartTransientUnit",
                 g_variant_new("(ssa(sv)a(sa(sv)))", unit, "replace", properties, others), done,
                 data);
}

void units_start_owner_slice(uid_t owner, const Limits *limits, DoneFunc done, void *data) {
    g_autofree char *slice = unit_owner_slice(owner);
    g_autofree char *uid = g_strdup_printf("%u", owner);
    GVariantBuilder properties = PROPERTIES;
    unit_set_description(&properties, "workspaces of user", uid);
    set_limits(&properties, limits);
    unit_start(slice, &properties, NULL, done, data);
}

static void change_limits(const char *slice, const Limits *limits, DoneFunc done, void *data) {
    GVariantBuilder properties = PROPERTIES;
    set_limits(&properties, limits);
    systemd_call("SetUnitProperties", g_variant_new("(sba(sv))", slice, true, &properties), done,
                 data);
}

void units_limit_owner_slice(uid_t owner, const Limits *limits, DoneFunc done, void *data) {
    g_autofree char *slice = unit_owner_slice(owner);
    change_limits(slice, limits, done, data);
}

void units_limit_workspace(const Plan *plan, DoneFunc done, void *data) {
    g_autofree char *slice = unit_slice(plan->owner->uid, plan->id);
    change_limits(slice, &plan->limits, done, data);
}

void unit_give_key(GVariantBuilder *properties, const char *id, uid_t owner, const char *secret) {
    g_autofree char *path = secret_key_path(owner, secret);
    put(properties, "LoadCredentialEncrypted", g_variant_new_parsed("[(%s, %s)]", id, path));
    /* In place of a secret that has been removed, so that the unit still starts. */
    put(properties, "SetCredential", g_variant_new_parsed("[(%s, [byte 0x2d])]", id));
}

static void give_keys(GVariantBuilder *properties, uid_t owner, GVariant *credentials) {
    FOR_EACH_CHILD (credential, credentials) {
        g_autofree char *id = credential_id(credential);
        g_auto(PlanCredential) entry = plan_credential_read(credential);
        if (*entry.secret)
            unit_give_key(properties, id, owner, entry.secret);
    }
}

/* WSL links resolv.conf into /mnt/wsl. Such a folder stays in view, without what is mounted in it.
 * A mount of the file alone would go stale when the host replaces it. */
static void hide_users_places(GVariantBuilder *properties) {
    static const char *const places[] = {"/srv", "/opt", "/mnt", "/media"};
    g_autofree char *resolver_file = path_resolve("/etc/resolv.conf");
    g_autofree char *kept = g_path_get_dirname(resolver_file);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *place = path_resolve(places[i]);
        g_autofree char *if_present = g_strconcat("-", places[i], NULL);
        const char *below = text_is_valid(kept) ? path_below(kept, place) : NULL;
        if (!below)
            set(properties, "InaccessiblePaths", "^as", ARGV(if_present));
        if (below && *below)
            put(properties, "TemporaryFileSystem", g_variant_new_parsed("[(%s, 'ro')]", place));
        if (below)
            put(properties, "BindReadOnlyPaths",
                g_variant_new_parsed("[(%s, %s, true, uint64 0)]", kept, kept));
    }
}

/* A dynamic user already has a read-only system, a private /tmp and no way to gain privilege. It
 * keeps the host's network, which is its job, and the host's root folder, for resolv.conf and
 * CAs. */
void unit_confine(GVariantBuilder *properties) {
    static const char *const switches[] = {
        "DynamicUser",       "PrivateDevices",         "PrivateIPC",
        "ProtectClock",      "ProtectControlGroups",   "ProtectHostname",
        "ProtectKernelLogs", "ProtectKernelModules",   "ProtectKernelTunables",
        "LockPersonality",   "MemoryDenyWriteExecute", "RestrictRealtime"};
    static const char *const families[] = {
        "AF_INET", "AF_INET6", /* connections and look-ups */
        "AF_UNIX",             /* the keeper */
        "AF_NETLINK",          /* routes, the host's addresses, and who owns a connection */
        NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(switches); i++)
        set(properties, switches[i], "b", true);
    set(properties, "CapabilityBoundingSet", "t", (guint64)0);
    set(properties, "ProtectHome", "s", "yes");
    hide_users_places(properties);
    set(properties, "ProtectProc", "s", "invisible");
    set(properties, "UMask", "u", 077);
    set(properties, "RestrictNamespaces", "t", (guint64)0);
    set(properties, "RestrictAddressFamilies", "(b^as)", true, families);
    put(properties, "SystemCallArchitectures", g_variant_new_parsed("['native']"));
    put(properties, "SystemCallFilter", g_variant_new_parsed("(true, ['@system-service'])"));
    put(properties, "SystemCallFilter",
        g_variant_new_parsed("(false, ['@privileged', '@resources'])"));
    set(properties, "SystemCallErrorNumber", "i", EPERM);
}

static void start_gate(uid_t owner, const char *id, GVariant *credentials, DoneFunc done,
                       void *data) {
    g_autofree char *slice = unit_slice(owner, id);
    g_autofree char *service = unit_gate(id, "service");
    GVariantBuilder properties = PROPERTIES;
    unit_set_description(&properties, "gate of workspace", id);
    unit_add_command(&properties, ARGV(LIBEXEC_DIR "/cordon-gate"), false);
    set(&properties, "Slice", "s", slice);
    /* Two for each connection, and a few for each look-up. */
    set(&properties, "LimitNOFILE", "t", (guint64)16384);
    set(&properties, "LimitNOFILESoft", "t", (guint64)16384);
    set(&properties, "StartLimitIntervalUSec", "t", (guint64)0);
    unit_confine(&properties);
    if (credentials)
        give_keys(&properties, owner, credentials);
    GVariantBuilder others = OTHER_UNITS;
    g_variant_builder_add(&others, "(sa(sv))", service, &properties);

    g_autofree char *socket = unit_gate(id, "socket");
    g_autofree char *path = runtime_path(id, GATE_SOCKET);
    g_variant_builder_init(&properties, G_VARIANT_TYPE("a(sv)"));
    unit_set_description(&properties, "gate socket of workspace", id);
    set(&properties, "Slice", "s", slice);
    put(&properties, "Listen", g_variant_new_parsed("[('SequentialPacket', %s)]", path));
    unit_start(socket, &properties, &others, done, data);
}

void units_start_gate(const Plan *plan, DoneFunc done, void *data) {
    g_auto(PlanNetwork) network = plan_network_read(plan->network);
    start_gate(plan->owner->uid, plan->id, network.credentials, done, data);
}

void units_start_spare_gate(uid_t owner, const char *id, DoneFunc done, void *data) {
    start_gate(owner, id, NULL, done, data);
}

static void start_keeper(uid_t owner, const char *const *argv, const Limits *limits, bool with_sudo,
                         DoneFunc done, void *data) {
    const char *id = argv[1];
    g_autofree char *slice = unit_slice(owner, id);
    GVariantBuilder slice_properties = PROPERTIES;
    unit_set_description(&slice_properties, "limits of workspace", id);
    set_limits(&slice_properties, limits);
    GVariantBuilder others = OTHER_UNITS;
    g_variant_builder_add(&others, "(sa(sv))", slice, &slice_properties);

    g_autofree char *keeper = unit_keeper(id);
    GVariantBuilder properties = PROPERTIES;
    unit_set_description(&properties, "workspace", id);
    set_program(&properties, slice, argv, entering_capabilities | building_capabilities, with_sudo);
    set(&properties, "Delegate", "b", true);
    /* Otherwise the caches of malloc, and of GLib before 2.76, keep what the building took. */
    set(&properties, "Environment", "^as",
        ARGV("G_SLICE=always-malloc",
             "GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0"));
    /* The keeper ends its commands; init has no handler, and needs SIGKILL. */
    set(&properties, "KillMode", "s", "mixed");
    set(&properties, "TimeoutStartUSec", "t", usec_from_seconds(60));
    unit_start(keeper, &properties, &others, done, data);
}

void units_start_keeper(const Plan *plan, DoneFunc done, void *data) {
    start_keeper(plan->owner->uid, ARGV(KEEPER_PROGRAM, plan->id), &plan->limits, plan->sudo, done,
                 data);
}

void units_start_spare(uid_t owner, const char *id, const Limits *limits, DoneFunc done,
                       void *data) {
    start_keeper(owner, ARGV(KEEPER_PROGRAM, id, "spare"), limits, false, done, data);
}

void units_start_service(const Plan *plan, DoneFunc done, void *data) {
    g_autofree char *service = unit_service(plan->id);
    g_autofree char *keeper = unit_keeper(plan->id);
    const char *const after[] = {keeper, NULL};
    GVariantBuilder properties = PROPERTIES;
    unit_set_description(&properties, "service of workspace", plan->id);
    g_autofree char *slice = unit_slice(plan->owner->uid, plan->id);
    set_program(&properties, slice, ARGV(LAUNCHER_PROGRAM, plan->id), entering_capabilities, false);
    set(&properties, "BindsTo", "^as", after);
    set(&properties, "After", "^as", after);
    if (!g_str_equal(plan->restart, "never")) {
        set(&properties, "Restart", "s",
            g_str_equal(plan->restart, "always") ? "always" : "on-failure");
        put(&properties, "RestartForceExitStatus", g_variant_new_parsed("(@ai [], [%i])", SIGTERM));
    }
    /* The launcher backs off, so systemd never needs to give up. */
    set(&properties, "StartLimitIntervalUSec", "t", (guint64)0);
    set(&properties, "TimeoutStartUSec", "t", usec_from_seconds(90));
    unit_start(service, &properties, NULL, done, data);
}

void units_delete_files(const char *parent, const char *name, uid_t owner, DoneFunc done,
                        void *data) {
    /* An earlier daemon's may still be running, so the name is a new one. */
    g_autofree char *attempt = id_new();
    g_autofree char *unit = g_strdup_printf("cordon-remove-%s.service", attempt);
    g_autofree char *uid = g_strdup_printf("%u", owner);
    GVariantBuilder properties = PROPERTIES;
    unit_set_description(&properties, "removal of files", attempt);
    unit_add_command(&properties,
                     ARGV(ENTER_PROGRAM, "own", uid, "--", "find", name ? name : ".", "-xdev",
                          "-mindepth", name ? "1" : "2", "-delete"),
                     false);
    set(&properties, "Type", "s", "oneshot");
    set(&properties, "WorkingDirectory", "s", parent);
    /* Without its submounts: -xdev does not stop at a bind mount of the same file system. */
    put(&properties, "BindPaths",
        g_variant_new_parsed("[(%s, %s, false, uint64 0)]", parent, parent));
    set(&properties, "Slice", "s", "cordon.slice");
    set(&properties, "CapabilityBoundingSet", "t", ENTER_CAPABILITIES);
    set(&properties, "NoNewPrivileges", "b", true);
    unit_start(unit, &properties, NULL, done, data);
}

void units_encrypt(int plain_text, const char *path, DoneFunc done, void *data) {
    g_autofree char *attempt = id_new();
    g_autofree char *unit = g_strdup_printf("cordon-encrypt-%s.service", attempt);
    GVariantBuilder properties = PROPERTIES;
    unit_set_description(&properties, "secret", attempt);
    /* Not the TPM: a firmware update could then lose every secret. */
    unit_add_command(
        &properties,
        (const char *[]){"systemd-creds", "encrypt", "--with-key=host", "--name=", "-", path, NULL},
        false);
    set(&properties, "Type", "s", "oneshot");
    set(&properties, "Slice", "s", "cordon.slice");
    set(&properties, "StandardInputFileDescriptor", "h", plain_text);
    /* It is root only to read the host's key, or to make it. */
    g_autofree char *folder = g_path_get_dirname(path);
    set(&properties, "ReadWritePaths", "^as", ARGV(folder, "/var/lib/systemd"));
    set(&properties, "ProtectSystem", "s", "strict");
    set(&properties, "ProtectHome", "s", "yes");
    set(&properties, "CapabilityBoundingSet", "t", (guint64)0);
    set(&properties, "NoNewPrivileges", "b", true);
    set(&properties, "PrivateNetwork", "b", true);
    unit_start(unit, &properties, NULL, done, data);
}

void units_stop(const char *unit, DoneFunc done, void *data) {
    systemd_call("StopUnit", g_variant_new("(ss)", unit, "replace"), done, data);
}
