/* It uses poll(), since epoll refuses the regular files that stdin and stdout often are. */
#include "client/terminal/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "client/terminal/ssh-agent.h"
#include "client/terminal/terminal.h"
#include "client/ui/verbs.h"
#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/quantity.h"
#include "common/wire/exec.h"

enum { TAIL_BYTES = 8192 };
enum { BULK_BYTES = 16 * CHUNK_BYTES, PIPE_CHUNKS_MAX = 64, BACKGROUND_MILLISECONDS = 100 };

static volatile sig_atomic_t control_pipe = -1;

typedef struct {
    char bytes[CHUNK_BYTES];
    size_t start;
    size_t end;
} Input;

/* From the handler itself, so that a signal gets through while stdout is blocked. */
static void forward(int number) {
    int saved = errno; /* NOLINT(bugprone-signal-handler,cert-sig30-c): saving errno is safe. */
    unsigned char byte = number;
    G_GNUC_UNUSED ssize_t written = write(control_pipe, &byte, 1);
    errno = saved;
}

static void forward_signals(int control) {
    static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    control_pipe = control;
    for (size_t i = 0; i < G_N_ELEMENTS(forwarded); i++)
        /* Under nohup, a hang-up must stay unheard. */
        if (signal(forwarded[i], forward) == SIG_IGN && forwarded[i] == SIGHUP)
            signal(SIGHUP, SIG_IGN);
    /* In the background, reading the terminal then fails rather than stopping the relay. */
    signal(SIGTTIN, SIG_IGN);
}

static bool outputs_are_one(void) {
    struct stat output;
    struct stat errors;
    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
           output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

/* Even the caller's own pipes do not cross. A workspace could open one again in the other
 * direction, through /proc, and write to a shell that reads its script from stdin. */
bool relay_open(Relay *relay, bool terminal, bool ssh_agent, bool browser, GError **error) {
    *relay = (Relay){.wants_terminal = terminal,
                     .wants_ssh_agent = ssh_agent,
                     .browser = {.listener = -1, .channel = -1}};
    for (int role = 0; role <= EXEC_SESSION; role++)
        relay->near[role] = relay->far[role] = -1;
    int session[2] = {-1, -1};
    if ((terminal || ssh_agent || browser) &&
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, session) < 0)
        return fail_errno(error, "cannot make a socket");
    relay->near[EXEC_SESSION] = session[0];
    relay->far[EXEC_SESSION] = session[1];
    /* After 2>&1, one pipe keeps the two in order. */
    bool joined = !terminal && outputs_are_one();
    for (int role = 0; role < EXEC_FD_COUNT; role++)
        if (!(joined && role == EXEC_STDERR) &&
            !exec_pipe_open(role, &relay->near[role], &relay->far[role], error))
            return false;
    return !joined ||
           (relay->far[EXEC_STDERR] = fcntl(relay->far[EXEC_STDOUT], F_DUPFD_CLOEXEC, 0)) >= 0 ||
           fail_errno(error, "cannot make a pipe");
}

/* From one pipe to another, pages move without a copy. False leaves all else to read and write. */
static bool move_pages(int from, int to) {
    enum { NAP_MICROSECONDS = 100 };
    ssize_t size = splice(from, NULL, to, NULL, MIB, SPLICE_F_NONBLOCK);
    /* Otherwise each small write wakes this process, and takes a CPU from the two at the ends. */
    if (size > 0 && size < BULK_BYTES / 2)
        usleep(NAP_MICROSECONDS);
    return size > 0;
}

/* Larger pipes mean fewer switches, but a user may have only so many. */
static void notice_bulk(Relay *relay, int role, ssize_t size) {
    if (size < CHUNK_BYTES / 2 || relay->is_bulk[role] || fcntl(role, F_GETPIPE_SZ) < 0)
        return;
    relay->is_bulk[role] = true;
    fcntl(relay->near[role], F_SETPIPE_SZ, BULK_BYTES);
    if (fcntl(role, F_GETPIPE_SZ) < BULK_BYTES)
        fcntl(role, F_SETPIPE_SZ, BULK_BYTES);
}

