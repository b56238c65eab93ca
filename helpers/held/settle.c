#include "helpers/held/settle.h"

#include <fcntl.h>

#include "common/base/error.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/variant.h"
#include "common/wire/work.h"
#include "helpers/held/changes.h"

/* For each file: the store's name, the path below the top, the base, the version that was applied,
 * and the kind, mode and bytes that the host had. */
#define UNDO_ENTRY "(sayssyuay)"

static bool save_undo(const GPtrArray *changes, GError **error) {
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a" UNDO_ENTRY));
    FOR_EACH (Change, change, changes) {
        g_autoptr(Held) held = held_open_named(STORE, change->name);
        g_autoptr(GBytes) old =
            change->host.bytes ? g_bytes_ref(change->host.bytes) : g_bytes_new(NULL, 0);
        g_variant_builder_add(&list, "(s^ayssyu@ay)", change->name, change->below,
                              held ? held_base(held, change->below) : "", change->copy.version,
                              change->host.kind, change->host.status.st_mode & ACCESSPERMS,
                              g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, old, true));
    }
    g_autoptr(GVariant) undo = g_variant_ref_sink(g_variant_builder_end(&list));
    return g_file_set_contents_full(
        UNDO_FILE, g_variant_get_data(undo), (gssize)g_variant_get_size(undo),
        G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, error);
}

static bool check(const Change *change, bool force, GError **error) {
    if (change->copy.kind == CONTENT_UNREADABLE || change->host.kind == CONTENT_UNREADABLE)
        return fail(error, ERROR_LIMIT_EXCEEDED, "%s is too large to apply, or cannot be read",
                    change->path) ||
               hint(error, "Make it smaller inside the workspace, or discard it.");
    return !change->conflicts || force ||
           fail(error, ERROR_REFUSED, "the host has changed %s too", change->path) ||
           hint(error,
                "cordon apply --force takes the workspace's, and cordon discard keeps the host's.");
}

static bool apply(Change *change, GError **error) {
    g_autoptr(Held) held = held_open_named(STORE, change->name);
    /* The user may have saved the file since the changes were listed, and the record for undo would
     * lack that version. It is therefore read again, just before it is replaced. */
    g_auto(Content) present = held ? held_read(held, SIDE_HOST, change->below) : (Content){0};
    if (held && !g_str_equal(present.version, change->host.version))
        return fail(error, ERROR_REFUSED, "the host has just changed %s", change->path);
    /* As a change made now, which a build must notice. */
    change->copy.status.st_mtim.tv_nsec = UTIME_NOW;
    if (!held || !held_write(held, SIDE_HOST, change->below, &change->copy))
        return fail_errno(error, "cannot write %s", change->path);
    held_set_base(held, change->below, change->copy.version);
    held_set_author(held, change->below, &change->copy, AUTHOR_HOST);
    held_touch(held);
    work_say("Applied %s.", change->path);
    return true;
}

bool changes_apply(const GPtrArray *changes, bool force, GError **error) {
    FOR_EACH (Change, change, changes)
        if (!check(change, force, error))
            return context(error, "nothing was applied");
    if (!save_undo(changes, error))
        return context(error, "nothing was applied");
    /* Deletions first, since one may make room for a file. */
    for (int deletes = 1; deletes >= 0; deletes--)
        FOR_EACH (Change, change, changes)
            if ((change->copy.kind == CONTENT_NONE) == deletes && !apply(change, error))
                return false;
    return true;
}

/* The folder itself stays, since it may be mounted. */
static bool empty_copy(Held *held) {
    g_autofree char *copy = held_copy_path(STORE, held->name);
    g_hash_table_remove_all(held->entries);
    process_succeeds((Process){ARGV("chmod", "-R", "u+rwX", copy)}, NULL);
    return process_succeeds((Process){ARGV("find", copy, "-mindepth", "1", "-delete")}, NULL);
}

/* The scanner then copies the host's again, since only it knows what of a hidden file may show. */
bool changes_discard(const GPtrArray *changes, GError **error) {
    FOR_EACH (Change, change, changes) {
        g_autoptr(Held) held = held_open_named(STORE, change->name);
        if (!held || !(change->is_unlisted ? empty_copy(held) : held_reset(held, change->below)))
            return fail_errno(error, "cannot discard the change to %s", change->path);
        held_touch(held);
        work_say("Discarded the change to %s.", change->path);
    }
    return true;
}

static bool is_within_any(const char *path, const char *const *paths) {
    return g_strv_contains(paths, path) || path_is_below_any(path, (char *const *)paths);
}

static bool undo(GVariant *entry, const char *const *paths, bool only_checks, GError **error) {
    const char *name = NULL;
    const char *below = NULL;
    const char *base = NULL;
    const char *applied = NULL;
    guchar kind = 0;
    guint32 mode = 0;
    g_autoptr(GVariant) bytes = NULL;
    g_variant_get(entry, "(&s^&ay&s&syu@ay)", &name, &below, &base, &applied, &kind, &mode, &bytes);
    g_autoptr(Held) held = held_open_named(STORE, name);
    g_autofree char *path = held ? held_host_path(held, below) : NULL;
    if (!held || !is_within_any(path, paths))
        return fail(error, ERROR_NOT_FOUND, "there is no apply to take back");
    g_auto(Content) present = held_read(held, SIDE_HOST, below);
    g_auto(Content) old = content_new(kind, kind ? g_variant_get_data_as_bytes(bytes) : NULL);
    old.status.st_mode = mode;
    if (!g_str_equal(present.version, applied) && !g_str_equal(present.version, old.version))
        return fail(error, ERROR_REFUSED, "nothing was taken back: %s has changed since", path);
    if (only_checks)
        return true;
    if (!held_write(held, SIDE_HOST, below, &old))
        return fail_errno(error, "cannot write %s", path);
    held_set_base(held, below, base);
    held_set_author(held, below, &present, AUTHOR_WORKSPACE);
    held_set_pending(held, true);
    work_say("Took back the change to %s, which is held again.", path);
    return true;
}

bool changes_undo(const char *const *paths, GError **error) {
    auto_fd file = open(UNDO_FILE, O_RDONLY | O_CLOEXEC);
    g_autoptr(GVariant) entries =
        file < 0 ? NULL : variant_from_file(file, G_VARIANT_TYPE("a" UNDO_ENTRY));
    if (!entries)
        return fail(error, ERROR_NOT_FOUND, "there is no apply to take back");
    for (int only_checks = 1; only_checks >= 0; only_checks--)
        FOR_EACH_CHILD (entry, entries)
            if (!undo(entry, paths, only_checks, error))
                return false;
    unlink(UNDO_FILE);
    return true;
}
