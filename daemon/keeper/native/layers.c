/* The overlays over an image, a project under review and the user's caches. A child mounts each
 * from a user namespace, since the kernel then works on the layer with that child's rights, which
 * reach only the owner's and the image's files. */
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/host-paths.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/confine/etc.h"
#include "common/confine/privilege.h"
#include "common/wire/channel.h"
#include "daemon/keeper/native/child-report.h"
#include "daemon/keeper/native/view-builder.h"

enum { PATIENCE_SECONDS = 40 };

typedef struct {
    const char *part;   /* of the workspace's files */
    const char *folder; /* in that part */
    const char *staged;
    int users;
    bool is_image;
    const char *project; /* if it is a review's */
    const char *upper;   /* in the part, if it is not in `folder` */
    GError **error;
} Layer;

static void send_report(int channel, int tree, const GError *error) {
    ChildReport report = {.error = error ? error_to_variant(error) : NULL};
    if (!channel_send_dict(channel, CHILD_LAYER, child_report_pack(&report), &tree,
                           tree >= 0 && !error, NULL))
        _exit(EXIT_FAILURE);
}

/* A child that has reported takes a while to end, and views_build() waits for that last. */
static bool receive_report(pid_t child, int *ends, Message *report, GError **error) {
    fd_clear(&ends[1]);
    if (child < 0)
        return fail_errno(error, "cannot start the process that mounts it");
    int status = 0;
    bool has_reported = channel_receive(ends[0], report) && message_is(report, CHILD_LAYER);
    if (!has_reported && waitpid(child, &status, 0) > 0 && WIFSIGNALED(status) &&
        WTERMSIG(status) == SIGALRM)
        return fail(error, ERROR_FAILED, "it took over %d s", PATIENCE_SECONDS) ||
               hint(error, "Use a folder with fewer files, or one on a faster disk.");
    if (!has_reported)
        return fail(error, ERROR_FAILED, "the process that mounts it ended early");
    g_auto(ChildReport) outcome = child_report_read(report->body);
    if (outcome.error)
        error_from_variant(error, outcome.error);
    return !outcome.error;
}

/* An imported archive may have put a link there. */
static bool open_folder(int parent, const char *name, int *folder, GError **error) {
    return (*folder = file_open_without_links(parent, name, O_RDONLY | O_DIRECTORY)) >= 0 ||
           fail_errno(error, "cannot open its folder %s", name);
}

static bool make_folder(int parent, const char *name, mode_t mode, int *folder, GError **error) {
    return (mkdirat(parent, name, mode) == 0 || errno == EEXIST ||
            fail_errno(error, "cannot make its folder %s", name)) &&
           open_folder(parent, name, folder, error);
}

/* Before the workspace can read the project. It is done as the owner, with no right to mount. */
static bool record_base(const Plan *plan, const Layer *layer, int folder, GError **error) {
    auto_fd_pair ends[2] = {-1, -1};
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (child == 0) {
        g_autoptr(GError) failure = NULL;
        /* The mounter's channel is there, and must end when the mounter does. */
        dup2(ends[1], STDIN_FILENO);
        umask(022);
        g_setenv("HOME", plan->owner->home, true);
        if ((fchdir(folder) == 0 || fail_errno(&failure, "cannot open its folders")) &&
            privilege_drop_within(plan->owner, RIGHTS_ANY_ACCESS, &failure))
            process_succeeds((Process){ARGV(own_path(REVIEW_PROGRAM), "record", layer->project),
                                       .name = "recording the project's files"},
                             &failure);
        send_report(ends[1], -1, failure);
        _exit(EXIT_SUCCESS);
    }
    g_auto(Message) report = {0};
    return receive_report(child, ends, &report, error) && waitpid(child, NULL, 0) > 0;
}

static int mount_layer(const Plan *plan, const Layer *layer, GError **error) {
    g_autofree char *lower = g_strconcat(layer->staged, "-lower", NULL);
    g_autofree char *changes = g_strconcat(layer->staged, "-changes", NULL);
    struct stat top = {0};
    auto_fd part = open_without_links(AT_FDCWD, changes);
    auto_fd folder = -1;
    auto_fd upper = -1;
    auto_fd work = -1;
    if (!((part >= 0 && stat(lower, &top) == 0) || fail_errno(error, "cannot open its folders")) ||
        !make_folder(part, layer->folder, 0700, &folder, error) ||
        !(layer->upper ? open_folder(part, layer->upper, &upper, error)
                       : make_folder(folder, "upper", top.st_mode & ALLPERMS, &upper, error)) ||
        !make_folder(folder, "work", 0700, &work, error))
        return -1;
    g_autofree char *upper_path = g_strdup_printf("/proc/self/fd/%d", upper);
    g_autofree char *work_path = g_strdup_printf("/proc/self/fd/%d", work);
    if (layer->project && !record_base(plan, layer, folder, error))
        return -1;
    /* By descriptor, since the kernel would split a path at a colon. */
    auto_fd below = open_without_links(AT_FDCWD, lower);
    g_autofree char *lower_path = g_strdup_printf("/proc/self/fd/%d", below);
    const char *const options[] = {"lowerdir", lower_path, "upperdir",  upper_path,
                                   "workdir",  work_path,  "userxattr", "",
                                   "index",    "off",      NULL};
    int tree = tree_new("overlay", options, layer->is_image && plan->sudo ? TREE_SET_ID : 0, error);
    if (tree < 0)
        error_add_hint(error, "It needs %s on a file system such as ext4, XFS or Btrfs.",
                       state_dir());
    return tree;
}

