/* A command runs in a cgroup of its own, and is over when that is empty. Its caller holds the
 * other ends of its pipes, so it needs no daemon once it has started. */
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/timer.h"
#include "common/base/variant.h"
#include "common/wire/exec.h"
#include "daemon/keeper/keeper.h"

enum { COMMANDS_MAX = 256, REFUSALS_MAX = 8 };

typedef struct {
    Keeper *keeper;
    pid_t pid; /* 0 once it has been reaped */
    int pool;  /* the cgroup above its own */
    char *name;
    int cgroup;
    int cgroup_events;
    int control;
    int status;
    sd_event_source *exit_source, *control_source, *timeout_source, *empty_source;
    int exit_code;
    bool timed_out;
    bool lingers; /* what it starts may outlive it */
    guint64 known_notices;
    GString *notes;
    GPtrArray *refusals;
} Command;

void commands_add_note(Keeper *keeper, const char *note) {
    FOR_EACH (Command, command, keeper->commands)
        exec_add_note(command->notes, note);
}

static void add_refusal(Command *command, const char *note) {
    if (command->refusals->len < REFUSALS_MAX &&
        !g_ptr_array_find_with_equal_func(command->refusals, note, g_str_equal, NULL))
        g_ptr_array_add(command->refusals, g_strdup(note));
}

void commands_add_refusal(Keeper *keeper, const char *note) {
    FOR_EACH (Command, command, keeper->commands)
        if (command->pool == keeper->cgroups.commands)
            add_refusal(command, note);
}

void command_add_refusal(Keeper *keeper, const char *name, const char *note) {
    FOR_EACH (Command, command, keeper->commands)
        if (g_str_equal(command->name, name))
            add_refusal(command, note);
}

/* Its caller then has no more say. */
static void report_end(Command *command) {
    Keeper *keeper = command->keeper;
    memory_check(keeper);
    bool has_listener = command->pool == keeper->cgroups.commands;
    bool is_alone = keeper->commands->len == 1 && !command->lingers;
    scanner_settle(keeper, (is_alone ? 0 : SCAN_IS_BUSY) | (has_listener ? SCAN_TELLS : 0));
    if (has_listener)
        notices_show(keeper, command->known_notices, command->notes);
    if (command->exit_code != 0) {
        gate_drain(keeper);
        FOR_EACH (char, refusal, command->refusals)
            exec_add_note(command->notes, refusal);
    }
    if (keeper->stopping)
        exec_add_note(command->notes, "the workspace was stopped");
    exec_report_write(command->status, command->exit_code, command->timed_out, command->notes->str);

    source_clear(&command->control_source);
    fd_clear(&command->status);
    fd_clear(&command->control);
}

static void finish(Command *command) {
    Keeper *keeper = command->keeper;
    if (command->status >= 0)
        report_end(command);
    source_clear(&command->exit_source);
    source_clear(&command->timeout_source);
    source_clear(&command->empty_source);
    fd_clear(&command->cgroup);
    fd_clear(&command->cgroup_events);
    g_ptr_array_remove_fast(keeper->commands, command);
    g_string_free(command->notes, true);
    g_ptr_array_unref(command->refusals);
    g_free(command->name);
    g_free(command);
    idle_update(keeper);
    if (keeper->stopping && keeper->commands->len == 0)
        sd_event_exit(keeper->loop, EXIT_SUCCESS);
}

static bool remove_cgroup(const Command *command) {
    return unlinkat(command->pool, command->name, AT_REMOVEDIR) == 0 || errno != EBUSY;
}

static void send_signal(const Command *command, int signal) {
    if (signal == SIGKILL)
        kernel_file_write(command->cgroup, "cgroup.kill", "1");
    /* To its process group, as a terminal would; a very young command has none yet. */
    else if (command->pid > 0 && kill(-command->pid, signal) < 0)
        kill(command->pid, signal);
}

void commands_signal(Keeper *keeper, int signal) {
    FOR_EACH (Command, command, keeper->commands)
        send_signal(command, command->status < 0 ? SIGKILL : signal);
}

bool commands_are_running(const Keeper *keeper) {
    FOR_EACH (Command, command, keeper->commands)
        if (command->pool == keeper->cgroups.commands)
            return true;
    return false;
}

static int on_cgroup_event(sd_event_source *source, int fd, uint32_t events, void *command) {
    if (kernel_file_field(fd, "populated") == 0 && remove_cgroup(command))
        finish(command);
    return 0;
}

static int on_command_exit(sd_event_source *source, const siginfo_t *info, void *data) {
    Command *command = data;
    command->pid = 0;
    command->exit_code = command->timed_out ? EXIT_TIMED_OUT : exit_code_of(info);
    source_clear(&command->timeout_source);
    if (remove_cgroup(command)) {
        finish(command);
        return 0;
    }
    if (command->lingers && command->exit_code == 0 && !command->keeper->stopping)
        report_end(command);
    else
        send_signal(command, SIGKILL);
    /* A newly opened file is ready at once, so an event before this point is not missed. */
    command->cgroup_events = openat(command->cgroup, "cgroup.events", O_RDONLY | O_CLOEXEC);
    if (command->cgroup_events < 0 ||
        sd_event_add_io(command->keeper->loop, &command->empty_source, command->cgroup_events,
                        EPOLLPRI, on_cgroup_event, command) < 0)
        finish(command);
    return 0;
}

static int on_timeout(sd_event_source *source, uint64_t now, void *data) {
    Command *command = data;
    command->timed_out = true;
    send_signal(command, SIGKILL);
    return 0;
}

