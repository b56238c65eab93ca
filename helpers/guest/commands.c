#include "helpers/guest/commands.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/clock.h"
#include "common/wire/exec.h"
#include "helpers/guest/processes.h"
#include "helpers/guest/reaper.h"

/* How long the end of a killed command waits for a caller who does not read its output. */
enum { PATIENCE_MILLISECONDS = 1000 };

/* A command has the guest's uid, so it can kill its reaper, as `kill -9 -1` does. Its processes
 * then become the guest's children. The guest itself waits for the first, and then kills the
 * strays. */
typedef struct Command {
    struct Command *next;
    uint32_t id;
    bool is_check, is_held;
    pid_t reaper, first; /* each 0 once it has ended */
    int socket;
    int news, value; /* the last that there is for the keeper; 0 before any */
    int told;
    time_t killed_at; /* milliseconds, or 0 */
} Command;

static struct {
    GuestLink *link;
    int events, signals;
    Command *commands;
    bool is_frozen;
    Pids stopped;
} guest;

static time_t now_milliseconds(void) {
    return monotonic_usec() / 1000;
}

static bool watch(int operation, int fd, Command *command) {
    return epoll_ctl(guest.events, operation, fd, &(struct epoll_event){EPOLLIN, {command}}) == 0;
}

int commands_open(GuestLink *link) {
    guest.link = link;
    guest.events = epoll_create1(EPOLL_CLOEXEC);
    guest.signals = processes_watch_signals(SIGCHLD);
    return watch(EPOLL_CTL_ADD, guest.signals, NULL) ? guest.events : -1;
}

void commands_spawn(const Frame *frame) {
    GuestSpawn asked = {0};
    memcpy(&asked, frame->body, MIN(frame->size, sizeof asked));
    bool is_check = asked.flags & SPAWN_IS_CHECK;
    Command *command = allocate(sizeof *command);
    *command =
        (Command){guest.commands, frame->id, is_check, guest.is_frozen && !is_check, .socket = -1};
    guest.commands = command;
    auto_fd_pair ends[2] = {-1, -1};
    pid_t reaper = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 &&
                           watch(EPOLL_CTL_ADD, ends[0], command)
                       ? fork()
                       : -1;
    if (reaper == 0)
        reaper_run(frame, ends[1], command->is_held);
    if (reaper < 0) {
        command->news = GUEST_FAILED;
        command->value = errno;
        return;
    }
    command->reaper = reaper;
    command->socket = g_steal_fd(&ends[0]);
}

