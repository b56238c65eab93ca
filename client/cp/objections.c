/* Inside, a hidden or protected file has a cover, which shows a mask, a private copy, or a link to
 * one. None must pass for the host's file. The workspace says what it sends, and may lie, so a copy
 * out is also checked by where it would land. */

#include <fcntl.h>

#include "client/cp/cp.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/text.h"

void objection_clear(Objection *objection) {
    g_clear_pointer(&objection->fix, g_free);
    g_clear_pointer(&objection->original, g_free);
}

bool objection_report(const Objection *objection, const char *path, bool is_top, GError **error) {
    if (is_top)
        return fail(error, ERROR_REFUSED, "cannot copy %s: %s", path, objection->reason) ||
               hint(error, "%s", objection->fix);
    warning_print("not copying %s: %s. %s", path, objection->reason, objection->fix);
    return true;
}

static bool exists(const char *path) {
    return path && faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Whether it, or a folder between it and `top`, has a cover in that state. */
static bool is_covered(const Workspace *workspace, const char *path, const char *top,
                       const char *state) {
    /* As the Covers property spells it. */
    g_autofree char *part = text_from_bytes(path, strlen(path));
    for (; strlen(part) > strlen(top); *strrchr(part, '/') = '\0')
        if (g_strcmp0(g_hash_table_lookup(workspace->covers, part), state) == 0)
            return true;
    return false;
}

/* Its hooks, configuration and pointers. */
static bool steers_git(const char *path, bool is_folder) {
    const char *within = strstr(path, "/.git/");
    const char *name = strrchr(path, '/') + 1;
    if (!within)
        return !is_folder && g_str_equal(name, ".git");
    return !strstr(within, "/refs/") &&
           (strstr(within, "/hooks/") ||
            (!is_folder &&
             g_strv_contains(ARGV("hooks", "config", "config.worktree", "commondir", "gitdir"),
                             name)));
}

/* Under review a new file has no cover yet, so its name counts too. */
static bool has_protected_name(const Workspace *workspace, const char *path, mode_t type) {
    const FileRules *rules = workspace->rules;
    if (!path_is_below_any(path, rules->roots))
        return false;
    /* A link can take the place of a folder that would hold one. */
    for (guint i = 0; type == AE_IFLNK && i < rules->protecting->len; i++) {
        g_autofree char *named = file_rules_path_within(rules, rules->protecting->pdata[i], path);
        if (named)
            return true;
    }
    return steers_git(path, type == AE_IFDIR) ||
           file_rules_find(rules, rules->protecting, path, type != AE_IFREG);
}

static bool has_hidden_name(const Workspace *workspace, const char *path) {
    return file_rules_find(workspace->rules, workspace->rules->hiding, path, false);
}

static Objection object_to_mask(void) {
    return (Objection){"it is hidden, and the workspace has only a mask",
                       g_strdup("The real one is on the host.")};
}

static Objection object_to_gits_own(void) {
    return (Objection){"it is the workspace's own version of a file that steers git",
                       g_strdup("The host keeps its own.")};
}

/* `place` is the protected path: the entry's origin or its destination. */
static Objection object_to_protected(const Copying *copying, const char *inside, const char *place,
                                     const char *original) {
    const Workspace *workspace = &copying->workspace;
    const char *in_project = path_below(inside, workspace->boundary.workdir);
    g_autofree char *origin = workspace_origin(workspace, inside, NULL);
    Objection objection = {"it is protected, since the host may run it"};
    if (steers_git(place, false))
        objection = object_to_gits_own();
    else if (in_project && g_strcmp0(origin, place) == 0)
        objection.fix = g_strdup_printf("To take the workspace's version: cordon apply %s %s",
                                        workspace->name, in_project);
    else
        objection.fix = g_strdup("Copy it out of the project, read it, and then move it there.");
    objection.original = g_strdup(original);
    return objection;
}

static Objection object_to_destination(const Copying *copying, const char *inside,
                                       const char *outside, mode_t type) {
    const Workspace *workspace = &copying->workspace;
    g_autofree char *place = workspace_path_there(workspace, outside);
    Objection objection = {0};
    if (!place || (type == AE_IFDIR && exists(outside)))
        return objection;
    if (is_covered(workspace, place, "", "protected") || has_protected_name(workspace, place, type))
        objection = object_to_protected(copying, inside, place, outside);
    else if ((is_covered(workspace, place, "", "hidden") || has_hidden_name(workspace, place)) &&
             exists(outside))
        objection = (Objection){"it would replace a hidden file",
                                g_strdup("Copy it under another name."), g_strdup(outside)};
    objection.is_destination = objection.reason != NULL;
    return objection;
}

Objection object_to_copy_out(const Copying *copying, const char *below, ArchiveEntry *entry) {
    const Workspace *workspace = &copying->workspace;
    g_autofree char *inside = g_build_filename(copying->inside, below, NULL);
    g_autofree char *outside = g_build_filename(copying->outside, below, NULL);
    const char *mounted = NULL;
    g_autofree char *origin = workspace_origin(workspace, inside, &mounted);
    mode_t type = archive_entry_filetype(entry);
    const char *target = archive_entry_symlink(entry);
    if (path_is_within(inside, GIT_COPIES_DIR) ||
        (target && path_is_within(target, GIT_COPIES_DIR)))
        return object_to_gits_own();
    /* A mount that names a hidden file shows it. */
    if (origin && copying->has_covers && is_covered(workspace, origin, mounted, "hidden"))
        return object_to_mask();
    /* Whoever names both ends of one file knows what is replaced. */
    bool is_chosen = copying->is_renamed && !*below && type == AE_IFREG;
    Objection objection =
        is_chosen ? (Objection){0} : object_to_destination(copying, inside, outside, type);
    if (objection.reason || !origin || type == AE_IFDIR)
        return objection;

    /* The list of covers can be cut short, or a moment old. */
    g_autofree char *original = workspace_path_here(workspace, origin);
    if (is_covered(workspace, origin, "", "protected") ||
        (has_protected_name(workspace, origin, type) && exists(original)))
        return object_to_protected(copying, inside, origin, original);
    if (archive_entry_size(entry) == 0 && has_hidden_name(workspace, origin) && exists(original)) {
        objection = object_to_mask();
        objection.original = g_steal_pointer(&original);
    }
    return objection;
}

Objection object_to_copy_in(const Copying *copying, const char *below) {
    const Workspace *workspace = &copying->workspace;
    g_autofree char *inside = g_build_filename(copying->inside, below, NULL);
    const char *mounted = NULL;
    g_autofree char *origin = workspace_origin(workspace, inside, &mounted);
    if (!origin || !copying->has_covers)
        return (Objection){0};
    if (is_covered(workspace, origin, mounted, "hidden"))
        return (Objection){"it is hidden in the workspace",
                           g_strdup("To let the workspace read it, add it to secrets.show.")};
    bool is_reviewed =
        workspace->boundary.review && path_is_within(inside, workspace->boundary.workdir);
    /* Its link is no listed cover. */
    bool is_exclude = strstr(origin, "/.git/") && g_str_has_suffix(origin, "/info/exclude");
    g_autofree char *original = workspace_path_here(workspace, origin);
    if ((is_exclude && exists(original)) || (is_covered(workspace, origin, "", "protected") &&
                                             (!is_reviewed || steers_git(origin, false))))
        return (Objection){"it is protected in the workspace",
                           g_strdup("Change it on the host, and the workspace follows."),
                           g_steal_pointer(&original)};
    return (Objection){0};
}
