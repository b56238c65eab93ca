#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "client/cp/cp.h"
#include "client/create/command.h"
#include "client/ui/flags.h"
#include "client/ui/verbs.h"
#include "common/base/file.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/wire/exec.h"

/* Makes $1 the path that was meant. */
#define EXPAND "[[ $1 != '~' && $1 != '~/'* ]] || set -- \"$HOME${1:1}\"; "

/* Each probe prints the fields of a Probe, with a NUL after each. */
#define DESCRIBE                                                                                   \
    "describe() { [[ -d " OWN_DIR " ]] && own=1; printf '%s\\0' "                                  \
    "\"$(stat -Lc %d:%i -- \"$1\" 2>/dev/null)\" \"$own\" \"$2\"; }; "

enum { PROBE_PATH, PROBE_IDENTITY, PROBE_COVERS, PROBE_DETAIL, PROBE_FIELDS };

/* The path is the folder that gets the copy. The detail says whether $1 is that, and so whether the
 * copy is called $2. */
static const char probe_destination[] = EXPAND DESCRIBE
    "if [[ -d $1 || $1 == */ ]]; then realpath -zm -- \"$1\" && describe \"$1/$2\" folder\n"
    "else realpath -ze -- \"$(dirname -- \"$1\")\" && describe \"$1\"; fi";
/* With a $2, the detail is the size. */
static const char probe_source[] = EXPAND DESCRIBE
    "realpath -ze -- \"$1\" && describe \"$1\" \"${2:+$(du -sbH -- \"$1\" 2>/dev/null)}\"";
static const char receive[] = "mkdir -p -- \"$1\" && cd -- \"$1\" && exec tar --ignore-zeros -xf -";
static const char send_out[] =
    "[[ -d $1 ]] && cd -- \"$1\" && exec tar --format=gnu --sparse --hard-dereference -cf - .\n"
    "cd -- \"${1%/*}/\" && exec tar --format=gnu --sparse --no-unquote -cf - -- \"${1##*/}\"";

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

/* `words` is the script, $1 and perhaps $2. It reads the pipe, or writes it. */
static bool script_start(Script *script, const Inside *inside, const char *const *words, bool reads,
                         GError **error) {
    auto_fd_pair ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC) < 0 || (script->pid = fork()) < 0)
        return fail_errno(error, "cannot start the copy");
    if (script->pid > 0) {
        script->pipe = g_steal_fd(&ends[reads]);
        return true;
    }
    char *argv[] = {"/bin/bash",      "-c", (char *)words[0], "cordon", (char *)words[1],
                    (char *)words[2], NULL};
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

/* The workspace is started by this, and only then knows its covers. */
static GStrv probe(Copying *copying, const Inside *inside, const char *text, const char *argument,
                   GError **error) {
    Script script;
    char answer[3 * PATH_MAX];
    size_t size = 0;
    if (!script_start(&script, inside, ARGV(text, inside->path, argument), false, error))
        return NULL;
    for (ssize_t count = 0; (count = read(script.pipe, answer + size, sizeof answer - size)) > 0;)
        size += count;
    g_autoptr(GBytes) bytes = g_bytes_new(answer, size);
    g_auto(GStrv) fields = text_split_at_nuls(bytes);
    if (script_end(&script) != 0 || g_strv_length(fields) != PROBE_FIELDS ||
        !path_is_normal(fields[PROBE_PATH])) {
        fail_inside(inside, error);
        return NULL;
    }
    copying->has_covers = *fields[PROBE_COVERS] != '\0';
    return workspace_load(&copying->workspace, inside->workspace, inside->agent, error)
               ? g_steal_pointer(&fields)
               : NULL;
}

static bool is_in_place(const Copying *copying, const char *identity_inside) {
    g_autofree char *origin = workspace_origin(&copying->workspace, copying->inside, NULL);
    struct stat status;
    if (host_is_remote() || g_strcmp0(origin, copying->outside) != 0 ||
        stat(copying->outside, &status) < 0)
        return false;
    g_autofree char *identity =
        g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return g_str_equal(identity, identity_inside);
}

/* As cp does it, "folder/." means what is in the folder. */
static char *name_of(const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    return g_strdup(g_strv_contains((const char *[]){"/", "..", "~", NULL}, name) ? "." : name);
}

static bool copy_in(Copying *copying, const char *source, const Inside *inside, GError **error) {
    if (!(copying->outside = realpath(source, NULL)))
        return fail_errno(error, "cannot copy %s", source);
    g_autofree char *name = name_of(source);
    g_auto(GStrv) found = probe(copying, inside, probe_destination, name, error);
    if (!found)
        return false;
    g_autofree char *top = name_of(*found[PROBE_DETAIL] ? source : inside->path);
    copying->inside = g_canonicalize_filename(top, found[PROBE_PATH]);
    copying->is_in_place = is_in_place(copying, found[PROBE_IDENTITY]);
    g_auto(Objection) objection = object_to_copy_in(copying, "");
    if (objection.reason)
        return objection_report(&objection, copying->inside, true, error);
    Script script;
    if (!script_start(&script, inside, ARGV(receive, found[PROBE_PATH]), true, error))
        return false;
    progress_begin(isatty(STDERR_FILENO) ? pack_measure(copying->outside) : 0);
    bool packed = pack(copying, top, script.pipe, error);
    progress_end();
    int status = script_end(&script);
    return packed && (status == 0 || fail_inside(inside, error));
}

