/* cordon-init: PID 1 of a workspace, once its views are built. It is linked statically, since an
 * image may have another C library, and so that it takes next to no memory. */
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(void) {
    /* The kernel reaps the children of a process that ignores SIGCHLD. */
    if (signal(SIGCHLD, SIG_IGN) == SIG_ERR || prctl(PR_SET_DUMPABLE, 0) < 0 ||
        prctl(PR_SET_NAME, "cordon-init") < 0)
        return 1;
    for (;;)
        pause();
}
