/* cordon-scanner watch|list, with the plan's Boundary on stdin. */

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/plan/boundary.h"
#include "common/wire/answer.h"
#include "common/wire/channel.h"
#include "helpers/scanner/history.h"
#include "helpers/scanner/shim.h"

enum { BATCH_MILLISECONDS = 5, QUIET_MILLISECONDS = 200 };

Scan scan;

static void tell(const char *type, GVariantBuilder *body) {
    if (!channel_send(SCANNER_CHANNEL, type, body, NULL, 0, NULL))
        exit(EXIT_FAILURE);
}

GVariant *keeper_ask(const char *type, GVariantBuilder *body) {
    g_auto(Message) answer = {0};
    tell(type, body);
    if (!channel_receive(SCANNER_CHANNEL, &answer))
        exit(EXIT_FAILURE);
    return g_steal_pointer(&answer.body);
}

void scan_fail(const char *fix, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *cause = text_escape(raw);
    if (scan.lists_only)
        exit(helper_answer(NULL, g_error_new(CORDON_ERROR, ERROR_FAILED, "%s\n%s", cause, fix)));
    GVariantBuilder body = DICT_BUILDER;
    dict_add(&body, "cause", "s", cause);
    dict_add(&body, "fix", "s", fix);
    tell("failed", &body);
    exit(EXIT_FAILURE);
}

static bool is_waiting; /* for a moment at which no git is running */

/* Masks come first, since git takes a while. */
void scan_update(Moment moment) {
    covers_flush();
    git_hidden_update();
    /* The copies first, so that they know what the host has deleted. */
    holdings_update(MOMENT_BUSY);
    is_waiting = planted_update(moment);
    is_waiting |= holdings_update(moment);
    objects_close_all();
    /* The scanner hears of its own writes as it does of the host's. */
    if (moment == MOMENT_CALM)
        watch_catch_up();
    git_hidden_update();
    covers_flush();
    origin_save();
    is_waiting |= moment == MOMENT_BUSY && notices_have_changed();
    g_autoptr(GVariantBuilder) report = covers_report(moment != MOMENT_BUSY);
    if (report)
        tell("report", report);
}

static Moment present_moment(void) {
    return shim_is_git_running() ? MOMENT_REPORT : MOMENT_CALM;
}

static void settle(ScanRequest request) {
    if (request & SCAN_TELLS)
        notices_mark_told();
    scan.is_busy = request & SCAN_IS_BUSY;
    if (!scan.is_busy || (request & SCAN_IS_LAST))
        mount_points_leave();
    history_set_busy(scan.is_busy);
    tell("settled", NULL);
}

static int watch(void) {
    for (int fd = SCANNER_CHANNEL; fd < SCANNER_FD_END; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_DUMPABLE, 0);
    /* For a git that has ended, and for someone who opens a file that the scanner has a lease on.
     */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGIO, SIG_IGN);
    int shims = shim_listen();
    origin_load();
    notices_load();
    walk_roots();
    scan.starting = false;
    /* The keeper waits for the first scan without asking. */
    unsigned char request = SCAN_SETTLES | SCAN_TELLS;
    for (bool is_quiet = false;;) {
        scan_update(request || (is_quiet && !shim_is_git_running()) ? present_moment()
                                                                    : MOMENT_BUSY);
        if (!shim_is_git_running())
            holdings_publish_twins();
        if (request && git_hidden_busy() < 0) {
            settle(request);
            request = 0;
        }
        struct pollfd sources[] = {{SCANNER_REQUESTS, POLLIN, 0},
                                   {git_hidden_busy(), POLLIN, 0},
                                   {shims, POLLIN, 0},
                                   {SCANNER_WATCHES, POLLIN, 0}};
        is_quiet = poll(sources, G_N_ELEMENTS(sources),
                        is_waiting && !shim_is_git_running() ? QUIET_MILLISECONDS : -1) == 0;
        /* Changes wait a moment for more of their kind; a request does not. */
        poll(sources, G_N_ELEMENTS(sources) - 1, BATCH_MILLISECONDS);
        ssize_t requests = read(SCANNER_REQUESTS, &request, 1);
        if (requests == 0)
            return EXIT_SUCCESS;
        shim_serve();
        watch_catch_up();
        if (requests > 0 && (request & SCAN_STARTS)) {
            scan.is_busy = true;
            mount_points_make();
        }
    }
}

int main(int argc, char **argv) {
    GVariant *boundary = argc == 2 ? variant_from_file(STDIN_FILENO, G_VARIANT_TYPE_VARDICT) : NULL;
    if (!boundary) {
        message_print("the scanner is started by Cordon, not by hand");
        return EXIT_USAGE;
    }

    scan = (Scan){boundary, boundary_file_rules(boundary), g_str_equal(argv[1], "list"), true,
                  dict_bool(boundary, "id-mapped")};
    if (!scan.lists_only)
        return watch();
    walk_roots();
    g_autoptr(GVariantBuilder) report = covers_report(false);
    return helper_answer(g_variant_builder_end(report), NULL);
}
