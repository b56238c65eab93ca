/* Linked into the programs that `tests/run sanitized` installs, and only in a sanitized build. They
 * start each other with an empty environment, so no variable could carry these settings. */

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <systemd/sd-event.h>
#include <unistd.h>

/* The tests learn of each abort from the kernel, wherever the report's text has gone. */
#define OPTIONS "abort_on_error=1:disable_coredump=0:symbolize=0:print_stacktrace=1"

#define OWN_PID_NAMESPACE "/proc/self/ns/pid"

static pid_t first_process;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
const char *__ubsan_default_options(void);

const char *__ubsan_default_options(void) {
    return OPTIONS;
}

const char *__asan_default_options(void) {
    return OPTIONS;
}

/* ASan would warn, in a command's output, of the stack that output-relay.c gives its child. The
 * call prepares for a longjmp(), which no program here makes. */
void __wrap___asan_handle_no_return(void);
void __wrap___asan_handle_no_return(void) {
}

/* The keeper's children start in the workspace's namespace, which may have ended. */
static bool start_children_beside(void) {
    struct stat own, childrens;
    if (stat(OWN_PID_NAMESPACE, &own) < 0)
        return false;
    return (stat(OWN_PID_NAMESPACE "_for_children", &childrens) == 0 &&
            childrens.st_ino == own.st_ino) ||
           setns(open(OWN_PID_NAMESPACE, O_RDONLY | O_CLOEXEC), CLONE_NEWPID) == 0;
}

static bool has_own_proc(void) {
    char pid[16] = "";
    return readlink("/proc/self", pid, sizeof pid - 1) > 0 && strtol(pid, NULL, 10) == getpid();
}

static bool has_spare_descriptor(void) {
    return close(open("/proc/self", O_PATH | O_CLOEXEC)) == 0;
}

/* To find leaks, a child traces the program and reads /proc. The scanner's view has no /proc, a
 * user's engine keeps its gate from tracing, and a test may have left no descriptor. */
int __lsan_is_turned_off(void) {
    bool may_trace = ptrace(PTRACE_CONT, 0, NULL, NULL) < 0 && errno == ESRCH;
    return !(may_trace && getpid() == first_process && has_own_proc() && has_spare_descriptor() &&
             prctl(PR_SET_DUMPABLE, 1) == 0 && start_children_beside());
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* GLib 2.74's own allocator would hide faults in its lists and tables. It starts as GLib loads. */
static void make_glib_use_malloc(void) {
    G_GNUC_BEGIN_IGNORE_DEPRECATIONS
    g_slice_set_config(G_SLICE_CONFIG_ALWAYS_MALLOC, true);
    G_GNUC_END_IGNORE_DEPRECATIONS
}

__attribute__((used, section(".preinit_array"))) static void (*before_libraries)(void) =
    make_glib_use_malloc;

__attribute__((constructor)) static void prepare(void) {
    first_process = getpid();
    /* Leaks are found at an exit, and the gate would simply die of its stop. */
    sd_event *loop;
    if (strcmp(program_invocation_short_name, "cordon-gate") == 0 && sd_event_default(&loop) >= 0)
        sd_event_add_signal(loop, NULL, SIGTERM | SD_EVENT_SIGNAL_PROCMASK, NULL, NULL);
}
