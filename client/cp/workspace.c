/* What a copy needs to know of the workspace, from its back end or through ssh. */

#include "client/connect/remote.h"
#include "client/connect/ssh.h"
#include "client/cp/cp.h"
#include "client/ui/json.h"
#include "client/ui/verbs.h"
#include "common/base/host-paths.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/variant.h"
#include "common/plan/boundary.h"
#include "common/plan/plan.h"

typedef struct {
    char *source; /* NULL unless it is a folder or file of the user's */
    char *destination;
} Mount;

static void mount_free(void *data) {
    g_autofree Mount *mount = data;
    g_free(mount->source);
    g_free(mount->destination);
}

static GPtrArray *mounts_in_view(const Boundary *boundary, bool as_agent) {
    GPtrArray *mounts = g_ptr_array_new_with_free_func(mount_free);
    FOR_EACH_CHILD (each, boundary->mounts) {
        g_auto(BoundaryMount) given = boundary_mount_read(each);
        if (!(as_agent ? given.agent : given.owner) ||
            g_str_equal(given.kind, mount_kind_names[MOUNT_PIN]))
            continue;
        bool is_users = g_str_equal(given.kind, mount_kind_names[MOUNT_HOST]);
        Mount mount = {g_strdup(is_users ? given.source : NULL), g_strdup(given.destination)};
        g_ptr_array_add(mounts, g_memdup2(&mount, sizeof mount));
    }
    return mounts;
}

/* Undoes json_print(), as far as Boundary and Covers need it. Floating. */
static GVariant *variant_from_json(json_t *json) {
    if (json_is_object(json)) {
        GVariantBuilder dict = DICT_BUILDER;
        for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
            g_autofree char *key = g_strdelimit(g_strdup(json_object_iter_key(at)), "_", '-');
            dict_put(&dict, key, variant_from_json(json_object_iter_value(at)));
        }
        return g_variant_builder_end(&dict);
    }
    if (json_is_array(json)) {
        json_type type = json_is_object(json_array_get(json, 0)) ? JSON_OBJECT : JSON_STRING;
        GVariantBuilder list;
        g_variant_builder_init(&list, G_VARIANT_TYPE(type == JSON_OBJECT ? "aa{sv}" : "as"));
        for (size_t i = 0; i < json_array_size(json); i++)
            if (json_typeof(json_array_get(json, i)) == type)
                g_variant_builder_add_value(&list, variant_from_json(json_array_get(json, i)));
        return g_variant_builder_end(&list);
    }
    return json_is_string(json)    ? variant_new_text(json_string_value(json))
           : json_is_integer(json) ? g_variant_new_uint32(json_integer_value(json))
                                   : g_variant_new_boolean(json_is_true(json));
}

/* Gives the covers. */
static GVariant *ask_through_ssh(Workspace *workspace, const char *name, GError **error) {
    g_autofree char *text = process_check(
        (Process){ARGV(own_path(LIBEXEC_DIR "/cordon-ssh"), "status", "--json", name)}, error);
    static Connection connection;
    if (!text || !connection_open(&connection, g_getenv(HOST_VARIABLE), error))
        return NULL;
    g_autoptr(json_t) status = json_loads(text, 0, NULL);
    json_t *boundary = json_object_get(status, "boundary");
    json_t *covers = json_object_get(status, "covers");
    workspace->name = g_strdup(json_string_value(json_object_get(status, "name")));
    g_autoptr(GVariant) described =
        json_is_object(boundary) ? g_variant_ref_sink(variant_from_json(boundary)) : NULL;
    workspace->boundary = boundary_read(described);
    if (!workspace->name || !workspace->boundary.mounts || !json_is_array(covers)) {
        error_set(error, ERROR_FAILED, "%s does not say which files it hides", connection.target);
        error_add_hint(error, "See whether cordon status --json prints only JSON there.");
        return NULL;
    }
    g_autoptr(GError) never_sent = NULL;
    const Copy *copy = copy_open(&connection, workspace->name, NULL, &never_sent);
    workspace->there = g_strdup(json_string_value(json_object_get(status, "project")));
    if (copy && workspace->there && *workspace->there)
        workspace->here = g_strdup(copy->project);
    return g_variant_ref_sink(variant_from_json(covers));
}

static GVariant *ask_back_end(Workspace *workspace, const char *name, GError **error) {
    g_auto(Remote) remote = {0};
    g_autoptr(GVariant) boundary =
        remote_open(&remote, name, error) ? remote_property(&remote, "Boundary", error) : NULL;
    if (!boundary)
        return NULL;
    workspace->boundary = boundary_read(boundary);
    workspace->name = g_strdup(remote.name);
    /* With no isolation the one mount is /, and no file is anything but itself. */
    g_auto(GStrv) roots = boundary_roots(boundary);
    workspace->there = g_strdup("/");
    workspace->here = g_strdup(g_strv_contains((const char *const *)roots, "/") ? NULL : "/");
    return remote_property(&remote, "Covers", error);
}

bool workspace_load(Workspace *workspace, const char *name, bool as_agent, GError **error) {
    g_autoptr(GVariant) covers =
        (host_is_remote() ? ask_through_ssh : ask_back_end)(workspace, name, error);
    if (!covers)
        return false;
    workspace->mounts = mounts_in_view(&workspace->boundary, as_agent);
    workspace->rules = boundary_file_rules(workspace->boundary.whole);
    workspace->covers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    FOR_EACH_CHILD (each, covers) {
        g_auto(CoverRow) cover = cover_row_read(each);
        g_hash_table_insert(workspace->covers, g_strdup(cover.path), g_strdup(cover.state));
    }
    return true;
}

void workspace_clear(Workspace *workspace) {
    g_clear_pointer(&workspace->name, g_free);
    boundary_clear(&workspace->boundary);
    g_clear_pointer(&workspace->rules, file_rules_free);
    g_clear_pointer(&workspace->covers, g_hash_table_unref);
    g_clear_pointer(&workspace->there, g_free);
    g_clear_pointer(&workspace->here, g_free);
    g_clear_pointer(&workspace->mounts, g_ptr_array_unref);
}

char *workspace_origin(const Workspace *workspace, const char *inside, const char **mounted) {
    const Mount *showing = NULL;
    /* Parents come first. */
    FOR_EACH (Mount, mount, workspace->mounts)
        if (path_is_within(inside, mount->destination))
            showing = mount;
    if (!showing || !showing->source)
        return NULL;
    if (mounted)
        *mounted = showing->source;
    return path_rebase(inside, showing->destination, showing->source);
}

char *workspace_path_here(const Workspace *workspace, const char *there) {
    return there && workspace->here ? path_rebase(there, workspace->there, workspace->here) : NULL;
}

char *workspace_path_there(const Workspace *workspace, const char *here) {
    return workspace->here ? path_rebase(here, workspace->here, workspace->there) : NULL;
}
