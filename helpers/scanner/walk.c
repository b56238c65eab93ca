/* Decides what each entry of a folder is. At the start that is one walk of the whole tree, in which
 * a file whose name no rule could match costs no system call. */

#include "helpers/scanner/walk.h"

#include <dirent.h>
#include <fcntl.h>

#include "common/base/file.h"
#include "common/base/path.h"
#include "helpers/scanner/git-files.h"
#include "helpers/scanner/git-hidden.h"
#include "helpers/scanner/git-rebase.h"
#include "helpers/scanner/held/holding.h"
#include "helpers/scanner/history/history.h"
#include "helpers/scanner/named.h"
#include "helpers/scanner/renames.h"
#include "helpers/scanner/state/covers.h"
#include "helpers/scanner/state/link-targets.h"
#include "helpers/scanner/state/notices.h"
#include "helpers/scanner/state/origin.h"
#include "helpers/scanner/state/places.h"
#include "helpers/scanner/state/planted.h"
#include "helpers/scanner/state/watches.h"
#include "helpers/scanner/survey.h"

#define VIRTUALENV_RULE "default: .env*"

static const char *const git_stores[] = {"objects", "refs", "logs", "lfs", "rr-cache", NULL};

static void take_entry(const Folder *folder, const char *name, unsigned char type);

static const char *rule_from(const GPtrArray *list, const Found *found, const char *otherwise) {
    const Pattern *pattern = file_rules_match(scan.rules, list, found->path, S_ISDIR(found->mode));
    if (!pattern || pattern->negated)
        return pattern ? NULL : otherwise;
    g_autofree char *rule = pattern_describe(pattern);
    return g_intern_string(rule);
}

/* A virtualenv is often called .env. Only its own entries are spared, since anyone can mark a
 * folder as one. */
static bool is_part_of_virtualenv(const Found *found) {
    static const char *const parts[] = {"bin",        "lib",          "lib64",
                                        "include",    "share",        "pyvenv.cfg",
                                        ".gitignore", "CACHEDIR.TAG", NULL};
    const Folder *folder = found->folder;
    return g_strcmp0(folder->hidden_by, VIRTUALENV_RULE) == 0 &&
           folder->hidden_length == strlen(folder->path) && g_strv_contains(parts, found->name);
}

static const char *hiding_rule(const Found *found) {
    const char *inherited = is_part_of_virtualenv(found) ? NULL : found->folder->hidden_by;
    return rule_from(scan.rules->hiding, found,
                     inherited ? inherited : links_rule_for(found->path, COVER_HIDE));
}

/* Its own rule, and not that of a folder around it. */
static const char *protecting_rule(const Found *found) {
    const char *git = git_rule_for(found->folder, found->name, S_ISDIR(found->mode));
    return rule_from(scan.rules->protecting, found,
                     git ? git : links_rule_for(found->path, COVER_PROTECT));
}

static bool may_be_named(const Folder *folder, const char *name) {
    return folder->role != ROLE_DEPENDENCIES &&
           (folder->hidden_by || folder->protected_by || file_rules_may_name(scan.rules, name) ||
            git_may_name(folder, name) || links_may_name(name));
}

static bool needs_a_look(const Folder *folder, const char *name, unsigned char type) {
    return !(type == DT_LNK || (type == DT_REG && !scan.boundary.id_mapped)) ||
           may_be_named(folder, name);
}

typedef void (*TakeFunc)(const Folder *folder, const char *name, unsigned char type);

/* False if the folder can be listed but not entered. readdir() would cost three more calls each. */
static bool walk_entries(const Folder *folder, int fd, TakeFunc take) {
    enum { BUFFER = 16384 };
    g_autofree char *buffer = g_malloc(BUFFER);
    bool entered = false;
    ssize_t size = 0;
    while ((size = getdents64(fd, buffer, BUFFER)) > 0) {
        for (const struct dirent64 *entry = (void *)buffer; (const char *)entry < buffer + size;
             entry = (const void *)((const char *)entry + entry->d_reclen)) {
            const char *name = entry->d_name;
            if (g_str_equal(name, ".") || g_str_equal(name, "..") ||
                !needs_a_look(folder, name, entry->d_type))
                continue;
            if (!entered && faccessat(fd, ".", X_OK, 0) < 0)
                return false;
            entered = true;
            take(folder, name, entry->d_type);
        }
    }
    return size == 0;
}

/* Room for a name, and for the longer path that it may have inside. */
static bool is_too_deep(const char *folder) {
    return strlen(folder) > PATH_MAX - 4 * NAME_MAX;
}

