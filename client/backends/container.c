/* podman and docker, through their CLIs. A container is made at each start, since nothing but its
 * mounts can be written. */

#include "client/backends/container.h"

#include <fcntl.h>
#include <mntent.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/variant.h"
#include "common/confine/etc.h"
#include "common/wire/options.h"

#define COVERS_FILE "covers"

/* An engine neither passes on signals nor ends what a command has left, so each command's processes
 * are known by a variable. A process shows none, and no command line, while it is in execve. */
#define SIGNAL_FUNCTION                                                                            \
    "look() { e=(); mapfile -d '' e <$p/environ; ((${#e[@]})); } 2>&-\n"                           \
    "is_starting() { [[ -e $p/exe ]] && ! read -rd '' <$p/cmdline; } 2>&-\n"                       \
    "signal() { local p e n s=1; for p in /proc/[0-9]*; do\n"                                      \
    "look || { for ((n = 0; n < 9999; n++)); do is_starting || break; done; look; } || continue\n" \
    "[[ \" ${e[*]} \" != *\" CORDON_COMMAND=$2 \"* ]] || { kill -$1 ${p##*/} 2>&-; s=0; }; done; " \
    "return $s; }\n"
static const char signal_script[] =
    SIGNAL_FUNCTION "signal $1 $2; while [[ $1 = 9 ]] && signal 9 $2; do :; done";
static const char command_script[] = SIGNAL_FUNCTION
    "id=$1 lingers=$2; cd -- \"$3\" || exit 125\n"
    "{ (unset $(compgen -e); . /run/.environment; while [[ $4 != -- ]]; do export \"$4\"; shift; "
    "done\n"
    "export CORDON_COMMAND=$id; exec -- \"${@:5}\" 2>&9 9>&-) } 9>&2 2>/dev/null; status=$?\n"
    "[[ $lingers && $status = 0 ]] || while signal 9 $id; do :; done; exit $status";
/* As the image's root, which has no capability. */
static const char adapt_script[] =
    "exec 2>&-; grep -q \"^[^:]*:[^:]*:$1:\" /etc/passwd || echo \"$2\" >>/etc/passwd\n"
    "printf %s \"$3\" >>/etc/gitconfig; p=$(cat /etc/profile); printf %s \"$4$p$5\" >/etc/profile; "
    "true";

static bool is_podman(const Backend *backend) {
    return backend == &backend_podman;
}

static char *container_of(const Instance *instance) {
    return g_strconcat("cordon-", instance->id, NULL);
}

static bool probe(const Backend *backend, Abilities *abilities, GError **error) {
    const char *format =
        is_podman(backend)
            ? "{{range .Host.CgroupControllers}}{{.}} {{end}}"
            : "{{if .ServerErrors}}error {{.ServerErrors}}{{else}}{{if .CPUCfsQuota}}cpu "
              "{{end}}{{if .MemoryLimit}}memory {{end}}{{if .PidsLimit}}pids{{end}}{{end}}";
    g_autofree char *info =
        process_check((Process){ARGV(backend->name, "info", "--format", format)}, error);
    if (info && g_str_has_prefix(info, "error "))
        error_set(error, ERROR_FAILED, "docker failed: %s", info + strlen("error "));
    if (*error) {
        (*error)->code = ERROR_UNAVAILABLE;
        return false;
    }
    if (!controllers_suffice(info))
        *abilities &= ~ABILITY_LIMITS;
    if (engine_is_remote(backend))
        *abilities &= ~(ABILITY_MOUNTS | ABILITY_TOOLS);
    return true;
}

/* An engine makes only the top of a tree read-only. */
static bool check_no_submount(const char *source, GError **error) {
    g_autoptr(FILE) table = setmntent("/proc/self/mounts", "r");
    if (!table)
        return fail_errno(error, "cannot read the mount table");
    for (const struct mntent *mount = NULL; (mount = getmntent(table));)
        if (path_is_below_any(mount->mnt_dir, (char *[]){(char *)source, NULL}))
            return fail(error, ERROR_NOT_SUPPORTED,
                        "cannot mount %s read-only, since %s is mounted in it", source,
                        mount->mnt_dir);
    return true;
}

/* A mask is on a file, not on its name, so it falls off when the host replaces that file. A start
 * notes which file each mount is on. Each later command compares, and has the container started
 * anew if one differs. */
static char *identify(const GPtrArray *binds, const Bind *bind) {
    g_autofree char *path = bind->kind == MOUNT_COVERS ? NULL : g_strdup(bind->source);
    FOR_EACH (Bind, around, binds)
        if (bind->kind == MOUNT_COVERS && around != bind &&
            path_is_within(bind->destination, around->destination)) {
            g_free(path);
            path = path_rebase(bind->destination, around->destination, around->source);
        }
    struct statx status = {0};
    statx(AT_FDCWD, path ? path : "", AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &status);
    return g_strdup_printf("%llu %lld.%u", status.stx_ino, status.stx_btime.tv_sec,
                           status.stx_btime.tv_nsec);
}

