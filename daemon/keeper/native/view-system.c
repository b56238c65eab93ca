/* A view's /usr, /etc, /proc and /dev, and its links to programs. */
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/git.h"
#include "common/base/inside.h"
#include "common/confine/etc.h"
#include "common/confine/host-system.h"
#include "common/wire/shim-protocol.h"
#include "daemon/keeper/native/view-builder.h"

bool view_add_system(Builder *builder, GError **error) {
    static const char *const paths[] = {SYSTEM_PATHS};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autofree char *target = g_file_read_link(paths[i], NULL);
        if (target && symlinkat(target, builder->root, paths[i] + 1) < 0)
            return fail_errno(error, "cannot link %s", paths[i]);
        if (!target && access(paths[i], F_OK) == 0 &&
            !view_bind(builder, paths[i], paths[i], TREE_READ_ONLY | TREE_SUBMOUNTS, error))
            return false;
    }
    return true;
}

bool view_bind_present(Builder *builder, const char *const *paths, GError **error) {
    for (; *paths; paths++)
        if (access(*paths, F_OK) == 0 &&
            !view_bind(builder, *paths, *paths, TREE_READ_ONLY | TREE_SUBMOUNTS, error))
            return context(error, "cannot mount %s", *paths);
    return true;
}

bool view_add_package_records(Builder *builder, GError **error) {
    return view_bind_present(builder, (const char *[]){PACKAGE_RECORDS, NULL}, error);
}

bool view_add_etc(Builder *builder, GError **error) {
    auto_fd etc =
        mkdirat(builder->root, "etc", 0755) < 0 ? -1 : open_without_links(builder->root, "etc");
    if (etc < 0)
        return fail_errno(error, "cannot make it");
    /* Inside another workspace, /etc is made of links that lead there. */
    const char *real = behind_door() && access(HOST_ETC, F_OK) == 0 ? HOST_ETC : "/etc";
    return view_bind(builder, real, HOST_ETC, TREE_READ_ONLY | TREE_SUBMOUNTS, error) &&
           etc_fill(etc, builder->plan, builder->view, builder->init, error) &&
           view_add_host_programs(builder, error);
}

/* These stay on the tmpfs that would otherwise be the root, where the image's root cannot write. */
static const char *const own_folders[] = {"/dev", "/sys", OWN_DIR, HOST_DIR};

bool view_seal_own_folders(const Builder *builder) {
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    for (size_t i = 0; i < G_N_ELEMENTS(own_folders); i++)
        if (mount_setattr(builder->root, own_folders[i] + 1, 0, &read_only, sizeof read_only) < 0)
            return false;
    return true;
}

static bool keep_own_folders(Builder *builder, int tmpfs, GError **error) {
    const char *const *paths = own_folders;
    for (size_t i = 0; i < G_N_ELEMENTS(own_folders); i++) {
        auto_fd folder =
            mkdirat(tmpfs, paths[i] + 1, 0755) < 0 ? -1 : open_without_links(tmpfs, paths[i] + 1);
        if (!view_attach(builder, tree_clone(folder, 0, error), paths[i], error))
            return false;
    }
    return true;
}

bool view_add_image(Builder *builder, GError **error) {
    auto_fd tmpfs = g_steal_fd(&builder->root);
    auto_fd staged = open_without_links(AT_FDCWD, STAGED_IMAGE);
    struct stat status;
    builder->root = tree_clone(staged,
                               builder->plan->sudo ? TREE_SET_ID
                               : behind_door()     ? TREE_SUBMOUNTS | TREE_DEVICES
                                                   : 0,
                               error);
    if (builder->root < 0 || !tree_attach(builder->root, tmpfs, error))
        return false;
    builder->image_device = fstat(builder->root, &status) == 0 ? status.st_dev : 0;
    auto_fd passwd = open_without_links(builder->root, &AGENTS_PASSWD[1]);
    /* The host's programs serve the tools. */
    return keep_own_folders(builder, tmpfs, error) && view_add_host_programs(builder, error) &&
           (builder->view != VIEW_AGENT ||
            view_attach(builder, tree_clone(passwd, TREE_READ_ONLY, error), "/etc/passwd", error));
}

/* A read-only mount lets a device be written, but keeps its owner from changing its mode. */
static bool bind_device(Builder *builder, const char *path, const char *destination,
                        GError **error) {
    return view_bind(builder, path, destination,
                     TREE_DEVICES | (builder->plan->owner->uid == 0 ? TREE_READ_ONLY : 0), error);
}

/* Uid 0 needs no capability to change the kernel's settings through these. */
static bool close_kernel_settings(Builder *builder, GError **error) {
    static const char *const paths[] = {"/proc/acpi", "/proc/asound",       "/proc/bus",
                                        "/proc/fs",   "/proc/irq",          "/proc/scsi",
                                        "/proc/sys",  "/proc/sysrq-trigger"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        auto_fd part = open_without_links(builder->root, paths[i] + 1);
        if (part >= 0 &&
            !view_attach(builder, tree_clone(part, TREE_READ_ONLY, error), paths[i], error))
            return false;
    }
    return true;
}