static void walk(const Folder *folder) {
    if (scan.starting && folder->role == ROLE_FILES && !folder->hidden_by &&
        !folder->protected_by && survey_found_plain(folder->path))
        return;
    bool too_deep = is_too_deep(folder->path);
    if (!too_deep)
        watch_add(folder, NULL);
    auto_fd fd =
        too_deep ? -1 : file_open_without_links(AT_FDCWD, folder->path, O_RDONLY | O_DIRECTORY);
    if (fd >= 0 && walk_entries(folder, fd, take_entry)) {
        if (scan.met_closed)
            planted_unmark(folder->path);
        return;
    }
    if (!too_deep && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
        return;
    if (!path_is_below_any(folder->path, scan.rules->roots))
        scan_fail("Let its owner list it, or mount a narrower folder.",
                  "cannot look for secrets in %s: %s", folder->path, strerror(errno));
    if (!too_deep && !scan.starting)
        scan_fail_on_fault(folder->path);
    /* Or a workspace could close a folder, and open it again after the next start. */
    if (scan.starting)
        cover_add(folder->path, COVER_HIDE,
                  too_deep ? "it lies too deep to scan" : "it cannot be listed", S_IFDIR);
    named_take_unexamined(folder->path);
}

static bool holds_root(const char *folder) {
    for (char **root = scan.rules->roots; *root; root++)
        if (path_is_within(*root, folder) && !g_str_equal(*root, folder))
            return true;
    return false;
}

/* A folder that holds something of the workspace's own is checked file by file. */
static bool is_wholly_the_hosts(const char *path, const GPtrArray *list) {
    return (scan.starting ? !origin_has_own_within(path) : cover_find(path) != NULL) &&
           !file_rules_lift_within(scan.rules, list, path);
}

static Role role_of(const Found *found) {
    Role around = found->folder->role;
    const char *parent = found->folder->path;
    /* A submodule or a worktree can have any name. */
    if (around == ROLE_DEPENDENCIES ||
        (around == ROLE_FILES && is_dependency_folder(found->name)) ||
        (around == ROLE_GIT && g_strv_contains(git_stores, found->name) &&
         !g_str_has_suffix(parent, "/worktrees") && !g_str_has_suffix(parent, "/modules") &&
         (!strstr(parent, "/modules") || folder_has_entry(parent, "HEAD"))))
        return ROLE_DEPENDENCIES;
    return g_str_equal(found->name, ".git") ? ROLE_GIT : around;
}

static void take_folder(const Found *found) {
    Folder folder = *found->folder;
    folder.path = found->path;
    folder.role = role_of(found);
    if (found->folder->role != ROLE_DEPENDENCIES) {
        folder.hidden_by = hiding_rule(found);
        if (!found->folder->hidden_by)
            folder.hidden_length = strlen(found->path);
        bool is_virtualenv = g_strcmp0(folder.hidden_by, VIRTUALENV_RULE) == 0 &&
                             folder_has_entry(found->path, "pyvenv.cfg");
        if (folder.hidden_by && !is_virtualenv &&
            is_wholly_the_hosts(found->path, scan.rules->hiding) && !holds_root(found->path)) {
            cover_add(found->path, COVER_HIDE, folder.hidden_by, S_IFDIR);
            return;
        }
        const char *rule = folder.protected_by ? NULL : protecting_rule(found);
        if (rule) {
            folder.protected_by = rule;
            folder.protected_length = strlen(found->path);
            if (is_wholly_the_hosts(found->path, scan.rules->protecting))
                holding_protect(found->path, rule, S_IFDIR);
        }
        if (folder.hidden_by && folder.role == ROLE_DEPENDENCIES)
            folder.role = ROLE_FILES;
    }
    if (folder.role != ROLE_DEPENDENCIES || scan.boundary.id_mapped)
        walk(&folder);
}

static void take_file(Found *found) {
    const Folder *folder = found->folder;
    if (scan.boundary.id_mapped)
        named_take_set_id(found);
    if (folder->role == ROLE_DEPENDENCIES)
        return;
    if (S_ISSOCK(found->mode)) {
        named_take_socket(found);
        return;
    }
    if (S_ISLNK(found->mode))
        named_take_linked_folder(found);
    /* First, so that being hidden does not keep a planted file from being reported. */
    const char *rule = NULL;
    if (folder->protected_by && rule_from(scan.rules->protecting, found, folder->protected_by)) {
        g_autofree char *top = g_strndup(found->path, folder->protected_length);
        bool by_file = file_rules_lift_within(scan.rules, scan.rules->protecting, top);
        named_take_protected(found, by_file ? found->path : top, folder->protected_by);
    } else if ((rule = protecting_rule(found))) {
        named_take_protected(found, found->path, rule);
    } else if (git_is_rebase_list(folder, found->name)) {
        git_examine_rebase_list(found);
    } else if (folder->role == ROLE_GIT) {
        git_hidden_notice(found);
    }
    if ((rule = hiding_rule(found)))
        named_take_secret(found, rule);
}

static void forget(const char *path) {
    renames_note_gone(path);
    covers_forget(path);
    planted_forget(path);
    notices_forget(path);
    if (g_str_has_suffix(path, "/.git"))
        history_forget_doubt(path);
}

static void take_entry(const Folder *folder, const char *name, unsigned char type) {
    bool named = type != DT_DIR && may_be_named(folder, name);
    g_autofree char *path = g_strconcat(folder->path, "/", name, NULL);
    Found found = {folder, name, path, S_IFDIR};
    if (type != DT_DIR) {
        /* Before the look at it, so that no change falls between the two. */
        if (named)
            watch_add(folder, name);
        struct statx status;
        found.examined_at = g_get_monotonic_time();
        if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, IDENTITY_FIELDS, &status) < 0) {
            scan_fail_on_fault(path);
            if (errno == EACCES)
                named_take_unexamined(folder->path);
            else if (errno == ENOENT)
                forget(path);
            if (named && errno == ENOENT)
                origin_forget(path);
            return;
        }
        found.mode = status.stx_mode;
        found.file = identity_of(&status);
    }
    if (S_ISDIR(found.mode))
        take_folder(&found);
    else
        take_file(&found);
}