/* The user's own links are followed, but none that the workspace could have made. */
static char *resolve_destination(const Workspace *workspace, const char *folder, GError **error) {
    /* A pull may have brought links into any project. */
    char *home[] = {(char *)g_get_home_dir(), NULL};
    char **mounted = host_is_remote() ? home : workspace->rules->roots;
    g_auto(GStrv) names = g_strsplit(folder, "/", -1);
    g_autofree char *done = *folder == '/' ? g_strdup("/") : path_resolve("/proc/self/cwd");
    for (char **name = names; *name; name++) {
        g_autofree char *next = g_canonicalize_filename(**name ? *name : ".", done);
        bool is_link = g_file_test(next, G_FILE_TEST_IS_SYMLINK);
        if (is_link && path_is_below_any(next, mounted)) {
            error_set(error, ERROR_REFUSED, "%s is a link that the workspace could have made",
                      next);
            error_add_hint(error, "If you trust where it leads, name that place.");
            return NULL;
        }
        g_free(done);
        done = is_link ? path_resolve(next) : g_steal_pointer(&next);
    }
    return g_steal_pointer(&done);
}

static int open_destination(const char *folder, bool create) {
    g_auto(GStrv) names = g_strsplit(folder, "/", -1);
    int fd = open("/", O_PATH | O_CLOEXEC);
    for (char **name = names + 1; *name && **name && fd >= 0; name++) {
        auto_fd parent = fd;
        if (create)
            mkdirat(parent, *name, 0777);
        fd = file_open_without_links(parent, *name, O_PATH | O_DIRECTORY);
    }
    return fd;
}

static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
static volatile sig_atomic_t interruption;
static Script sender;

/* Ends the stream, so that the copy fails as any other and removes its temporary files. */
static void interrupt(int number) {
    interruption = number;
    if (sender.pipe >= 0) {
        kill(sender.pid, SIGKILL);
        dup2(open("/dev/null", O_RDONLY), sender.pipe);
    }
}

static void catch_interruptions(void) {
    for (size_t i = 0; i < G_N_ELEMENTS(ending_signals); i++)
        if (signal(ending_signals[i], interrupt) == SIG_IGN)
            signal(ending_signals[i], SIG_IGN);
}

static bool overlaps(const Copying *copying) {
    g_autofree char *origin = workspace_origin(&copying->workspace, copying->inside, NULL);
    return origin && !host_is_remote() && !copying->is_in_place &&
           (path_is_within(origin, copying->outside) || path_is_within(copying->outside, origin));
}

static int open_spool(int folder) {
    g_autofree char *name = staging_name();
    int spool = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (spool >= 0)
        unlinkat(folder, name, 0);
    return spool;
}

/* Reads the stream to its end. `spool` is -1 to keep none of it. */
static bool drain(int spool, GError **error) {
    char bytes[64 * 1024];
    for (ssize_t count = 0; (count = read(sender.pipe, bytes, sizeof bytes)) > 0;)
        if (spool >= 0 && !file_write_all(spool, bytes, count))
            return fail_errno(error, "cannot store the copy");
    return true;
}

static bool take_stream(const Copying *copying, int spool, Staging *staging, const char *top,
                        GError **error) {
    /* If nothing comes, the script has said why. */
    struct pollfd stream = {sender.pipe, POLLIN, 0};
    if (TEMP_FAILURE_RETRY(poll(&stream, 1, -1)) <= 0 || !(stream.revents & POLLIN))
        return false;
    if (spool < 0)
        return unpack(copying, sender.pipe, staging, top, error) && drain(-1, error);
    return drain(spool, error) && !interruption && lseek(spool, 0, SEEK_SET) == 0 &&
           unpack(copying, spool, staging, top, error);
}

static bool copy_out(Copying *copying, const Inside *inside, const char *destination,
                     GError **error) {
    bool into = g_file_test(destination, G_FILE_TEST_IS_DIR) || g_str_has_suffix(destination, "/");
    g_autofree char *written = into ? g_strdup(destination) : g_path_get_dirname(destination);
    g_autofree char *name = name_of(inside->path);
    g_autofree char *top = name_of(into ? inside->path : destination);
    g_auto(GStrv) found =
        probe(copying, inside, probe_source, isatty(STDERR_FILENO) ? "measure" : NULL, error);
    g_autofree char *folder =
        found ? resolve_destination(&copying->workspace, written, error) : NULL;
    if (!folder)
        return false;
    copying->inside = g_strdup(found[PROBE_PATH]);
    copying->outside = g_canonicalize_filename(top, folder);
    copying->is_renamed = !g_str_equal(name, top);
    copying->is_in_place = is_in_place(copying, found[PROBE_IDENTITY]);
    copying->overlaps = overlaps(copying);
    g_auto(Staging) staging = {open_destination(folder, into)};
    if (staging.destination < 0)
        return fail_errno(error, "cannot open %s", written);
    /* Then tar must have read everything before anything is written. */
    auto_fd spool = copying->overlaps ? open_spool(staging.destination) : -1;
    if (copying->overlaps && spool < 0)
        return fail_errno(error, "cannot write in %s", written);
    if (!script_start(&sender, inside, ARGV(send_out, copying->inside), false, error))
        return false;
    catch_interruptions();
    progress_begin(g_ascii_strtoull(found[PROBE_DETAIL], NULL, 10));
    bool unpacked = take_stream(copying, spool, &staging, top, error);
    progress_end();
    int status = script_end(&sender);
    if (unpacked && status == 0 && !interruption)
        return staging_commit(&staging, error);
    if (!*error)
        fail_inside(inside, error);
    return staging.waiting && hint(error, "No file that was there has been replaced.");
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
    Copying copying = {0};
    if (out)
        copy_out(&copying, &inside, argv[2], &error);
    else
        copy_in(&copying, argv[1], &inside, &error);
    workspace_clear(&copying.workspace);
    g_free(copying.inside);
    g_free(copying.outside);
    if (interruption) {
        signal(interruption, SIG_DFL);
        raise(interruption);
    }
    return verb_result(error);
}