static int on_control(sd_event_source *source, int fd, uint32_t events, void *data) {
    Command *command = data;
    unsigned char signals[64];
    ssize_t count = read(fd, signals, sizeof signals);
    for (ssize_t i = 0; i < count; i++)
        send_signal(command, signals[i]);
    if (count == 0 || (count < 0 && errno != EAGAIN)) {
        source_clear(&command->control_source);
        send_signal(command, SIGKILL);
    }
    return 0;
}

static void on_filter_listener(int listener, const void *data) {
    const Command *command = data;
    nesting_hand_over(command->keeper, command->name, listener);
}

G_NORETURN static void run_child(const Command *command, const Message *request) {
    const Keeper *keeper = command->keeper;
    Entry entry = {
        .view = dict_bool(request->body, "agent") ? VIEW_AGENT : VIEW_OWNER,
        .cwd = dict_string(request->body, "cwd"),
        .oom_score = OOM_SCORE_COMMAND,
        .relayed = dict_bool(request->body, "shielded"),
        .stdio = {request->fds[EXEC_STDIN], request->fds[EXEC_STDOUT], request->fds[EXEC_STDERR]},
        .copy_is_mounted = dict_bool(request->body, "copy-is-mounted"),
        .id_map = keeper->maps.root,
        .image_users = keeper->maps.image,
        .on_filter_listener = keeper->plan->nesting ? NULL : on_filter_listener,
        .data = command,
    };
    g_variant_lookup(request->body, "copy-source", "&s", &entry.copy_source);
    if (request->fd_count > EXEC_SESSION) {
        entry.socket = request->fds[EXEC_SESSION];
        entry.session_options =
            g_variant_lookup_value(request->body, "options", G_VARIANT_TYPE_VARDICT);
    }
    entry.input = g_variant_lookup_value(request->body, "input", G_VARIANT_TYPE_BYTESTRING);
    entry.variables = g_variant_lookup_value(request->body, "variables", G_VARIANT_TYPE("a{ss}"));
    if (!g_variant_lookup(request->body, "argv", "^aay", &entry.argv) || !entry.argv[0])
        _exit(EXIT_CORDON_FAILED);
    sandbox_enter(keeper->sandbox, keeper->plan, &entry);
}

static bool spawn(Command *command, const Message *request, GError **error) {
    Keeper *keeper = command->keeper;
    if (keeper->stopping)
        return fail(error, ERROR_FAILED, "the command was not started");
    if (command->pool == keeper->cgroups.commands && keeper->commands->len > COMMANDS_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED,
                    "the workspace already runs %d commands; wait for one to end", COMMANDS_MAX);
    if (mkdirat(command->pool, command->name, 0755) < 0 ||
        (command->cgroup = openat(command->pool, command->name, O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail_errno(error, "cannot make the command's cgroup");
    struct clone_args arguments = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = command->cgroup};
    command->pid = (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
    if (command->pid == 0)
        run_child(command, request);
    if (command->pid < 0 && errno == EAGAIN)
        return fail(error, ERROR_LIMIT_EXCEEDED,
                    "the workspace is at its limit of tasks; end a "
                    "command, restart it, or raise limits.tasks");
    if (command->pid < 0)
        return fail_errno(error, "cannot start the command");
    if (succeeded(sd_event_add_child(keeper->loop, &command->exit_source, command->pid, WEXITED,
                                     on_command_exit, command),
                  "watch the command", error))
        return true;
    kill(command->pid, SIGKILL);
    waitpid(command->pid, NULL, 0);
    return false;
}

void command_start(Keeper *keeper, Message *request) {
    static guint64 serial;
    if (request->fd_count < EXEC_FD_COUNT)
        return;
    Command *command = g_new(Command, 1);
    *command = (Command){
        .keeper = keeper,
        .pool =
            dict_bool(request->body, "check") ? keeper->cgroups.checks : keeper->cgroups.commands,
        .name = g_strdup_printf("%" G_GUINT64_FORMAT, ++serial),
        .cgroup = -1,
        .cgroup_events = -1,
        .control = g_steal_fd(&request->fds[EXEC_CONTROL]),
        .status = g_steal_fd(&request->fds[EXEC_STATUS]),
        .exit_code = EXIT_CORDON_FAILED,
        .lingers = dict_bool(request->body, "linger"),
        .notes = g_string_new(NULL),
        .refusals = g_ptr_array_new_with_free_func(g_free),
    };
    /* What was refused or planted before now is not this command's. */
    gate_drain(keeper);
    scanner_settle(keeper, SCAN_STARTS | SCAN_IS_BUSY);
    command->known_notices = keeper->scanner.notice_count;
    singles_refresh(keeper);
    g_ptr_array_add(keeper->commands, command);
    idle_update(keeper);
    fcntl(command->control, F_SETFL, O_NONBLOCK);
    fcntl(command->status, F_SETFL, O_NONBLOCK);
    g_autofree const char **notes = dict_strings(request->body, "notes");
    for (size_t i = 0; notes[i]; i++)
        exec_add_note(command->notes, notes[i]);

    g_autoptr(GError) error = NULL;
    if (!succeeded(sd_event_add_io(keeper->loop, &command->control_source, command->control,
                                   EPOLLIN, on_control, command),
                   "watch the control pipe", &error) ||
        !sources_check(keeper, &error) || !spawn(command, request, &error)) {
        exec_add_note(command->notes, error->message);
        remove_cgroup(command);
        finish(command);
        return;
    }
    guint64 timeout = 0;
    if (g_variant_lookup(request->body, "timeout", "t", &timeout) && timeout > 0)
        timer_set(&command->timeout_source, timeout, on_timeout, command);
}
