#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "client/command.h"
#include "client/cp/cp.h"
#include "client/flags.h"
#include "client/remote.h"
#include "client/verbs.h"
#include "common/boundary.h"
#include "common/exec.h"
#include "common/file.h"
#include "common/own-path.h"
#include "common/path.h"

/* Makes $1 the path that was meant. */
#define EXPAND "[[ $1 != '~' && $1 != '~/'* ]] || set -- \"$HOME${1:1}\"; "

static const char probe_destination[] =
    EXPAND "[[ $1 != */ ]] || mkdir -p -- \"$1\"; [[ ! -d $1 ]] || echo folder";
static const char receive[] =
    EXPAND "[[ -d $1 ]] || set -- \"$(dirname -- \"$1\")\"; cd -- \"$1\" && exec tar -xf -";
static const char measure[] = EXPAND "du -sbH -- \"$1\" 2>/dev/null; true";
static const char send_out[] =
    EXPAND "real=$(realpath -e -- \"$1\") || exit\n"
           "[[ -d $real ]] && cd -- \"$real\" && exec tar --format=gnu --hard-dereference -cf - .\n"
           "cd -- \"${real%/*}/\" && exec tar --format=gnu --no-unquote -cf - -- \"${real##*/}\"";

typedef struct {
    const char *workspace; /* NULL for the current project's */
    const char *path;
    gboolean agent;
} Inside;

typedef struct {
    pid_t pid;
    int pipe;
} Script;

G_NORETURN static void run_remotely(const Inside *inside, char **command) {
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_strv_builder_add_many(argv, own_path(LIBEXEC_DIR "/cordon-ssh"), "exec",
                            inside->agent ? "--agent" : "--raw", "--raw", inside->workspace, NULL);
    g_strv_builder_add(argv, "--");
    g_strv_builder_addv(argv, (const char **)command);
    exec_command(g_strv_builder_end(argv), environ);
}

/* The script reads the pipe, or writes it. */
static bool script_start(Script *script, const Inside *inside, const char *text, bool reads,
                         GError **error) {
    auto_fd_pair ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC) < 0 || (script->pid = fork()) < 0)
        return fail_errno(error, "cannot start the copy");
    if (script->pid > 0) {
        script->pipe = g_steal_fd(&ends[reads]);
        return true;
    }
    char *argv[] = {"/bin/bash", "-c", (char *)text, "cordon", (char *)inside->path, NULL};
    if (dup2(reads ? ends[0] : open("/dev/null", O_RDONLY), STDIN_FILENO) < 0 ||
        (!reads && dup2(ends[1], STDOUT_FILENO) < 0))
        _exit(EXIT_CORDON_FAILED);
    fd_pair_clear(&ends);
    if (host_is_remote())
        run_remotely(inside, argv);
    _exit(command_run(&(Command){inside->workspace, argv, .raw = true, .agent = inside->agent}));
}

static int script_end(Script *script) {
    int status = -1;
    fd_clear(&script->pipe);
    TEMP_FAILURE_RETRY(waitpid(script->pid, &status, 0));
    return status;
}

static bool fail_inside(const Inside *inside, GError **error) {
    return fail(error, ERROR_FAILED, "cannot copy: the step inside the workspace failed on %s",
                inside->path);
}

static char *ask(const Inside *inside, const char *text, GError **error) {
    Script script;
    char answer[64] = "";
    if (!script_start(&script, inside, text, false, error))
        return NULL;
    G_GNUC_UNUSED ssize_t size = read(script.pipe, answer, sizeof answer - 1);
    return script_end(&script) == 0 || fail_inside(inside, error) ? g_strdup(answer) : NULL;
}

/* As cp does it, "folder/." means what is in the folder. */
static char *name_of(const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    return g_strdup(g_strv_contains((const char *[]){"/", "..", "~", NULL}, name) ? "." : name);
}

static bool copy_in(const char *source, const Inside *inside, GError **error) {
    g_autofree char *real = realpath(source, NULL);
    if (!real)
        return fail_errno(error, "cannot copy %s", source);
    g_autofree char *kind = ask(inside, probe_destination, error);
    g_autofree char *top = name_of(kind && *kind ? source : inside->path);
    Script script;
    if (!kind || !script_start(&script, inside, receive, true, error))
        return false;
    progress_begin(isatty(STDERR_FILENO) ? pack_measure(real) : 0);
    bool packed = pack(real, top, script.pipe, error);
    progress_end();
    int status = script_end(&script);
    return packed && (status == 0 || fail_inside(inside, error));
}

