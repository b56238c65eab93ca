#include "common/base/signals.h"

#include <stddef.h>
#include <sys/signalfd.h>

static bool change_mask(int how, const int *numbers, sigset_t *set) {
    sigemptyset(set);
    for (; *numbers; numbers++)
        sigaddset(set, *numbers);
    return sigprocmask(how, set, NULL) == 0;
}

bool signals_block_list(const int *numbers) {
    sigset_t set;
    return change_mask(SIG_BLOCK, numbers, &set);
}

int signals_watch_list(const int *numbers) {
    sigset_t set;
    return change_mask(SIG_BLOCK, numbers, &set) ? signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK)
                                                 : -1;
}

void signals_unblock_all(void) {
    sigset_t set;
    change_mask(SIG_SETMASK, &(int){0}, &set);
}
