/* The keeper's side of the scanner: see scan-protocol.h. Without its scanner a workspace could see
 * the next secret that the host writes, so the two end together. */

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/confine/privilege.h"
#include "common/plan/boundary.h"
#include "daemon/keeper/keeper.h"

enum { PATIENCE_MILLISECONDS = 50000, SHOWN_BYTES_MAX = 256 * 1024 };

static bool prepare_child(const Keeper *keeper, const int *fds, int settings, GError **error) {
    int moved[SCANNER_FD_END - SCANNER_CHANNEL];
    for (size_t i = 0; i < G_N_ELEMENTS(moved); i++)
        moved[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, SCANNER_FD_END);
    if (setns(keeper->scanner.view, CLONE_NEWNS) < 0 || dup2(settings, STDIN_FILENO) < 0)
        return fail_errno(error, "cannot enter the scanner's view");
    for (size_t i = 0; i < G_N_ELEMENTS(moved); i++)
        if (dup2(moved[i], SCANNER_CHANNEL + (int)i) < 0)
            return fail_errno(error, "cannot set up the scanner's descriptors");
    umask(022);
    /* A sender fails once its uid has more descriptors in flight than this. Commands get half. */
    struct rlimit files = {0};
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) < 0)
        return fail_errno(error, "cannot raise the scanner's limit on open files");
    return close_range(SCANNER_FD_END, ~0U, CLOSE_RANGE_CLOEXEC) == 0 &&
           privilege_drop(keeper->plan->owner, error);
}

/* Outside the workspace's PID namespace, where nothing in it can be signalled or traced from. */
static bool spawn(const Keeper *keeper, const int *fds, GError **error) {
    g_autoptr(GVariant) boundary = g_variant_ref_sink(plan_describe(keeper->plan));
    auto_fd settings = variant_in_memory(boundary);
    auto_fd opened = open(SCANNER_PROGRAM, O_PATH | O_CLOEXEC);
    auto_fd program = fcntl(opened, F_DUPFD_CLOEXEC, SCANNER_FD_END);
    if (settings < 0 || program < 0 || setns(keeper->host.processes, CLONE_NEWPID) < 0)
        return fail_errno(error, "cannot run " SCANNER_PROGRAM);
    pid_t pid = fork();
    if (pid == 0) {
        g_autoptr(GError) failure = NULL;
        if (prepare_child(keeper, fds, settings, &failure))
            fexecve(program, (char *[]){"cordon-scanner", "watch", NULL},
                    (char *[]){"PATH=/usr/bin:/bin", NULL});
        message_print(failure ? failure->message : "cannot run " SCANNER_PROGRAM);
        _exit(EXIT_FAILURE);
    }
    return (pid > 0 && setns(keeper->sandbox[SANDBOX_PID], CLONE_NEWPID) == 0) ||
           fail_errno(error, "cannot start the scanner");
}

static bool take_report(Keeper *keeper, GVariant *report, GError **error) {
    g_autoptr(GVariant) covers = g_variant_lookup_value(report, "covers", G_VARIANT_TYPE("a(sss)"));
    if (!covers || g_variant_get_size(report) > 2 * SHOWN_BYTES_MAX)
        return fail(error, ERROR_FAILED, "the scanner's report is not sound");
    GVariantBuilder shown = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    FOR_EACH_CHILD (cover, covers)
        g_variant_builder_add_value(&shown, cover_describe(cover));
    g_clear_pointer(&keeper->scanner.covers, g_variant_unref);
    keeper->scanner.covers = g_variant_ref_sink(g_variant_builder_end(&shown));
    g_free(keeper->scanner.warning);
    keeper->scanner.warning = text_escape(dict_string(report, "warning"));
    notices_take(keeper, report);
    peers_publish(keeper);
    return true;
}