static void keep_tail(Tail *tail, const char *bytes, size_t size) {
    size_t skipped = size - MIN(size, TAIL_BYTES);
    tail->characters = TAIL_BYTES;
    tail_add(tail, bytes + skipped, size - skipped);
}

/* True if there may be more. Closing the pipe gives the command the SIGPIPE that it would get
 * outside. */
static bool pass_output(Relay *relay, int role, GError **error) {
    if (relay->is_bulk[role] && poll(&(struct pollfd){role, POLLOUT, 0}, 1, -1) > 0 &&
        move_pages(relay->near[role], role)) {
        tail_clear(&relay->tails[role]);
        return true;
    }
    /* On the stack, each of its pages would be probed, and cost a fault. */
    static char bytes[CHUNK_BYTES];
    ssize_t size = read(relay->near[role], bytes, sizeof bytes);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    notice_bulk(relay, role, size);
    terminal_watch_output(bytes, MAX(size, 0));
    browser_watch_output(&relay->browser, bytes, MAX(size, 0));
    keep_tail(&relay->tails[role], bytes, MAX(size, 0));
    if (size > 0 && file_write_all(role, bytes, size))
        return true;
    if (size > 0 && errno != EPIPE && !*error)
        error_set_errno(error, "cannot write the command's output");
    fd_clear(&relay->near[role]);
    return false;
}

static void pass_input(Relay *relay, Input *input) {
    bool reading = input->start == input->end;
    if (reading && relay->is_bulk[EXEC_STDIN] && move_pages(STDIN_FILENO, relay->near[EXEC_STDIN]))
        return;
    ssize_t size = reading ? read(STDIN_FILENO, input->bytes, sizeof input->bytes)
                           : write(relay->near[EXEC_STDIN], input->bytes + input->start,
                                   input->end - input->start);
    if (size == 0 || (size < 0 && errno != EINTR && errno != EAGAIN)) {
        fd_clear(&relay->near[EXEC_STDIN]);
    } else if (size > 0 && reading) {
        terminal_watch_input(input->bytes, size);
        notice_bulk(relay, EXEC_STDIN, size);
        input->start = 0;
        input->end = size;
    } else if (size > 0) {
        input->start += size;
    }
}

static bool use_terminal(Relay *relay, int master, GError **error) {
    fd_clear(&relay->near[EXEC_STDIN]);
    fd_clear(&relay->near[EXEC_STDOUT]);
    relay->near[EXEC_STDIN] = fcntl(master, F_DUPFD_CLOEXEC, 0);
    relay->near[EXEC_STDOUT] = fcntl(master, F_DUPFD_CLOEXEC, 0);
    relay->wants_terminal = false;
    fcntl(master, F_SETFL, O_NONBLOCK);
    return terminal_take(master, error);
}

static void drain_output(Relay *relay, GError **error) {
    for (int role = EXEC_STDOUT; role <= EXEC_STDERR; role++)
        for (int chunks = 0; chunks < PIPE_CHUNKS_MAX && pass_output(relay, role, error); chunks++)
            continue;
}

/* Each descriptor is taken only if it was asked for, and only once. */
static bool read_session(Relay *relay, GError **error) {
    auto_fd fd = -1;
    char word = session_receive(relay->near[EXEC_SESSION], &fd);
    if (word == SESSION_TERMINAL && relay->wants_terminal)
        return use_terminal(relay, fd, error);
    if (word == SESSION_SSH_AGENT && relay->wants_ssh_agent) {
        relay->wants_ssh_agent = false;
        ssh_agent_forward(g_steal_fd(&fd));
    } else if (word == SESSION_BROWSER && relay->browser.listener < 0) {
        relay->browser.listener = g_steal_fd(&fd);
    } else if (word == SESSION_STOPPED) {
        drain_output(relay, error);
        terminal_suspend();
        session_send(relay->near[EXEC_SESSION], SESSION_CONTINUE, -1);
    } else if (!word) {
        fd_clear(&relay->near[EXEC_SESSION]);
    }
    return true;
}

