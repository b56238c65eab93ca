#include "helpers/guest/attachment.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/timerfd.h>

#include "common/base/give-up.h"
#include "common/wire/guest-messages.h"
#include "common/wire/resident.h"
#include "helpers/guest/isolation.h"

enum { PORTS_MAX = 256, GATE_MESSAGE_MAX = 4096 };
/* In `events`. A listener's is its port. */
enum { WATCH_RESIDENT = 1 << 16, WATCH_GATE, WATCH_TIMER };

static struct {
    GuestLink *link;
    int events, resident, gate, timer, parent, memory;
    struct {
        unsigned number;
        int fds[2];
    } ports[PORTS_MAX];
    uint64_t frames, kills;
    int silent_beats;
} attachment = {.gate = -1};

static uint64_t count_memory_kills(void) {
    char text[512] = "";
    const char *line =
        pread(attachment.memory, text, sizeof text - 1, 0) > 0 ? strstr(text, "oom_kill ") : NULL;
    return line ? strtoull(line + strlen("oom_kill "), NULL, 10) : 0;
}

/* A runtime may kill the process that it started when its stream breaks, and does not end that
 * stream before. So that process only waits for attachment_end(). */
static void leave_parent(void) {
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0)
        give_up("the guest cannot start");
    close(ends[child > 0]);
    if (child > 0)
        _exit((int)read(ends[0], &(char){0}, 1));
    attachment.parent = ends[1];
    setsid();
}

void attachment_begin(const char *token, bool has_gate) {
    Frame namespaces = {0};
    leave_parent();
    int resident = attachment.resident = resident_connect(RESIDENT_SOCKET);
    if (resident < 0 || poll(&(struct pollfd){resident, POLLIN, 0}, 1, -1) < 0 ||
        socket_read(resident, &(char){0}, 1, &namespaces) != 1 ||
        send(resident, token, strlen(token), MSG_NOSIGNAL) < 0)
        give_up("cannot reach the workspace's first process");
    if (has_gate && (attachment.gate = resident_connect(RESIDENT_GATE_SOCKET)) < 0)
        give_up("cannot reach the gate");
    isolation_enter(&namespaces);
    attachment.memory = open("/sys/fs/cgroup/memory.events", O_RDONLY | O_CLOEXEC);
    if (attachment.memory < 0)
        attachment.memory = open("/sys/fs/cgroup/memory/memory.oom_control", O_RDONLY | O_CLOEXEC);
    attachment.kills = count_memory_kills();
}

static bool watch(int fd, uint32_t what) {
    uint64_t both = (uint64_t)fd << 32 | what;
    return epoll_ctl(attachment.events, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){EPOLLIN, {.u64 = both}}) == 0;
}

int attachment_open(GuestLink *link) {
    const struct itimerspec beat = {{HEARTBEAT_SECONDS, 0}, {HEARTBEAT_SECONDS, 0}};
    attachment.link = link;
    attachment.events = epoll_create1(EPOLL_CLOEXEC);
    attachment.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (timerfd_settime(attachment.timer, 0, &beat, NULL) < 0 ||
        !watch(attachment.timer, WATCH_TIMER) || !watch(attachment.resident, WATCH_RESIDENT) ||
        (attachment.gate >= 0 && !watch(attachment.gate, WATCH_GATE)))
        give_up("the guest cannot start");
    return attachment.events;
}

static size_t find_port(unsigned number) {
    size_t place = 0;
    while (place < PORTS_MAX && attachment.ports[place].number != number)
        place++;
    return place;
}

/* Gives 0, or an errno. There may be no IPv6. */
static int open_port(unsigned number) {
    size_t place = find_port(0);
    if (find_port(number) < PORTS_MAX)
        return 0;
    int listener = place < PORTS_MAX ? loopback_listen(number, false) : -1;
    if (listener < 0)
        return place < PORTS_MAX ? errno : EMFILE;
    attachment.ports[place].number = number;
    int *fds = attachment.ports[place].fds;
    watch(fds[0] = listener, number);
    watch(fds[1] = loopback_listen(number, true), number);
    return 0;
}