static bool handle(Keeper *keeper, const Message *message, GError **error) {
    g_auto(GVariantBuilder) answer = DICT_BUILDER;
    FileIdentity file;
    if (message_is(message, "report"))
        return take_report(keeper, message->body, error);
    if (message_is(message, "covers")) {
        g_autoptr(GVariant) list =
            g_variant_lookup_value(message->body, "list", G_VARIANT_TYPE("a" COVER_FORMAT));
        if (!covers_apply(keeper, list, error))
            return false;
        singles_refresh(keeper);
    } else if (g_variant_lookup(message->body, "file", IDENTITY_FORMAT, &file.device, &file.inode,
                                &file.born, &file.size, &file.modified)) {
        dict_add(&answer, "origin", "u",
                 writes_find_origin(keeper, &file,
                                    (gint64)dict_number(message->body, "examined-at"),
                                    (gint64)dict_number(message->body, "since")));
    } else if (message_is(message, "failed")) {
        return fail(error, ERROR_FAILED, "%s", dict_string(message->body, "cause")) ||
               hint(error, "%s", dict_string(message->body, "fix"));
    } else {
        return true;
    }
    return channel_send(keeper->scanner.channel, "answer", &answer, NULL, 0, error);
}

static bool receive(Keeper *keeper, bool *settled, GError **error) {
    g_auto(Message) message = {0};
    if (!channel_receive(keeper->scanner.channel, &message))
        return fail(error, ERROR_FAILED,
                    "its scanner has ended, so new secrets would not be hidden") ||
               hint(error, "cordon start brings it back.");
    *settled = message_is(&message, "settled");
    return handle(keeper, &message, error);
}

static bool is_readable(const Keeper *keeper, int milliseconds) {
    return TEMP_FAILURE_RETRY(
               poll(&(struct pollfd){keeper->scanner.channel, POLLIN, 0}, 1, milliseconds)) > 0;
}

static int on_message(sd_event_source *source, int fd, uint32_t events, void *keeper) {
    g_autoptr(GError) error = NULL;
    bool settled = false;
    /* A wait for the scanner may have taken the message since the loop saw it. */
    if (is_readable(keeper, 0) && !receive(keeper, &settled, &error))
        keeper_fail(keeper, error);
    return 0;
}

static bool wait_until_settled(Keeper *keeper, GError **error) {
    for (bool settled = false; !settled;) {
        if (!is_readable(keeper, PATIENCE_MILLISECONDS))
            return fail(error, ERROR_FAILED, "the scan for secrets took over %d s",
                        PATIENCE_MILLISECONDS / 1000) ||
                   hint(error, "Mount a narrower folder, or one on a faster disk.");
        if (!receive(keeper, &settled, error))
            return false;
    }
    return true;
}

void scanner_settle(Keeper *keeper, ScanRequest request) {
    g_autoptr(GError) error = NULL;
    if (keeper->scanner.view < 0)
        return;
    unsigned char byte = SCAN_SETTLES | request | (keeper->service.launcher ? SCAN_IS_BUSY : 0);
    /* If it has ended, its last words are the better error. */
    G_GNUC_UNUSED ssize_t written = write(keeper->scanner.requests, &byte, 1);
    if (!wait_until_settled(keeper, &error))
        keeper_fail(keeper, error);
}

bool scanner_spawn(Keeper *keeper, GError **error) {
    Scanner *scanner = &keeper->scanner;
    auto_fd_pair channel[2] = {-1, -1};
    auto_fd_pair requests[2] = {-1, -1};
    auto_fd watches = -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0 ||
        pipe2(requests, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(error, "cannot make a socket");
    if (!watchers_open(&watches, &keeper->writes.events, error) ||
        !spawn(keeper, (int[]){channel[1], requests[0], watches}, error))
        return false;
    scanner->channel = g_steal_fd(&channel[0]);
    scanner->requests = g_steal_fd(&requests[1]);
    return true;
}

bool scanner_watch(Keeper *keeper, GError **error) {
    if (keeper->scanner.view < 0)
        return true;
    if (!writes_watch(keeper, error) || !wait_until_settled(keeper, error))
        return false;
    FOR_EACH (Notice, notice, keeper->scanner.notices)
        notice->is_shown = true;
    return succeeded(
        sd_event_add_io(keeper->loop, NULL, keeper->scanner.channel, EPOLLIN, on_message, keeper),
        "watch the scanner", error);
}