static bool become_mounter(const Layer *layer, GError **error) {
    return (setns(layer->users, CLONE_NEWUSER) == 0 && unshare(CLONE_NEWNS) == 0 &&
            (!layer->is_image ||
             (setgroups(0, NULL) == 0 && setresgid(0, 0, 0) == 0 && setresuid(0, 0, 0) == 0))) ||
           fail_errno(error, "cannot enter its user namespace");
}

/* With no way to leave it again. */
static bool enter_image(int tree, GError **error) {
    return ((fchdir(tree) == 0 && chroot(".") == 0) || fail_errno(error, "cannot enter it")) &&
           privilege_drop_within(&(Account){.name = "root"}, RIGHTS_ANY_ACCESS, error);
}

/* They all have the first one's user namespace. An image comes alone. */
G_NORETURN static void run_mounter(const Plan *plan, const Layer *layers, size_t count,
                                   int channel) {
    g_autoptr(GError) refusal = NULL;
    g_autoptr(GVariant) files = layers->is_image ? g_variant_ref_sink(etc_own_files(plan)) : NULL;
    alarm(PATIENCE_SECONDS);
    if (dup2(channel, STDIN_FILENO) < 0)
        _exit(EXIT_FAILURE);
    if (become_mounter(layers, &refusal) && close_range(STDERR_FILENO + 1, ~0U, 0) < 0)
        error_set_errno(&refusal, "cannot close the keeper's descriptors");
    for (const Layer *layer = layers; layer < layers + count; layer++) {
        g_autoptr(GError) error = NULL;
        auto_fd tree = refusal ? -1 : mount_layer(plan, layer, &error);
        if (tree >= 0 && layer->is_image && enter_image(tree, &error))
            image_adapt(plan, files, &error);
        send_report(STDIN_FILENO, tree, refusal ? refusal : error);
    }
    _exit(EXIT_SUCCESS);
}

static int clone_own(const char *path, TreeFlags flags, GError **error) {
    uid_t own = setfsuid(0);
    auto_fd folder = open_without_links(AT_FDCWD, path);
    setfsuid(own);
    return tree_clone(folder, flags, error);
}

static bool stage_changes(const char *part, const char *staged, GError **error) {
    return layer_stage(clone_own(part, 0, error), staged, "-changes", error);
}

/* Each gets an outcome of its own, in its `error`. */
static void mount_and_stage(const Plan *plan, const Layer *layers, size_t count) {
    auto_fd_pair ends[2] = {-1, -1};
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (child == 0)
        run_mounter(plan, layers, count, ends[1]);
    for (const Layer *layer = layers; layer < layers + count; layer++) {
        g_auto(Message) report = {0};
        if (receive_report(child, ends, &report, layer->error))
            layer_stage(g_steal_fd(&report.fds[0]), layer->staged, "", layer->error);
    }
}

static bool build(const Plan *plan, Layer layer, int lower, GError **error) {
    g_autofree char *files = files_path(plan->id);
    g_autofree char *part = g_build_filename(files, layer.part, NULL);
    layer.error = error;
    if (layer_stage(lower, layer.staged, "-lower", error) &&
        stage_changes(part, layer.staged, error))
        mount_and_stage(plan, &layer, 1);
    return !*error;
}

/* The kernel wants its work folder on the same mount as the upper one. The ledger's folder lies
 * beside the homes, and no workspace can reach it. */
void layers_mount_over_home(const Plan *plan, const GPtrArray *overlays, int users) {
    g_autofree char *part = g_path_get_dirname(plan->ledger);
    g_autoptr(GArray) layers = g_array_new(false, false, sizeof(Layer));
    FOR_EACH (HomeOverlay, overlay, overlays) {
        g_autofree char *folder =
            g_strconcat(path_below(plan->ledger, part), strrchr(overlay->staged, '/'), NULL);
        Layer layer = {.folder = g_intern_string(folder),
                       .staged = overlay->staged,
                       .users = users,
                       .upper = path_below(overlay->upper, part),
                       .error = &overlay->error};
        if (stage_changes(part, overlay->staged, &overlay->error))
            g_array_append_val(layers, layer);
    }
    if (layers->len > 0)
        mount_and_stage(plan, &g_array_index(layers, Layer, 0), layers->len);
}

static int clone_project(const char *path, GError **error) {
    int tree = tree_from_host(path, TREE_READ_ONLY, -1, error);
    auto_fd whole = tree < 0 ? tree_from_host(path, TREE_READ_ONLY | TREE_SUBMOUNTS, -1, NULL) : -1;
    if (whole >= 0)
        error_add_hint(error, "Something is mounted in it, and only root can leave that out of a "
                              "layer. Unmount it, or use the back end " DAEMON_BACKEND ".");
    return tree;
}

static bool build_image(const Plan *plan, const Views *views, const char *source, int stage,
                        GError **error) {
    if (views->container_root >= 0)
        return views->stage_container(plan, views->container_root, stage, error);
    return build(plan, (Layer){SYSTEM_PART, plan->image, STAGED_IMAGE, views->maps.image, true},
                 clone_own(source, TREE_READ_ONLY, error), error);
}

bool layers_build(const Plan *plan, const Views *views, int stage, GError **error) {
    const IdMaps *maps = &views->maps;
    FOR_EACH (PlanMount, mount, plan->mounts) {
        if (mount->kind == MOUNT_IMAGE && !build_image(plan, views, mount->source, stage, error))
            return context(error, "cannot use the image %s", plan->image);
        if (plan_reviews(plan, mount) && g_str_equal(mount->destination, plan->workdir) &&
            !build(plan,
                   (Layer){REVIEW_PART, ".", STAGED_REVIEW, maps->review, .project = mount->source},
                   clone_project(mount->source, error), error))
            return context(error, "cannot put a layer over %s", mount->source);
    }
    return true;
}