static bool add_binds(GStrvBuilder *argv, const Instance *instance, GError **error) {
    g_autoptr(GPtrArray) binds = layout_make(instance, VIEW_OWNER, error);
    g_auto(GVariantBuilder) mounted = DICT_BUILDER;
    FOR_EACH (Bind, bind, binds) {
        g_autofree char *identity = identify(binds, bind);
        if (bind->read_only && !check_no_submount(bind->source, error))
            return false;
        if (bind->kind != MOUNT_SCRATCH &&
            !(bind->kind == MOUNT_PIN && path_is_within(bind->source, instance->runtime)))
            mount_add(argv, "bind", bind->source, bind->destination, bind->read_only);
        dict_add(&mounted, bind->destination, "s", identity);
    }
    mount_add(argv, "bind", "/usr", HOST_DIR "/usr", true);
    g_autofree char *path = instance_runtime_path(instance, COVERS_FILE);
    return binds && variant_save(path, g_variant_builder_end(&mounted), false, error);
}

static bool is_current(const Instance *instance) {
    if (!(instance->abilities & ABILITY_MOUNTS))
        return true;
    g_autoptr(GError) error = NULL;
    g_autofree char *path = instance_runtime_path(instance, COVERS_FILE);
    g_autoptr(GVariant) mounted = variant_load(path, G_VARIANT_TYPE_VARDICT, NULL);
    g_autoptr(GPtrArray) binds = mounted ? layout_make(instance, VIEW_OWNER, &error) : NULL;
    FOR_EACH (Bind, bind, binds) {
        g_autofree char *identity = identify(binds, bind);
        const char *earlier = dict_string(mounted, bind->destination);
        /* A new protection can wait, or each clone inside would end all that runs. */
        if (!g_str_equal(identity, earlier) && (*earlier || bind->kind != MOUNT_PIN))
            return false;
    }
    return binds != NULL;
}

static void add_flags(GStrvBuilder *argv, const Instance *instance) {
    const Plan *plan = instance->plan;
    g_autofree char *text = g_strdup_printf(
        "--user=%u:%u --network=%s --hostname=%s --label=cordon.workspace=%s", plan->owner->uid,
        plan->owner->gid, network_is_private(plan->network) ? "none" : "host", instance->name,
        instance->name);
    /* As a quota, since Docker refuses --cpus above what the machine has. */
    g_autofree char *limits = g_strdup_printf(
        "--cpu-period=100000 --cpu-quota=%.0f --memory=%" G_GUINT64_FORMAT
        " --memory-swap=%" G_GUINT64_FORMAT " --pids-limit=%" G_GUINT64_FORMAT,
        plan->limits.cpus * 100000, plan->limits.memory, plan->limits.memory, plan->limits.tasks);
    g_autofree char *all =
        g_strjoin(" ", text, instance->abilities & ABILITY_LIMITS ? limits : NULL, NULL);
    g_auto(GStrv) flags = g_strsplit(all, " ", -1);
    g_strv_builder_addv(argv, (const char **)flags);
    add_words(argv, "--cap-drop=ALL", "--security-opt=no-new-privileges",
              "--security-opt=label=disable", "--workdir=/", "--entrypoint=/bin/bash",
              "--no-healthcheck", "--tmpfs=/tmp:exec,mode=1777", "--tmpfs=/var/tmp:exec,mode=1777",
              "--tmpfs=/run:mode=1777");
    g_autofree char *profile =
        g_strconcat("--security-opt=seccomp=", own_path(DATA_DIR "/seccomp.json"), NULL);
    if (is_podman(instance->backend))
        add_words(argv, profile, "--http-proxy=false", geteuid() != 0 ? "--userns=keep-id" : NULL);
}