bool view_add_proc(Builder *builder, GError **error) {
    /* A container has brought its own, in which its engine has covered all this. */
    if (builder->views->container_root >= 0)
        return true;
    /* /proc/keys lists the owner's keyrings on the host. But a nested sandbox can mount its own
     * /proc only if no part of this one is covered. */
    return view_attach(builder, tree_new("proc", NULL, 0, error), "/proc", error) &&
           (builder->plan->owner->uid != 0 || close_kernel_settings(builder, error)) &&
           (builder->plan->nesting || faccessat(builder->root, "proc/keys", F_OK, 0) < 0 ||
            bind_device(builder, "/dev/null", "/proc/keys", error));
}

bool view_add_dev(Builder *builder, GError **error) {
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    static const char *const links[][2] = {
        {"dev/fd", "/proc/self/fd"},       {"dev/stdin", "/proc/self/fd/0"},
        {"dev/stdout", "/proc/self/fd/1"}, {"dev/stderr", "/proc/self/fd/2"},
        {"dev/ptmx", "pts/ptmx"},
    };
    /* The host has one pool of terminals. Each view has its own instance, so that the agent
     * cannot open the owner's. */
    static const char *const terminals[] = {"ptmxmode", "0666", "mode", "0600", "max", "256", NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(devices); i++)
        if (!bind_device(builder, devices[i], devices[i], error))
            return false;
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++)
        if (symlinkat(links[i][1], builder->root, links[i][0]) < 0)
            return fail_errno(error, "cannot link /%s", links[i][0]);
    return view_attach(builder, tree_new("devpts", terminals, TREE_DEVICES, error), "/dev/pts",
                       error);
}

bool view_add_links(Builder *builder, GError **error) {
    const Plan *plan = builder->plan;
    if ((mkdirat(builder->root, &OWN_DIR[1], 0755) < 0 && errno != EEXIST) ||
        mkdirat(builder->root, &(LINKS_DIR)[1], 0755) < 0)
        return fail_errno(error, "cannot make it");
    auto_fd folder = open_without_links(builder->root, &(LINKS_DIR)[1]);
    FOR_EACH (PlanLink, link, plan->links)
        if (symlinkat(link->target, folder, link->name) < 0)
            return fail_errno(error, "cannot link %s", link->name);
    if (view_needs_link_to_cordon(plan) &&
        symlinkat(HOST_DIR INSIDE_PROGRAM, folder, "cordon") < 0 && errno != EEXIST)
        return fail_errno(error, "cannot link cordon");
    if (plan->agents[0] &&
        (mkdirat(builder->root, &OPENER_DIR[1], 0755) < 0 ||
         symlinkat(HOST_DIR INSIDE_PROGRAM, builder->root, &OPENER_PROGRAM[1]) < 0))
        return fail_errno(error, "cannot link " OPENER_NAME);
    return true;
}

bool view_add_why_socket(Builder *builder, GError **error) {
    struct sockaddr_un address = {AF_UNIX, "." WHY_SOCKET};
    return (fchdir(builder->root) == 0 && bind(builder->views->why_sockets[builder->view],
                                               (struct sockaddr *)&address, sizeof address) == 0) ||
           fail_errno(error, "cannot make " WHY_SOCKET);
}

/* On the PATH, it serves a toolchain's git or an image's. That link leads through git's own folder,
 * so it leads nowhere until git is installed. With sudo, /usr/bin/git stays the package
 * manager's. */
bool view_add_git_launcher(Builder *builder, GError **error) {
    if (!plan_needs_scanner(builder->plan) || access(own_path(SHIM_LAUNCHER), X_OK) < 0)
        return true;
    if (mkdirat(builder->root, &SHIM_PATH_DIR[1], 0755) < 0 ||
        symlinkat("/usr/share/git-core/../../.." HOST_DIR SHIM_LAUNCHER, builder->root,
                  &(SHIM_PATH_DIR "/git")[1]) < 0)
        return fail_errno(error, "cannot link git");
    return true;
}

bool view_cover_git(Builder *builder, GError **error) {
    struct stat status;
    auto_fd git = file_open_without_links(builder->root, &GIT_PROGRAM[1], O_PATH);
    if (!plan_needs_scanner(builder->plan) || access(own_path(SHIM_LAUNCHER), X_OK) < 0 ||
        git < 0 || fstat(git, &status) < 0 || !S_ISREG(status.st_mode))
        return true;
    return view_attach(builder, tree_clone(git, TREE_READ_ONLY, error), SHIM_REAL_GIT, error) &&
           view_bind(builder, own_path(SHIM_LAUNCHER), GIT_PROGRAM, TREE_READ_ONLY, error);
}
