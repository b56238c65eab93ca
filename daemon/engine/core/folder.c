#include "daemon/engine/core/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/quota-id.h"
#include "common/base/variant.h"
#include "daemon/engine/core/manager.h"
#include "daemon/engine/core/quota.h"

GPtrArray *folder_list(const char *path, GError **error) {
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, NULL);
    if (count < 0 && errno != ENOENT) {
        error_set_errno(error, "cannot list %s", path);
        return NULL;
    }
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < count; i++) {
        g_autofree struct dirent *entry = entries[i];
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            g_ptr_array_add(names, g_strdup(entry->d_name));
    }
    g_free(entries);
    return names;
}

void folder_visit_owners(const char *path, void (*visit)(uid_t owner)) {
    g_autoptr(GPtrArray) names = folder_list(path, NULL);
    guint64 owner = 0;
    FOR_EACH (char, name, names)
        if (g_ascii_string_to_unsigned(name, 10, 0, G_MAXUINT32, &owner, NULL))
            visit((uid_t)owner);
}

GPtrArray *folder_load_records(const char *path, GError **error) {
    g_autoptr(GPtrArray) names = folder_list(path, error);
    GPtrArray *records =
        names ? g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref) : NULL;
    FOR_EACH (char, name, names) {
        g_autofree char *file = g_build_filename(path, name, "record", NULL);
        GVariant *record = variant_load(file, G_VARIANT_TYPE_VARDICT, NULL);
        if (record)
            g_ptr_array_add(records, record);
    }
    return records;
}

bool remove_flat_folder(const char *path, GError **error) {
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name = NULL; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *entry = g_build_filename(path, name, NULL);
        if (remove(entry) < 0)
            return fail_errno(error, "cannot remove %s", entry);
    }
    return rmdir(path) == 0 || errno == ENOENT || fail_errno(error, "cannot remove %s", path);
}

static Limiter deletions = {.running.limit = 2, .total_limit = G_MAXUINT};

static char *new_path(uid_t owner) {
    g_autofree char *id = id_new();
    mkdir(SCRATCH_DIR, 0700);
    return g_strdup_printf("%s/%u-%s", SCRATCH_DIR, owner, id);
}

char *scratch_new(uid_t owner, GError **error) {
    g_autofree char *path = new_path(owner);
    if (mkdir(path, 0700) < 0 || chmod(path, 0755) < 0) {
        error_set_errno(error, "cannot make %s", path);
        return NULL;
    }
    /* It may become a workspace's files, which limits.disk can count only if they have one. */
    if (!quota_id_of(path))
        quota_id_give(path, quota_id_new());
    return g_steal_pointer(&path);
}

char *scratch_take(uid_t owner, const char *path, GError **error) {
    g_autofree char *scratch = new_path(owner);
    return rename(path, scratch) == 0 || fail_errno(error, "cannot remove %s", path)
               ? g_steal_pointer(&scratch)
               : NULL;
}

bool scratch_commit(const char *scratch, const char *path, GError **error) {
    g_autofree char *parent = g_path_get_dirname(path);
    return (g_mkdir_with_parents(parent, 0700) == 0 &&
            renameat2(AT_FDCWD, scratch, AT_FDCWD, path, RENAME_NOREPLACE) == 0) ||
           fail_errno(error, "cannot make %s", path);
}

typedef struct {
    char *path;
    uid_t owner;
    DoneFunc done;
    void *data;
} Deletion;

/* The unit's result does not matter: what is left shows when the folder is removed. */
static void on_emptied(void *data, const GError *ignored) {
    g_autofree Deletion *deletion = data;
    g_autoptr(GError) error = NULL;
    if (!remove_flat_folder(deletion->path, &error))
        message_print(error->message);
    if (deletion->done)
        deletion->done(deletion->data, error);
    limiter_leave(&deletions, deletion->owner);
    g_free(deletion->path);
}

static void empty(void *data) {
    const Deletion *deletion = data;
    manager.host->delete_files(deletion->path, NULL, deletion->owner, on_emptied, data);
}

void scratch_delete(const char *scratch, DoneFunc done, void *data) {
    if (!scratch || remove_flat_folder(scratch, NULL)) {
        if (done)
            done(data, NULL);
        return;
    }
    Deletion deletion = {g_strdup(scratch),
                         (uid_t)g_ascii_strtoull(strrchr(scratch, '/') + 1, NULL, 10), done, data};
    limiter_enter(&deletions, deletion.owner, empty, g_memdup2(&deletion, sizeof deletion));
}

void scratch_delete_each(uid_t owner, const char *parent) {
    g_autoptr(GDir) folder = g_dir_open(parent, 0, NULL);
    for (const char *name = NULL; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(parent, name, NULL);
        g_autofree char *scratch = scratch_take(owner, path, NULL);
        scratch_delete(scratch, NULL, NULL);
    }
}

bool scratch_delete_temporary(uid_t owner, const char *id, GError **error) {
    g_autofree char *path = temporary_path(id, NULL);
    if (remove_flat_folder(path, NULL))
        return true;
    g_autofree char *scratch = scratch_take(owner, path, error);
    scratch_delete(scratch, NULL, NULL);
    return scratch != NULL;
}

void scratch_delete_all(void) {
    g_autoptr(GDir) folder = g_dir_open(SCRATCH_DIR, 0, NULL);
    for (const char *name = NULL; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(SCRATCH_DIR, name, NULL);
        scratch_delete(path, NULL, NULL);
    }
}