bool relay_run(Relay *relay, bool with_signals, ExecReport *report, GError **error) {
    static Input input;
    fd_clear_all(relay->far, G_N_ELEMENTS(relay->far));
    if (with_signals)
        forward_signals(relay->near[EXEC_CONTROL]);
    signal(SIGPIPE, SIG_IGN);
    bool is_over_ssh = g_getenv(OVER_SSH_VARIABLE);
    for (bool over = false; !over;) {
        bool reading = input.start == input.end && relay->near[EXEC_STDIN] >= 0;
        bool in_background = !terminal_may_read();
        struct pollfd watched[] = {
            {relay->wants_terminal || in_background ? -1
             : reading                              ? STDIN_FILENO
                                                    : relay->near[EXEC_STDIN],
             reading ? POLLIN : POLLOUT, 0},
            {relay->near[EXEC_STDOUT], POLLIN, 0},
            {relay->near[EXEC_STDERR], POLLIN, 0},
            [EXEC_CONTROL] = {is_over_ssh && relay->near[EXEC_CONTROL] >= 0 ? STDOUT_FILENO : -1},
            {relay->near[EXEC_STATUS], POLLIN, 0},
            {relay->near[EXEC_SESSION], POLLIN, 0},
            {relay->browser.listener, POLLIN, 0},
        };
        if (poll(watched, G_N_ELEMENTS(watched), in_background ? BACKGROUND_MILLISECONDS : -1) <
                0 &&
            errno != EINTR)
            return fail_errno(error, "cannot wait for the command");
        /* First, since a quick command's output is behind its terminal. */
        if (watched[EXEC_SESSION].revents) {
            if (!read_session(relay, error))
                return false;
            continue;
        }
        if (watched[EXEC_SESSION + 1].revents)
            browser_start(&relay->browser);
        if (watched[EXEC_CONTROL].revents)
            fd_clear(&relay->near[EXEC_CONTROL]);
        over = watched[EXEC_STATUS].revents != 0;
        if (reading && watched[EXEC_STDIN].revents & POLLHUP && terminal_let_go())
            fd_clear_all(relay->near, EXEC_STDOUT + 1);
        else if (watched[EXEC_STDIN].revents && !over)
            pass_input(relay, &input);
        for (int role = EXEC_STDOUT; role <= EXEC_STDERR; role++)
            if (watched[role].revents)
                pass_output(relay, role, error);
    }
    drain_output(relay, error);
    exec_report_read(relay->near[EXEC_STATUS], report);
    return !*error;
}

void relay_collect(Relay *relay, GString *output, ExecReport *report) {
    fd_clear_all(relay->far, G_N_ELEMENTS(relay->far));
    fd_clear(&relay->near[EXEC_STDIN]);
    for (bool over = false; !over;) {
        struct pollfd watched[] = {{relay->near[EXEC_STATUS], POLLIN, 0},
                                   {relay->near[EXEC_STDOUT], POLLIN, 0},
                                   {relay->near[EXEC_STDERR], POLLIN, 0}};
        poll(watched, G_N_ELEMENTS(watched), -1);
        over = watched[0].revents != 0;
        for (int role = EXEC_STDOUT; role <= EXEC_STDERR; role++) {
            char bytes[CHUNK_BYTES];
            ssize_t size = read(relay->near[role], bytes, sizeof bytes);
            g_string_append_len(output, bytes, MAX(size, 0));
            if (size == 0 || output->len > MIB)
                fd_clear(&relay->near[role]);
        }
    }
    exec_report_read(relay->near[EXEC_STATUS], report);
}

char *relay_last_output(const Relay *relay) {
    g_autofree char *output = tail_text(&relay->tails[EXEC_STDOUT]);
    g_autofree char *errors = tail_text(&relay->tails[EXEC_STDERR]);
    return g_strconcat(output, *output ? "\n" : "", errors, NULL);
}

void relay_clear(Relay *relay) {
    tail_clear(&relay->tails[EXEC_STDOUT]);
    tail_clear(&relay->tails[EXEC_STDERR]);
    control_pipe = -1;
    terminal_release();
    browser_clear(&relay->browser);
    fd_clear_all(relay->near, G_N_ELEMENTS(relay->near));
    fd_clear_all(relay->far, G_N_ELEMENTS(relay->far));
}
