#include "helpers/review/patch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/git.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/quantity.h"
#include "common/base/text.h"
#include "helpers/review/below.h"
#include "helpers/review/commits.h"
#include "helpers/review/repository.h"
#include "helpers/review/review.h"

#define OWN_GIT(...) .argv = ARGV(GIT_PROGRAM, "--git-dir", (SCRATCH "/git"), __VA_ARGS__)

typedef enum { GROUP_GIT, GROUP_FLAGGED, GROUP_PLAIN, GROUP_COUNT } Group;

static bool is_in_repository(const char *path) {
    g_autofree char *framed = g_strconcat("/", path, "/", NULL);
    return strcasestr(framed, "/.git/") != NULL;
}

/* GROUP_COUNT for one that is only summed up. git apply refuses any path in a .git. */
static Group group_of(const Change *change) {
    if (change->class == CLASS_IGNORED || change->class == CLASS_HISTORY ||
        path_is_in_other_store(change->path))
        return GROUP_COUNT;
    if (!is_in_repository(change->path))
        return change->class == CLASS_PLAIN ? GROUP_PLAIN : GROUP_FLAGGED;
    bool is_own = review.is_repository && g_str_has_prefix(change->path, ".git/") &&
                  !is_in_repository(change->path + strlen(".git/"));
    return is_own ? GROUP_GIT : GROUP_COUNT;
}

static bool add_file(int stream, int root, const char *path, const char *name, mode_t mode) {
    g_autofree char *quoted = g_strescape(name, NULL);
    if (S_ISLNK(mode)) {
        g_autofree char *target = read_link(root, path);
        return dprintf(stream, "M 120000 inline \"%s\"\ndata %zu\n%s\n", quoted, strlen(target),
                       target) > 0;
    }
    auto_fd file = open_file(root, path);
    struct stat status;
    if (fstat(file, &status) < 0 ||
        dprintf(stream, "M %s inline \"%s\"\ndata %lld\n", mode & S_IXUSR ? "100755" : "100644",
                quoted, (long long)status.st_size) < 0)
        return false;
    errno = EAGAIN;
    for (off_t at = 0; at < status.st_size;)
        if (sendfile(stream, file, &at, status.st_size - at) <= 0)
            return false;
    return true;
}