static void order(const Command *command, unsigned char byte) {
    send(command->socket, &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void commands_signal(uint32_t id, int number) {
    for (Command *command = guest.commands; command; command = command->next) {
        if (command->id != id || number <= 0 || number >= NSIG)
            continue;
        if (number == SIGKILL && !command->killed_at)
            command->killed_at = now_milliseconds();
        /* An order is lost if the socket is full, which this one must not be. */
        if (command->reaper && number == SIGKILL)
            shutdown(command->socket, SHUT_WR);
        else if (command->reaper)
            order(command, number);
        else if (command->first && (number == SIGKILL || kill(-command->first, number) < 0))
            kill(command->first, number);
    }
}

static void close_socket(Command *command) {
    if (command->socket >= 0)
        watch(EPOLL_CTL_DEL, command->socket, NULL);
    fd_clear(&command->socket);
}

static void read_reports(Command *command) {
    while (command->socket >= 0) {
        Report report = {0};
        Frame listener = {GUEST_LISTENER, command->id};
        ssize_t size = socket_read(command->socket, &report, sizeof report, &listener);
        /* A reaper that ends with an order unread resets the socket, ahead of its last report. */
        if (size < 0 && errno == ECONNRESET)
            continue;
        if (size < 0 && errno == EAGAIN)
            return;
        if (size != sizeof report) {
            close_socket(command);
        } else if (report.type == GUEST_LISTENER) {
            if (guest.link)
                guest_link_send(guest.link, &listener);
        } else if (report.type == REPORT_FIRST_PID) {
            command->first = report.value;
        } else {
            command->first = 0;
            command->news = report.type;
            command->value = report.value;
        }
        fd_clear_all(listener.fds, listener.fd_count);
    }
}

static void note_exit(Command *command, int exit_code) {
    command->first = 0;
    if (command->news)
        return;
    command->news = GUEST_EXITED;
    command->value = exit_code;
}

static Command *find_by_reaper(pid_t pid) {
    Command *command = guest.commands;
    while (command && command->reaper != pid)
        command = command->next;
    return command;
}

static void on_child(const siginfo_t *end) {
    Command *own = find_by_reaper(end->si_pid);
    if (end->si_code == CLD_STOPPED) {
        if (own)
            kill(own->reaper, SIGCONT);
    } else if (own) {
        read_reports(own);
        own->reaper = 0;
        if (!own->first ||
            waitid(P_PID, own->first, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) < 0)
            note_exit(own, exit_code_of(end));
        else if (own->killed_at)
            kill(own->first, SIGKILL);
    } else {
        for (Command *command = guest.commands; command; command = command->next) {
            read_reports(command);
            if (command->first == end->si_pid)
                note_exit(command, exit_code_of(end));
        }
    }
}

/* The guest's children, but for reapers, and the first processes that have lost theirs. */
static void list_strays(Pids *strays) {
    auto_pids children = {0};
    pids_add_children(&children, getpid());
    for (size_t i = 0; i < children.count; i++) {
        const Command *command = guest.commands;
        while (command && command->reaper != children.all[i] && command->first != children.all[i])
            command = command->next;
        if (!command)
            pids_add(strays, children.all[i]);
    }
}

static void sweep(Command *command) {
    auto_pids strays = {0};
    list_strays(&strays);
    if (strays.count == 0)
        command->news = GUEST_ENDED;
    processes_kill(&strays);
}

/* A caller takes the report to mean that all output is in its pipes. */
static bool tell_keeper(Command *command) {
    if (!guest.link)
        command->told = command->news;
    bool is_overdue =
        command->killed_at && now_milliseconds() - command->killed_at >= PATIENCE_MILLISECONDS;
    if (command->news != command->told &&
        (is_overdue || guest_link_is_drained(guest.link, command->id))) {
        guest_link_send(guest.link, &(Frame){command->news, command->id, command->value});
        command->told = command->news;
    }
    return command->news == command->told;
}

int commands_work(void) {
    struct epoll_event ready[64];
    int count = epoll_wait(guest.events, ready, G_N_ELEMENTS(ready), 0);
    for (int i = 0; i < count; i++) {
        struct signalfd_siginfo received;
        if (ready[i].data.ptr)
            read_reports(ready[i].data.ptr);
        else if (read(guest.signals, &received, sizeof received) > 0)
            for (siginfo_t end = {0};
                 waitid(P_ALL, 0, &end, WEXITED | WSTOPPED | WNOHANG | __WALL) == 0 && end.si_pid;
                 end.si_pid = 0)
                on_child(&end);
    }
    int timeout = -1;
    for (Command **at = &guest.commands; *at;) {
        Command *command = *at;
        if (command->news == GUEST_EXITED && !command->reaper)
            sweep(command);
        if (!tell_keeper(command) && command->killed_at)
            timeout = PATIENCE_MILLISECONDS / 4;
        if (command->reaper || (command->told != GUEST_ENDED && command->told != GUEST_FAILED)) {
            at = &command->next;
            continue;
        }
        *at = command->next;
        close_socket(command);
        free(command);
    }
    return timeout;
}

void commands_hang_up(void) {
    guest.link = NULL;
    commands_freeze(false);
    for (const Command *command = guest.commands; command; command = command->next)
        if (!command->news)
            commands_signal(command->id, command->is_check ? SIGKILL : SIGHUP);
    for (int timeout = commands_work(); guest.commands; timeout = commands_work())
        poll(&(struct pollfd){guest.events, POLLIN, 0}, 1, timeout);
}

static void stop_all(void) {
    auto_pids pids = {0};
    list_strays(&pids);
    for (const Command *command = guest.commands; command; command = command->next)
        if (command->reaper && !command->is_check)
            pids_add_children(&pids, command->reaper);
        else if (command->first && !command->is_check)
            pids_add(&pids, command->first);
    processes_stop(&pids, &guest.stopped);
}

void commands_freeze(bool frozen) {
    enum { ROUNDS_MAX = 100 };
    guest.is_frozen = frozen;
    /* A reaper may be about to fork, and a process may lose its parent during a round. */
    for (size_t round = 0, before = SIZE_MAX; frozen && round < ROUNDS_MAX; round++) {
        bool are_begun = true;
        for (Command *command = guest.commands; command; command = command->next) {
            read_reports(command);
            are_begun &= command->first || command->news || command->is_held;
        }
        if (are_begun && before == guest.stopped.count)
            return;
        if (!are_begun)
            usleep(1000);
        before = are_begun ? guest.stopped.count : SIZE_MAX;
        stop_all();
    }
    if (frozen)
        return;
    processes_resume(&guest.stopped);
    for (Command *command = guest.commands; command; command = command->next) {
        if (command->is_held)
            order(command, ORDER_BEGIN);
        command->is_held = false;
    }
}
