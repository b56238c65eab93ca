#include "daemon/keeper/native/carry.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/wire/carry-messages.h"
#include "daemon/keeper/native/owners-program.h"

enum { PATIENCE_SECONDS = 40, WARNINGS_MAX = 32, WARNING_CHARACTERS = 1000 };
enum { REPORT_BYTES_MAX = 4 * 1024 * 1024 };

/* As a mount of its own: the owner can take the descriptor, and must not get above the folder. */
static int open_alone(const char *path) {
    auto_fd folder = open_without_links(AT_FDCWD, path);
    return tree_clone(folder, 0, NULL);
}

static int farewell = -1;

/* systemd kills all else once the keeper has gone. Before that, the process that shares logins must
 * take them out of the homes. */
static void wait_for_logins(void) {
    enum { PATIENCE_MILLISECONDS = 2000 };
    struct ucred maker = {0};
    getsockopt(farewell, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){sizeof maker});
    if (maker.pid == getpid() && shutdown(farewell, SHUT_WR) == 0)
        poll(&(struct pollfd){farewell, POLLIN}, 1, PATIENCE_MILLISECONDS);
}

G_NORETURN static void run_child(const Keeper *keeper, bool waits, int output, int socket,
                                 int agents_home) {
    const Plan *plan = keeper->plan;
    g_autofree char *indexes = indexes_path(plan->owner->uid);
    const int fds[CARRY_FD_END] = {
        [STDIN_FILENO] = variant_in_memory(keeper->boundary),
        [STDOUT_FILENO] = output,
        [STDERR_FILENO] = STDERR_FILENO,
        [CARRY_OWNERS_HOME] = open_alone(plan_stored_home(plan, VIEW_OWNER)),
        [CARRY_AGENTS_HOME] = agents_home,
        [CARRY_INDEXES] = open_alone(indexes),
        [CARRY_KEEPER] = socket,
    };
    owners_program_exec(plan->owner, CARRY_PROGRAM, waits ? CARRY_IN_STEPS : NULL, fds,
                        CARRY_FD_END, PATIENCE_SECONDS);
}

bool carry_begin(const Keeper *keeper, bool waits, Carry *carry, GError **error) {
    static bool says_farewell;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a socket");
    auto_fd far = ends[1];
    farewell = ends[0];
    /* Before the fork, since a spare's claim may move that folder before the child has run. */
    auto_fd agents_home = open_alone(plan_stored_home(keeper->plan, VIEW_AGENT));
    says_farewell = says_farewell || atexit(wait_for_logins) == 0;
    if (!says_farewell || (carry->output = file_in_memory("", 0)) < 0 || (carry->pid = fork()) < 0)
        return fail_errno(error, "cannot run " CARRY_PROGRAM);
    if (carry->pid == 0)
        run_child(keeper, waits, carry->output, far, agents_home);
    return true;
}

void carry_allow(Carry *carry, CarryStep step) {
    for (; carry->allowed < step; carry->allowed++)
        send(farewell, "", 1, MSG_NOSIGNAL);
}

void carry_cancel(Carry *carry) {
    if (carry->pid <= 0)
        return;
    kill(carry->pid, SIGKILL);
    waitpid(carry->pid, NULL, 0);
    fd_clear(&carry->output);
    fd_clear(&farewell);
    *carry = (Carry){0};
}

/* The views share it. */
static int open_rest(int covers, size_t number, const char *text) {
    g_autofree char *name = g_strdup_printf("rest-%zu", number);
    uid_t own = setfsuid(0);
    auto_fd file = openat(covers, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    bool is_there = file >= 0 ? file_write_all(file, text, strlen(text)) : errno == EEXIST;
    int rest = is_there ? open_without_links(covers, name) : -1;
    setfsuid(own);
    return rest;
}

/* One that has gone since needs no mask. In a layer, a workspace can close a folder on the way, and
 * open it again later, so that folder then gets the mask. */
static bool mask(int covers, const char *destination, size_t number, const char *rest,
                 GError **error) {
    struct stat status;
    g_autofree char *path = g_strdup(destination);
    auto_fd target = open_without_links(AT_FDCWD, path);
    while (target < 0 && errno == EACCES && strrchr(path, '/') > path) {
        *strrchr(path, '/') = '\0';
        target = open_without_links(AT_FDCWD, path);
    }
    if (target < 0 || fstat(target, &status) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ||
               fail_errno(error, "cannot open it");
    bool is_folder = S_ISDIR(status.st_mode);
    auto_fd cover =
        *rest && !is_folder ? open_rest(covers, number, rest) : view_open_mask(covers, is_folder);
    auto_fd tree = tree_clone(cover, TREE_READ_ONLY, error);
    return tree >= 0 && tree_attach(tree, target, error);
}

static bool mask_in_view(const Keeper *keeper, View view, const CarryReport *report,
                         GError **error) {
    const Plan *plan = keeper->plan;
    const char *const *paths = report->hidden;
    keeper_enter_view(keeper->sandbox[view]);
    int covers = keeper->covers[view];
    for (size_t i = 0; paths[i]; i++) {
        if (i >= CARRY_HIDDEN_MAX || !report->rests[i] || !path_is_normal(paths[i]))
            return fail(error, ERROR_FAILED, "the list of secrets in toolchains is not sound");
        FOR_EACH (PlanMount, mount, plan->mounts) {
            g_autofree char *destination =
                plan_mount_is_carried(mount)
                    ? path_rebase(paths[i], mount->source, mount->destination)
                    : NULL;
            if (destination && plan_mount_showing(plan, view, destination) == mount &&
                !mask(covers, destination, i, report->rests[i], error))
                return context(error, "cannot hide %s", paths[i]);
        }
    }
    return true;
}

static GVariant *wait_for_report(Carry *carry) {
    auto_fd output = carry->output;
    int status = -1;
    /* The owner can stop it, and it would then never end. */
    return waitpid(carry->pid, &status, WUNTRACED) > 0 && status == 0
               ? variant_copy_from_file(output, G_VARIANT_TYPE_VARDICT, REPORT_BYTES_MAX)
               : NULL;
}

bool carry_finish(const Keeper *keeper, Carry *carry, GError **error) {
    g_autoptr(GVariant) dict = wait_for_report(carry);
    g_auto(CarryReport) report = carry_report_read(dict);
    if (!dict)
        return fail(error, ERROR_FAILED,
                    "reading your settings and toolchains failed, or took over %d s",
                    PATIENCE_SECONDS) ||
               hint(error, "--carry none and --toolchains none do without them.");
    if (report.error) {
        error_from_variant(error, report.error);
        return false;
    }
    for (size_t i = 0; report.warnings[i] && i < WARNINGS_MAX; i++) {
        g_autofree char *start = g_strndup(report.warnings[i], WARNING_CHARACTERS);
        g_ptr_array_add(keeper->warnings, text_escape(start));
    }
    if (!report.hidden[0])
        return true;
    keeper_act_as_owner(keeper);
    bool are_hidden = mask_in_view(keeper, VIEW_OWNER, &report, error) &&
                      mask_in_view(keeper, VIEW_AGENT, &report, error);
    keeper_return_to_host(keeper);
    return are_hidden;
}