static bool import_trees(GError **error) {
    auto_fd stream = open(SCRATCH "/trees", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    for (unsigned tree = 0; tree < 2 * GROUP_COUNT; tree++) {
        bool is_after = tree % 2;
        dprintf(stream, "commit refs/heads/%u\ncommitter Cordon <cordon@invalid> 0 +0000\ndata 0\n",
                tree);
        FOR_EACH (Change, change, review.changes) {
            mode_t mode = is_after ? change->after : change->before;
            const char *name = change->path + (tree / 2 == GROUP_GIT ? strlen(".git/") : 0);
            const char *path = change->path;
            int root = is_after ? change_source(change, &path) : review.project;
            if (group_of(change) == tree / 2 && !change->is_too_large &&
                (S_ISREG(mode) || S_ISLNK(mode)) && !add_file(stream, root, path, name, mode))
                return fail_errno(error, "cannot read %s", change->path);
        }
    }
    if (dprintf(stream, "done\n") <= 0)
        return fail_errno(error, "cannot work in the layer");
    return lseek(stream, 0, SEEK_SET) == 0 &&
           process_succeeds((Process){OWN_GIT("init", "--bare", "--template=")}, error) &&
           process_succeeds((Process){OWN_GIT("fast-import", "--done"), .input_fd = stream}, error);
}

static void add_line(GString *header, const char *title, const char *text) {
    g_autofree char *escaped = text_escape(text);
    static const char *last_title;
    if (title != last_title)
        g_string_append_printf(header, "# %s\n", title);
    last_title = title;
    g_string_append_printf(header, "#   %s\n", escaped);
}

static const char *word_for(const Change *change) {
    return !change->before ? "new" : !change->after ? "deleted" : "changed";
}

/* One line for each run of changes that share their top. */
static void add_sums(GString *header, ChangeClass class, const char *title) {
    for (guint i = 0; i < review.changes->len; i++) {
        const Change *first = review.changes->pdata[i];
        if (first->class != class || group_of(first) != GROUP_COUNT)
            continue;
        g_autofree char *top = g_strndup(first->path, first->top_length);
        unsigned files = 0;
        unsigned hosts = 0;
        guint64 bytes = 0;
        for (const Change *each = NULL;
             i < review.changes->len &&
             path_is_within((each = review.changes->pdata[i])->path, top);
             i++) {
            files += each->class == class && !S_ISDIR(each->after ? each->after : each->before);
            bytes += S_ISREG(each->after) ? each->size : 0;
            hosts += each->before && !S_ISDIR(each->before);
        }
        i--;
        g_autofree char *size = format_bytes(bytes);
        g_autofree char *lost = g_strdup_printf("; %u of the host's replaced or deleted", hosts);
        g_autofree char *line = g_strdup_printf("%s: %u file%s, %s%s", top, files,
                                                files == 1 ? "" : "s", size, hosts ? lost : "");
        add_line(header, title, line);
    }
}

static void add_flagged(GString *header) {
    FOR_EACH (Change, change, review.changes) {
        g_autofree char *line =
            g_strdup_printf("%s (%s%s)", change->path, word_for(change),
                            change->class == CLASS_PROTECTED ? "; applied only when named" : "");
        if (group_of(change) < GROUP_PLAIN &&
            !S_ISDIR(change->after ? change->after : change->before))
            add_line(header, "Look first at these, which the host may run later:", line);
    }
    add_sums(header, CLASS_PROTECTED,
             "Other repositories, with their hooks and configuration; applied only when named:");
}

static void add_what_git_omits(GString *header) {
    for (guint i = 0; i < review.changes->len; i++) {
        const Change *change = review.changes->pdata[i];
        const Change *next = i + 1 < review.changes->len ? review.changes->pdata[i + 1] : NULL;
        bool is_bare_folder = S_ISDIR(change->before) != S_ISDIR(change->after) &&
                              !(next && path_is_within(next->path, change->path));
        bool has_odd_mode =
            change->before && (change->before & S_IFMT) == (change->after & S_IFMT) &&
            ((change->before ^ change->after) & (S_ISDIR(change->after) ? ALLPERMS : ~0111U));
        g_autofree char *line =
            is_bare_folder ? g_strdup_printf("%s/ (%s)", change->path, word_for(change))
                           : g_strdup_printf("%s (mode %o to %o)", change->path,
                                             change->before & ALLPERMS, change->after & ALLPERMS);
        if (group_of(change) != GROUP_COUNT && (is_bare_folder || has_odd_mode))
            add_line(header,
                     "Empty folders and modes, which apply carries and a patch cannot:", line);
    }
}

/* A sparse file costs the workspace nothing, but git would copy all of it. */
static void leave_out_large_files(GString *header) {
    guint64 room = GIB;
    FOR_EACH (Change, change, review.changes) {
        if (group_of(change) == GROUP_COUNT || !S_ISREG(change->after))
            continue;
        if ((change->is_too_large = change->size > MIN(room, 256 * MIB)))
            add_line(header, "Too large for the patch, but applied with the rest:", change->path);
        else
            room -= change->size;
    }
}

static bool write_header(int to, GError **error) {
    g_autoptr(GString) header = g_string_new(NULL);
    g_auto(GStrv) commits = commits_describe();
    add_flagged(header);
    FOR_EACH (Change, change, review.changes)
        if (change->conflict && !change->stays_in_git && change->class != CLASS_HISTORY)
            add_line(header,
                     "The host has changed these too, so apply refuses them:", change->path);
    FOR_EACH (Change, change, review.changes)
        if (change->stays_in_git && !S_ISDIR(change->after ? change->after : change->before))
            add_line(header,
                     "These arrive in their commits, and not in the host's tree:", change->path);
    for (char **line = commits; *line; line++)
        add_line(header, "Commits:", *line);
    add_sums(header, CLASS_IGNORED, "Ignored by git and not shown, but applied with the rest:");
    add_what_git_omits(header);
    leave_out_large_files(header);
    return file_write_all(to, header->str, header->len) ||
           fail_errno(error, "cannot write the diff");
}

static bool write_git_settings(int to, GError **error) {
    g_autofree char *patch =
        process_check((Process){OWN_GIT("diff-tree", "-p", "--src-prefix=a/.git/",
                                        "--dst-prefix=b/.git/", "0", "1")},
                      error);
    g_auto(GStrv) lines = g_strsplit(patch ? patch : "", "\n", -1);
    for (char **line = lines; *line; line++)
        dprintf(to, "# %s\n", *line);
    return patch != NULL;
}

bool patch_write(int to, bool only_summary, GError **error) {
    if (!write_header(to, error))
        return false;
    g_setenv("GIT_CONFIG_GLOBAL", "/dev/null", true);
    g_setenv("GIT_CONFIG_NOSYSTEM", "1", true);
    if (!import_trees(error) || (!only_summary && !write_git_settings(to, error)))
        return false;
    for (Group group = GROUP_FLAGGED; group < GROUP_COUNT; group++) {
        g_autofree char *before = g_strdup_printf("%u", 2 * group);
        g_autofree char *after = g_strdup_printf("%u", 2 * group + 1);
        if (!process_succeeds(
                (Process){OWN_GIT("diff-tree", "-r",
                                  only_summary ? "--compact-summary" : "--binary", before, after),
                          .output_fd = to},
                error))
            return false;
    }
    return true;
}
