/* cordon-scanner watch|list, with the plan's Boundary on stdin. */

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>

#include "common/boundary.h"
#include "common/text.h"
#include "common/variant.h"
#include "daemon/scanner/scanner.h"
#include "daemon/support/answer.h"
#include "daemon/support/channel.h"

enum { BATCH_MILLISECONDS = 5 };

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

/* Masks come first, since git takes a while. */
static void publish(void) {
    covers_flush();
    git_hidden_update();
    covers_flush();
    origin_save();
    g_autoptr(GVariantBuilder) report = covers_report();
    if (report)
        tell("report", report);
}

static int watch(void) {
    for (int fd = SCANNER_CHANNEL; fd < SCANNER_FD_END; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_DUMPABLE, 0);
    origin_load();
    walk_roots();
    scan.starting = false;
    /* The keeper waits for the first scan without asking. */
    for (bool is_awaited = true;;) {
        publish();
        struct pollfd sources[] = {{SCANNER_REQUESTS, POLLIN, 0},
                                   {git_hidden_busy(), POLLIN, 0},
                                   {SCANNER_WATCHES, POLLIN, 0}};
        if (is_awaited && git_hidden_busy() < 0) {
            tell("settled", NULL);
            is_awaited = false;
        }
        /* Changes wait a moment for more of their kind; a request does not. */
        poll(sources, G_N_ELEMENTS(sources), -1);
        poll(sources, 2, BATCH_MILLISECONDS);
        char request = 0;
        ssize_t requests = read(SCANNER_REQUESTS, &request, 1);
        if (requests == 0)
            return EXIT_SUCCESS;
        is_awaited = is_awaited || requests > 0;
        watch_catch_up();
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
    g_autoptr(GVariantBuilder) report = covers_report();
    return helper_answer(g_variant_builder_end(report), NULL);
}
