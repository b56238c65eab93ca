#include "helpers/guest/start.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/base/give-up.h"
#include "common/base/inside.h"
#include "common/wire/exec.h"

G_STATIC_ASSERT(SLOT_COUNT == SLOT_NAMESPACES + JOIN_COUNT && (int)SLOT_COUNT <= FRAME_FDS_MAX);

static bool take_fds(const Frame *frame, Start *start) {
    size_t taken = 0;
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        start->fds[slot] = -1;
        if ((start->body.asked.slots & 1U << slot) &&
            (taken == frame->fd_count || (start->fds[slot] = frame->fds[taken++]) < 0))
            return false;
    }
    return true;
}

bool start_read(const Frame *frame, Start *start) {
    return spawn_body_read(frame->body, frame->size, &start->body) && take_fds(frame, start);
}

/* With the image's own tar. */
static int unpack(int archive, const char *folder, const char *member) {
    siginfo_t end = {0};
    pid_t tar = fork();
    if (tar == 0 && dup2(archive, STDIN_FILENO) >= 0)
        exec_command((char *[]){"tar", "-xpf", "-", "--no-same-owner", "-C", (char *)folder, NULL},
                     (char *[]){"PATH=" SYSTEM_PATH, NULL});
    if (tar <= 0 || waitid(P_PID, tar, &end, WEXITED) < 0)
        give_up("cannot unpack %s", member);
    if (exit_code_of(&end) != 0)
        _exit(exit_code_of(&end));
    auto_fd at = open(folder, O_PATH | O_CLOEXEC);
    int source = openat(at, member, O_PATH | O_CLOEXEC);
    if (source < 0)
        give_up("cannot open the copy of %s", member);
    return source;
}

/* The ambient ones go with the inheritable. With an empty bounding set, uid 0 gains none either. */
void drop_capabilities(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
        if (prctl(PR_CAPBSET_DROP, capability) < 0)
            give_up("cannot drop capability %d", capability);
    if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0) < 0)
        give_up("cannot drop capabilities");
}

void start_command(const Start *start, const char *folder, void (*on_listener)(int)) {
    const int *fds = start->fds;
    /* Only a process that can be traced owns its files in /proc. Behind a door no command can trace
     * it yet, since it has more capabilities than they, or is in the user namespace above
     * theirs. */
    prctl(PR_SET_DUMPABLE, 1);
    launch_reset(fds);
    launch_set_oom_score(start->body.asked.oom_score);
    prctl(PR_SET_DUMPABLE, 0);
    if (fds[SLOT_NAMESPACES + JOIN_VIEW] >= 0) {
        launch_join(fds + SLOT_NAMESPACES);
        int listener =
            launch_load_filter(fds[SLOT_FILTER], start->body.asked.flags & SPAWN_FILTER_ASKS);
        if (listener >= 0)
            on_listener(listener);
        drop_capabilities();
    }
    launch_close_the_rest(start->body.asked.flags & SPAWN_UNPACKS
                              ? unpack(fds[SLOT_KEPT], folder, start->body.member)
                              : fds[SLOT_KEPT],
                          -1);
    launch_program(&start->body.program);
}