static GStrv mounted_folders(const Inside *inside, GError **error) {
    /* A pull may have brought links into any project. */
    if (host_is_remote())
        return g_strdupv((char *[]){(char *)g_get_home_dir(), NULL});
    g_auto(Remote) workspace = {0};
    g_autoptr(GVariant) boundary = remote_open(&workspace, inside->workspace, error)
                                       ? remote_property(&workspace, "Boundary", error)
                                       : NULL;
    return boundary ? boundary_roots(boundary) : NULL;
}

/* The user's own links are followed, but none that the workspace could have made. */
static int open_destination(const Inside *inside, const char *folder, bool create, GError **error) {
    g_auto(GStrv) mounted = mounted_folders(inside, error);
    g_auto(GStrv) names = g_strsplit(folder, "/", -1);
    g_autofree char *done = *folder == '/' ? g_strdup("/") : path_resolve("/proc/self/cwd");
    for (char **name = names; mounted && *name; name++) {
        g_autofree char *next = g_canonicalize_filename(**name ? *name : ".", done);
        bool is_link = g_file_test(next, G_FILE_TEST_IS_SYMLINK);
        if (is_link && path_is_below_any(next, mounted)) {
            error_set(error, ERROR_REFUSED, "%s is a link that the workspace could have made",
                      next);
            error_add_hint(error, "If you trust where it leads, name that place.");
            return -1;
        }
        if (create)
            mkdir(next, 0777);
        g_free(done);
        done = is_link ? path_resolve(next) : g_steal_pointer(&next);
    }
    int fd = mounted ? file_open_without_links(AT_FDCWD, done, O_PATH | O_DIRECTORY) : -1;
    if (mounted && fd < 0)
        error_set_errno(error, "cannot open %s", folder);
    return fd;
}

static bool copy_out(const Inside *inside, const char *destination, GError **error) {
    bool into = g_file_test(destination, G_FILE_TEST_IS_DIR) || g_str_has_suffix(destination, "/");
    g_autofree char *folder = into ? g_strdup(destination) : g_path_get_dirname(destination);
    g_autofree char *top = name_of(into ? inside->path : destination);
    g_autofree char *size = isatty(STDERR_FILENO) ? ask(inside, measure, error) : g_strdup("");
    Script script;
    if (!size || !script_start(&script, inside, send_out, false, error))
        return false;
    progress_begin(g_ascii_strtoull(size, NULL, 10));
    /* If nothing comes, the script has said why. */
    struct pollfd stream = {script.pipe, POLLIN, 0};
    bool has_come = TEMP_FAILURE_RETRY(poll(&stream, 1, -1)) > 0 && (stream.revents & POLLIN);
    auto_fd place = has_come ? open_destination(inside, folder, into, error) : -1;
    bool unpacked = place >= 0 && unpack(script.pipe, place, top, error);
    progress_end();
    /* The padding after the archive's end. */
    for (char rest[4096]; unpacked && read(script.pipe, rest, sizeof rest) > 0;)
        continue;
    int status = script_end(&script);
    return !*error && ((unpacked && status == 0) || fail_inside(inside, error));
}

/* A path of the host's that has a colon can start with "./". */
static bool parse_inside(char *argument, Inside *inside) {
    char *colon = strchr(argument, ':');
    if (!colon || strchr("./~", *argument))
        return false;
    *colon = '\0';
    inside->workspace = *argument ? argument : NULL;
    inside->path = colon[1] ? colon + 1 : ".";
    return true;
}

int main(int argc, char **argv) {
    Inside inside = {0};
    g_autoptr(GOptionContext) parser = flags_new(
        "cp", (const GOptionEntry[]){
                  FLAG_SWITCH("agent", 0, &inside.agent, "Act as the agent, so that ~ is its home"),
                  {0}});
    flags_parse_counted(parser, &argc, &argv, 2, 2);
    bool out = parse_inside(argv[1], &inside);
    if (out == parse_inside(argv[2], &inside))
        flags_fail("cp", "just one of the two must be inside a workspace, as NAME:PATH or :PATH");
    signal(SIGPIPE, SIG_IGN);
    g_autoptr(GError) error = NULL;
    if (out)
        copy_out(&inside, argv[2], &error);
    else
        copy_in(argv[1], &inside, &error);
    return verb_result(error);
}