static void close_port(size_t place) {
    if (place == PORTS_MAX || attachment.ports[place].number == 0)
        return;
    int *fds = attachment.ports[place].fds;
    for (int i = 0; i < 2; i++)
        epoll_ctl(attachment.events, EPOLL_CTL_DEL, fds[i], NULL);
    fd_clear_all(fds, 2);
    attachment.ports[place].number = 0;
}

static void accept_at(int listener, unsigned port) {
    auto_fd connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    uint32_t channel = connection >= 0 ? guest_link_offer(attachment.link, connection, NULL) : 0;
    if (channel)
        guest_link_send(attachment.link, &(Frame){GUEST_ACCEPTED, channel, (int32_t)port});
}

/* As channel.h has it: a packet holds the size, and a file in memory the message. */
static int send_to_gate(const Frame *frame) {
    auto_fd file = memfd_create("message", MFD_CLOEXEC);
    bool is_sent = write(file, frame->body, frame->size) == (ssize_t)frame->size &&
                   socket_write(attachment.gate, &frame->size, sizeof frame->size, &file, 1) > 0;
    return is_sent ? 0 : errno;
}

static bool read_gate(void) {
    for (;;) {
        char body[GATE_MESSAGE_MAX];
        Frame packet = {0};
        ssize_t size = socket_read(attachment.gate, &(size_t){0}, sizeof(size_t), &packet);
        if (size <= 0)
            return size < 0 && errno == EAGAIN;
        size = packet.fd_count == 1 ? pread(packet.fds[0], body, sizeof body, 0) : 0;
        fd_clear_all(packet.fds, packet.fd_count);
        if (size > 0)
            guest_link_send(attachment.link, &(Frame){GUEST_GATE, .body = body, .size = size});
    }
}

bool attachment_take(const Frame *frame) {
    Frame answer = {GUEST_ANSWER, frame->id};
    if (frame->type == GUEST_LISTEN)
        answer.value = open_port(frame->value);
    else if (frame->type == GUEST_GATE)
        answer.value = send_to_gate(frame);
    else if (frame->type == GUEST_UNLISTEN)
        close_port(find_port(frame->value));
    else if (frame->type != GUEST_ALIVE)
        return false;
    if (frame->id)
        guest_link_send(attachment.link, &answer);
    return true;
}

static bool beat(void) {
    uint64_t frames = guest_link_count_frames(attachment.link);
    G_GNUC_UNUSED ssize_t size = read(attachment.timer, &(uint64_t){0}, sizeof(uint64_t));
    attachment.silent_beats = frames == attachment.frames ? attachment.silent_beats + 1 : 0;
    attachment.frames = frames;
    guest_link_send(attachment.link, &(Frame){GUEST_ALIVE});
    return attachment.silent_beats < KEEPERS_SILENCE_SECONDS / HEARTBEAT_SECONDS;
}

bool attachment_work(void) {
    struct epoll_event ready[64];
    int count = epoll_wait(attachment.events, ready, G_N_ELEMENTS(ready), 0);
    for (int i = 0; i < count; i++) {
        uint32_t what = (uint32_t)ready[i].data.u64;
        if (what < WATCH_RESIDENT)
            accept_at((int)(ready[i].data.u64 >> 32), what);
        else if (what == WATCH_RESIDENT || !(what == WATCH_GATE ? read_gate() : beat()))
            return false;
    }
    uint64_t kills = count_memory_kills();
    if (kills > attachment.kills)
        guest_link_send(attachment.link,
                        &(Frame){GUEST_MEMORY_KILLS, .value = (int32_t)(kills - attachment.kills)});
    attachment.kills = kills;
    return true;
}

void attachment_end(void) {
    for (size_t place = 0; place < PORTS_MAX; place++)
        close_port(place);
    dup2(STDIN_FILENO, STDERR_FILENO);
    fd_clear_all((int[]){attachment.events, attachment.resident, attachment.gate, attachment.timer,
                         attachment.parent},
                 5);
}
