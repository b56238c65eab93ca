/* cordon-scanner MODE, with the plan's Boundary on stdin:
 *
 *     wait    scans once the keeper says so, and then watches
 *     ahead   the same, and surveys the folders until then
 *     watch   scans at once, for the keeper of an older release
 *     list    only prints what it finds */

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

#include "common/base/variant.h"
#include "common/plan/boundary.h"
#include "common/wire/answer.h"
#include "common/wire/channel.h"
#include "helpers/scanner/events.h"
#include "helpers/scanner/git-hidden.h"
#include "helpers/scanner/handover.h"
#include "helpers/scanner/held/holding.h"
#include "helpers/scanner/held/mount-points.h"
#include "helpers/scanner/history/history.h"
#include "helpers/scanner/shim-server.h"
#include "helpers/scanner/state/covers.h"
#include "helpers/scanner/state/notices.h"
#include "helpers/scanner/state/origin.h"
#include "helpers/scanner/state/scan.h"
#include "helpers/scanner/survey.h"
#include "helpers/scanner/update.h"
#include "helpers/scanner/walk.h"

enum { BATCH_MILLISECONDS = 5, LULL_MILLISECONDS = 50, QUIET_MILLISECONDS = 200 };

static Moment present_moment(void) {
    return scan.is_git_running ? MOMENT_REPORT : MOMENT_CALM;
}

static struct {
    bool is_ahead;
    bool has_old_keeper;
    bool hands_over;
} mode;

static void settle(ScanRequest request) {
    if (request & SCAN_TELLS)
        notices_mark_told();
    if (scan.is_busy)
        scan.quiet_since = file_time_now();
    scan.is_busy = request & SCAN_IS_BUSY;
    if (!scan.is_busy || (request & SCAN_IS_LAST))
        mount_points_leave();
    history_set_busy(scan.is_busy);
    bool leaves = mode.hands_over && (request & SCAN_IS_LAST);
    if (leaves)
        handover_leave();
    if (!(mode.has_old_keeper ? channel_send : channel_send_short)(SCANNER_CHANNEL, SCAN_SETTLED,
                                                                   NULL, NULL, 0, NULL))
        exit(EXIT_FAILURE);
    if (leaves)
        exit(EXIT_SUCCESS);
}

static void survey(void) {
    if (mode.hands_over)
        handover_take();
    walk_ahead();
}

/* False if the workspace is not wanted after all. */
static bool wait_for_keeper(void) {
    char request = 0;
    if (mode.is_ahead)
        survey();
    poll(&(struct pollfd){SCANNER_REQUESTS, POLLIN, 0}, 1, -1);
    if (read(SCANNER_REQUESTS, &request, 1) != 1)
        return false;
    if (!mode.is_ahead && mode.hands_over)
        survey();
    survey_catch_up();
    return true;
}

static int watch(void) {
    for (int fd = SCANNER_CHANNEL; fd < SCANNER_FD_END; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_DUMPABLE, 0);
    /* For a git that has ended, and for someone who opens a file that the scanner has a lease
     * on. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGIO, SIG_IGN);
    if (!mode.has_old_keeper && !wait_for_keeper())
        return EXIT_SUCCESS;
    int shims = shim_listen();
    scan.quiet_since = file_time_now();
    origin_load();
    notices_load();
    walk_roots();
    scan.starting = false;
    /* The keeper waits for the first scan without asking. */
    unsigned char request = SCAN_SETTLES | SCAN_TELLS;
    for (bool is_quiet = false, is_tidy = false;;) {
        scan_update(request || (is_quiet && !scan.is_git_running) ? present_moment() : MOMENT_BUSY);
        if (!scan.is_git_running)
            holdings_publish_twins();
        if (request && git_hidden_busy() < 0) {
            settle(request);
            request = 0;
        }
        struct pollfd sources[] = {{SCANNER_REQUESTS, POLLIN, 0},
                                   {git_hidden_busy(), POLLIN, 0},
                                   {shims, POLLIN, 0},
                                   {SCANNER_WATCHES, POLLIN, 0}};
        /* What the first scan took is freed in a lull, since that is slow in a large tree. */
        if (!is_tidy && poll(sources, G_N_ELEMENTS(sources), LULL_MILLISECONDS) == 0) {
            if (!mode.hands_over)
                survey_discard();
            malloc_trim(0);
            is_tidy = true;
        }
        is_quiet = poll(sources, G_N_ELEMENTS(sources),
                        scan_is_waiting() && !scan.is_git_running ? QUIET_MILLISECONDS : -1) == 0;
        /* Changes wait a moment for more of their kind; a request does not. */
        poll(sources, G_N_ELEMENTS(sources) - 1, BATCH_MILLISECONDS);
        ssize_t requests = read(SCANNER_REQUESTS, &request, 1);
        if (requests == 0)
            return EXIT_SUCCESS;
        shim_serve();
        events_catch_up();
        if (requests > 0 && (request & SCAN_STARTS)) {
            scan.is_busy = true;
            holdings_show_pending();
        }
    }
}

int main(int argc, char **argv) {
    GVariant *boundary = argc == 2 ? variant_from_file(STDIN_FILENO, G_VARIANT_TYPE_VARDICT) : NULL;
    if (!boundary) {
        message_print("the scanner is started by Cordon, not by hand");
        return EXIT_USAGE;
    }

    scan = (Scan){boundary_read(boundary), boundary_file_rules(boundary),
                  g_str_equal(argv[1], "list"), true};
    mode.is_ahead = g_str_equal(argv[1], "ahead");
    mode.has_old_keeper = g_str_equal(argv[1], "watch");
    mode.hands_over = handover_is_possible();
    if (!scan.lists_only)
        return watch();
    walk_roots();
    return helper_answer(covers_report(false), NULL);
}