static bool adapt(Instance *instance, const char *container, GError **error) {
    Plan *plan = instance->plan;
    const char *engine = instance->backend->name;
    g_autofree char *images = process_check(
        (Process){ARGV(engine, "image", "inspect", "--format",
                       "{{range .Config.Env}}{{println .}}{{end}}", "--", plan->image)},
        error);
    if (!images)
        return false;
    g_strfreev(plan->image_environment);
    plan->image_environment = g_strsplit(images, "\n", -1);
    g_auto(GStrv) environment = plan_environment(plan, VIEW_OWNER);
    g_autoptr(GString) exports = g_string_new(NULL);
    for (char **variable = environment; *variable; variable++) {
        g_autofree char *quoted = g_shell_quote(*variable);
        g_string_append_printf(exports, "export %s\n", quoted);
    }

    g_autoptr(GVariant) files = g_variant_ref_sink(etc_own_files(plan));
    const char *git_config = "";
    g_variant_lookup(files, "gitconfig", "^&ay", &git_config);
    g_autofree char *uid = g_strdup_printf("%u", plan->owner->uid);
    g_autofree char *account = g_strdup_printf("%s:x:%s:%u::%s:/bin/bash", plan->owner->name, uid,
                                               plan->owner->gid, plan->owner->home);
    return process_succeeds((Process){ARGV(engine, "exec", "--user=0", container, "/bin/bash", "-c",
                                           adapt_script, "cordon", uid, account, git_config,
                                           PROFILE_START, PROFILE_END)},
                            error) &&
           process_succeeds((Process){ARGV(engine, "exec", "-i", container, "/bin/bash", "-c",
                                           "cat >/run/.environment"),
                                      .input = exports->str},
                            error);
}

static bool start(Instance *instance, GError **error) {
    g_autofree char *container = container_of(instance);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    add_words(builder, instance->backend->name, "run", "--detach", "--name", container);
    add_flags(builder, instance);
    if (!(instance->abilities & ABILITY_MOUNTS ? add_binds : volumes_add)(builder, instance, error))
        return false;
    /* As PID 1, bash reaps. */
    add_words(builder, "--", instance->plan->image, "-c", "while :; do sleep 1000000 & wait; done");
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    return process_succeeds((Process){(const char *const *)argv}, error) &&
           adapt(instance, container, error);
}

static bool is_running(const Instance *instance) {
    g_autofree char *container = container_of(instance);
    g_autofree char *state =
        process_check((Process){ARGV(instance->backend->name, "container", "inspect", "--format",
                                     "{{.State.Running}}", container)},
                      NULL);
    return g_strcmp0(state, "true") == 0;
}

static void enter(const Instance *instance, const Entrance *entrance, GError **error) {
    const Plan *plan = instance->plan;
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_auto(SessionOptions) session = session_options_read(entrance->session_options);
    add_words(argv, instance->backend->name, "--log-level=error", "exec", "--interactive",
              session.terminal ? "--tty" : NULL);
    g_autofree char *container = container_of(instance);
    g_autofree char *script = g_strconcat("trap : HUP INT QUIT TERM\n", command_script, NULL);
    add_words(argv, "--detach-keys=ctrl-@,ctrl-@,ctrl-@", container, "/bin/bash", "-c", script,
              "cordon", entrance->id, entrance->lingers ? "yes" : "", entrance->cwd);
    /* Only what differs from the file, which keeps keys off this command line. */
    g_auto(GStrv) stored = plan_environment(plan, VIEW_OWNER);
    g_auto(GStrv) wanted = plan_environment_with(plan, entrance->view, entrance->variables);
    for (char **variable = wanted; *variable; variable++)
        if (!g_strv_contains((const char *const *)stored, *variable))
            g_strv_builder_add(argv, *variable);
    g_strv_builder_add(argv, "--");
    g_strv_builder_addv(argv, (const char **)entrance->argv);
    exec_command(g_strv_builder_end(argv), environ);
}

static void send_signal(const Instance *instance, const Entrance *entrance, int number) {
    g_autofree char *container = container_of(instance);
    g_autofree char *text = g_strdup_printf("%d", number);
    process_succeeds((Process){ARGV(instance->backend->name, "exec", container, "/bin/bash", "-c",
                                    signal_script, "cordon", text, entrance->id)},
                     NULL);
}

static bool stop(const Instance *instance, GError **error) {
    g_autofree char *container = container_of(instance);
    g_autofree char *filter = g_strconcat("name=", container, NULL);
    g_autofree char *found = process_check(
        (Process){ARGV(instance->backend->name, "ps", "--all", "--quiet", "--filter", filter)},
        error);
    return found &&
           (!*found ||
            process_succeeds(
                (Process){ARGV(instance->backend->name, "rm", "--force", "--volumes", container,
                               is_podman(instance->backend) ? "--time=0" : NULL)},
                error));
}

static bool remove_volumes(const Instance *instance, GError **error) {
    return !instance->plan || (instance->abilities & ABILITY_MOUNTS) ||
           volumes_remove(instance, error);
}

#define ENGINE(name)                                                                               \
    {                                                                                              \
        name,                                                                                      \
            ABILITY_FILES | ABILITY_MOUNTS | ABILITY_IMAGES | ABILITY_LIMITS |                     \
                ABILITY_NO_NETWORK | ABILITY_PORTS | ABILITY_SERVICE | ABILITY_TOOLS,              \
            probe, enter, start, is_running, is_current, send_signal, stop, remove_volumes         \
    }

const Backend backend_podman = ENGINE("podman");
const Backend backend_docker = ENGINE("docker");
