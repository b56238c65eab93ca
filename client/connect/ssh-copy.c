#include "client/connect/ssh.h"
#include "common/base/dict-type.h"
#include "common/base/error.h"
#include "common/base/names.h"
#include "common/base/path.h"
#include "common/base/variant.h"

enum { COPY_VERSION = 1 };

#define COPY_RECORD_FIELDS(F)                                                                      \
    F(UINT32, version, "version")                                                                  \
    F(BYTES, project, "project")                                                                   \
    F(VALUE, flags, "flags", "a{sv}")                                                              \
    F(BYTES_LIST, common, "common")
DICT_TYPE(CopyRecord, copy_record, COPY_RECORD_FIELDS)

static Copy *copy_new(const Connection *connection, const char *name) {
    Copy *copy = g_new(Copy, 1);
    *copy = (Copy){g_strdup(name),
                   NULL,
                   g_build_filename(".local/share/cordon/projects", name, NULL),
                   g_build_filename(connection->folder, "projects", name, NULL),
                   NULL,
                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_autoptr(GVariant) stored = variant_load(copy->record, G_VARIANT_TYPE_VARDICT, NULL);
    g_auto(CopyRecord) record = copy_record_read(stored);
    if (record.version != COPY_VERSION || !record.flags ||
        !(copy->flags = spec_from_variant(record.flags, NULL)))
        return copy;
    copy->project = *record.project ? g_strdup(record.project) : NULL;
    for (size_t i = 0; record.common[i]; i++)
        g_hash_table_add(copy->common, g_strdup(record.common[i]));
    return copy;
}

static Copy *find_around(const Connection *connection, GError **error) {
    g_autofree char *path = g_build_filename(connection->folder, "projects", NULL);
    g_autofree char *here = path_resolve("/proc/self/cwd");
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    Copy *found = NULL;
    unsigned count = 0;
    for (const char *name = NULL; folder && (name = g_dir_read_name(folder));) {
        Copy *copy = g_str_has_prefix(name, "run-") ? NULL : copy_new(connection, name);
        if (copy && copy->project && path_is_within(here, copy->project) && count++ == 0)
            found = copy;
    }
    return count == 1 || fail(error, ERROR_INVALID_ARGUMENT, "the workspace's name is missing")
               ? found
               : NULL;
}

Copy *copy_open(const Connection *connection, const char *name, const char *project,
                GError **error) {
    if (!name)
        return find_around(connection, error);
    Copy *copy = name_check("workspace", name, error) ? copy_new(connection, name) : NULL;
    if (!copy)
        return NULL;
    if (project && copy->project && !g_str_equal(project, copy->project))
        error_set(error, ERROR_EXISTS, "%s on %s is a copy of %s; choose another name", name,
                  connection->target, copy->project);
    else if (!project && !copy->project)
        error_set(error, ERROR_NOT_FOUND,
                  "no project has been sent to %s as %s; cordon sandbox does that",
                  connection->target, name);
    else if (!copy->project)
        copy->project = g_strdup(project);
    return *error ? NULL : copy;
}

bool copy_save(const Copy *copy, GError **error) {
    g_autofree char *folder = g_path_get_dirname(copy->record);
    g_autofree void **paths = g_hash_table_get_keys_as_array(copy->common, NULL);
    g_mkdir_with_parents(folder, 0700);
    CopyRecord record = {.version = COPY_VERSION,
                         .project = copy->project,
                         .flags = spec_to_variant(copy->flags),
                         .common = (const char *const *)paths};
    return variant_save(copy->record, copy_record_pack(&record), false, error);
}