/* Whether the walk of another root goes through this one. */
static bool is_reached(const char *root) {
    g_auto(GStrv) names = g_strsplit(root, "/", -1);
    for (char **name = names; *name; name++)
        if (is_dependency_folder(*name) || g_strv_contains(git_stores, *name))
            return false;
    return path_is_below_any(root, scan.rules->roots) &&
           !file_rules_find(scan.rules, scan.rules->hiding, root, true);
}

static void take_roots(void) {
    for (char **root = scan.rules->roots; *root; root++) {
        struct statx status;
        if (statx(AT_FDCWD, *root, AT_SYMLINK_NOFOLLOW, IDENTITY_FIELDS, &status) < 0) {
            scan_fail_on_fault(*root);
            continue;
        }
        if (!S_ISDIR(status.stx_mode) && scan.boundary.id_mapped)
            named_take_set_id(&(Found){.path = *root, .mode = status.stx_mode});
        if (!S_ISDIR(status.stx_mode))
            continue;
        /* Moved, it would be watched under a path that no mount has. */
        if (path_is_below_any(*root, scan.rules->roots) && !cover_find(*root))
            cover_add(*root, COVER_PIN, NULL, 0);
        if (!is_reached(*root))
            walk(&(Folder){*root, place_root_is_repository(*root) ? ROLE_GIT : ROLE_FILES});
    }
}

static void take_link_target(const LinkTarget *target) {
    g_autofree char *folder = g_path_get_dirname(target->path);
    if (target->is_new)
        take_entry(&(Folder){folder}, strrchr(target->path, '/') + 1, DT_UNKNOWN);
    /* Without the links, the next start would not find the target. But those to a file of the
     * workspace's own, or to none, stay the workspace's to remove. */
    if (target->kind == COVER_HIDE && !cover_find(target->path))
        return;
    FOR_EACH (char, link, target->links) {
        if (!path_is_below_any(link, scan.rules->roots))
            continue;
        if (target->kind == COVER_HIDE)
            links_note_secret(link);
        holding_protect(link, target->rule, S_IFLNK);
    }
}

/* An entry may lead to others, which are looked at here. */
static void finish(void) {
    for (;;) {
        g_autoptr(LinkTarget) target = links_take_target();
        if (target) {
            take_link_target(target);
        } else if (scan.needs_walk) {
            scan.needs_walk = false;
            take_roots();
        } else {
            return;
        }
    }
}

void walk_entry(const Folder *folder, const char *name, unsigned char type) {
    take_entry(folder, name, type);
    finish();
}

void walk_roots(void) {
    scan.needs_walk = true;
    finish();
}

/* Grows with each thing that the survey leaves to the first scan. */
static unsigned left_to_scan;
/* A watch tells of only one path, so that of a folder which is met twice tells too little. */
static bool has_doubtful_watch;

static void survey_folder(const char *path);

static void survey_entry(const Folder *folder, const char *name, unsigned char type) {
    g_autofree char *path = g_strconcat(folder->path, "/", name, NULL);
    const Found found = {folder, name, path, S_IFDIR};
    if (type != DT_DIR || hiding_rule(&found) || protecting_rule(&found) ||
        role_of(&found) == ROLE_GIT)
        left_to_scan++;
    else if (role_of(&found) == ROLE_FILES)
        survey_folder(path);
}

static void survey_folder(const char *path) {
    if (survey_found_plain(path))
        return;
    const Folder folder = {path, ROLE_FILES};
    unsigned before = left_to_scan;
    auto_fd fd =
        is_too_deep(path) ? -1 : file_open_without_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    bool is_reliable = fd >= 0 && survey_can_rely_on(fd);
    int watch = is_reliable ? watch_add(&folder, NULL) : -1;
    Surveyed *surveyed = watch >= 0 ? survey_add(path, watch) : NULL;
    has_doubtful_watch |= is_reliable && !surveyed;
    if (surveyed && walk_entries(&folder, fd, survey_entry) && left_to_scan == before)
        surveyed->is_plain = true;
    else
        left_to_scan++;
}

void walk_ahead(void) {
    /* There the mode of every file counts. */
    if (scan.boundary.id_mapped)
        return;
    for (char **root = scan.rules->roots; *root; root++)
        if (!is_reached(*root) && !place_root_is_repository(*root))
            survey_folder(*root);
    if (has_doubtful_watch)
        survey_discard();
}
