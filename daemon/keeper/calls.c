#include "daemon/keeper/calls.h"

#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "common/base/error.h"
#include "common/base/process.h"
#include "common/plan/remedy.h"
#include "common/wire/exec.h"
#include "daemon/keeper/socketcall.h"

/* From Linux 6.6. The caller waits, so its CPU is the quickest place for the answer. */
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, __u64)
#define WAKES_ON_SAME_CPU 1UL

struct Calls {
    const Keeper *keeper;
    Notes *notes;
    int ends[2]; /* commands send their listeners on the second */
};

Calls *calls_new(const Keeper *keeper, Notes *notes) {
    Calls *calls = g_new(Calls, 1);
    *calls = (Calls){keeper, notes, {-1, -1}};
    return calls;
}

static bool makes_socket(const char *name) {
    return g_str_has_prefix(name, "socket");
}

/* What common programs try by habit, and do without:
 *
 * - libuv, and so Node, asks for rings of these two sizes (its src/unix/linux.c).
 * - sudo, ss, libudev and others ask for netlink families, and outside a packet socket needs
 * root. */
static bool is_probe(const char *name, const struct seccomp_data *call) {
    guint32 first = (guint32)call->args[0];
    if (g_str_equal(name, "io_uring_setup"))
        return first == 64 || first == 256;
    return makes_socket(name) && (first == AF_NETLINK || first == AF_PACKET);
}

static char *describe(const Plan *plan, const char *name, const struct seccomp_data *call) {
    if (g_strv_contains(ARGV("unshare", "clone", "setns", "open_tree"), name)) {
        g_autofree char *remedy = account_is_for_roots_projects(plan->owner)
                                      ? g_strdup("that is refused in root's projects")
                                      : remedy_by_flags(plan_lasting_name(plan), "--nesting");
        return g_strdup_printf("a program tried to make a sandbox of its own (%s), which needs "
                               "sandbox.nesting: true; %s",
                               name, remedy);
    }
    guint32 request = (guint32)call->args[1];
    g_autofree char *detail =
        g_str_equal(name, "ioctl") ? g_strdup(request == TIOCSTI || request == TIOCLINUX
                                                  ? " to type on the terminal"
                                                  : " to change a file's attributes")
        : makes_socket(name) && call->args[0] != AF_UNSPEC
            ? g_strdup_printf(" for the address family %u", (guint32)call->args[0])
            : g_strdup("");
    return g_strdup_printf("a program tried the system call %s%s, which the workspace refuses; no "
                           "setting allows it",
                           name, detail);
}

static int on_question(sd_event_source *source, int listener, uint32_t events, void *data) {
    const Calls *calls = data;
    struct seccomp_notif question = {0};
    if (!(events & EPOLLIN)) {
        sd_event_source_disable_unref(source);
    } else if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &question) == 0) {
        const DoorParts *door_parts = calls->keeper->door_parts;
        if (door_parts && door_parts->take_writing_call(calls->keeper, listener, &question))
            return 0;
        const struct seccomp_data *call = &question.data;
        g_autofree char *name = seccomp_syscall_resolve_num_arch(call->arch, call->nr);
        name = name ? name : g_strdup_printf("%d", call->nr);
        if (g_str_equal(name, "socketcall")) {
            guint64 family = AF_UNSPEC;
            if (socketcall_answer(calls->keeper, listener, &question, &family))
                return 0;
            /* Where socket() has it. */
            question.data.args[0] = family;
        }
        g_autofree char *note = describe(calls->keeper->plan, name, call);
        const char *command = NULL;
        sd_event_source_get_description(source, &command);
        notes_add_refusal(calls->notes, command, note,
                          is_probe(name, call) ? TELL_NEVER : TELL_ALWAYS);
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
              &(struct seccomp_notif_resp){.id = question.id,
                                           .error = makes_socket(name) ? -EAFNOSUPPORT : -EPERM});
    }
    return 0;
}

static int on_listener(sd_event_source *channel, int fd, uint32_t events, void *calls) {
    char command[sizeof "18446744073709551615"] = {0};
    auto_fd listener = packet_receive(fd, command, sizeof command - 1);
    sd_event_source *source = NULL;
    if (listener >= 0 && sd_event_add_io(sd_event_source_get_event(channel), &source, listener,
                                         EPOLLIN, on_question, calls) >= 0) {
        ioctl(g_steal_fd(&listener), SET_LISTENER_FLAGS, WAKES_ON_SAME_CPU);
        sd_event_source_set_io_fd_own(source, true);
        sd_event_source_set_description(source, command);
    }
    return 0;
}

void calls_hand_over(const Calls *calls, const char *command, int listener) {
    packet_send(calls->ends[1], command, strlen(command), listener);
}

bool calls_watch(Calls *calls, GError **error) {
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, calls->ends) < 0)
        return fail_errno(error, "cannot make a socket");
    return succeeded(
        sd_event_add_io(calls->keeper->loop, NULL, calls->ends[0], EPOLLIN, on_listener, calls),
        "watch the filter", error);
}
