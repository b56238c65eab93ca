/* Each is a folder of its name, with a record, its last plan, its files and its runtime folder. */

#include "client/backends/instance.h"

#include <fcntl.h>
#include <sys/file.h>

#include "common/base/error.h"
#include "common/base/names.h"
#include "common/base/variant.h"
#include "common/spec/edition.h"

enum { INSTANCE_VERSION = 1 };

/* edition_store() adds one more key. */
#define INSTANCE_RECORD_FIELDS(F)                                                                  \
    F(UINT32, version, "version")                                                                  \
    F(VALUE, spec, "spec", "a{sv}")                                                                \
    F(TEXT, id, "id")                                                                              \
    F(TEXT, setup, "setup")                                                                        \
    F(TEXT, setup_error, "setup-error")                                                            \
    F(TEXTS, installed, "installed")                                                               \
    F(INT32, holder, "holder")                                                                     \
    F(TEXTS, shortfalls, "shortfalls")                                                             \
    F(UINT32, abilities, "abilities")
DICT_TYPE(InstanceRecord, instance_record, INSTANCE_RECORD_FIELDS)

Instance *instance_new(const char *name, Spec *spec) {
    Instance *instance = g_new(Instance, 1);
    *instance = (Instance){g_strdup(name),
                           id_new(),
                           g_build_filename(state_folder(), "workspaces", name, NULL),
                           .backend = backend_find(spec_text(spec, KEY_BACKEND)),
                           .spec = spec,
                           .setup = g_strdup("running"),
                           .setup_error = g_strdup(""),
                           .installed = g_new0(char *, 1),
                           .shortfalls = g_new0(char *, 1)};
    instance->runtime = g_build_filename(instance->folder, "run", NULL);
    return instance;
}

void instance_free(Instance *instance) {
    g_free(instance->name);
    g_free(instance->id);
    g_free(instance->folder);
    g_free(instance->runtime);
    spec_free(instance->spec);
    g_free(instance->setup);
    g_free(instance->setup_error);
    g_strfreev(instance->installed);
    plan_free(instance->plan);
    g_strfreev(instance->shortfalls);
    g_free(instance);
}

int instance_lock(const Instance *instance) {
    int folder = open(instance->folder, O_DIRECTORY | O_CLOEXEC);
    TEMP_FAILURE_RETRY(flock(folder, LOCK_EX));
    return folder;
}

bool instance_save(const Instance *instance, GError **error) {
    g_autofree char *plan = g_build_filename(instance->folder, "plan", NULL);
    g_autofree char *record = g_build_filename(instance->folder, "record", NULL);
    GVariantBuilder dict = DICT_BUILDER;
    InstanceRecord fields = {
        .version = INSTANCE_VERSION,
        .spec = spec_to_variant(instance->spec),
        .id = instance->id,
        .setup = instance->setup,
        .setup_error = instance->setup_error,
        .installed = (const char *const *)instance->installed,
        .holder = instance->holder,
        .shortfalls = (const char *const *)instance->shortfalls,
        .abilities = instance->abilities,
    };
    instance_record_add(&dict, &fields);
    edition_store(instance->spec, &dict);
    g_autoptr(GVariant) whole = g_variant_ref_sink(g_variant_builder_end(&dict));
    return plan_save(instance->plan, plan, error) &&
           variant_save(record, whole, !instance->holder, error);
}

static void take_text(char **field, const char *text) {
    g_free(*field);
    *field = g_strdup(text);
}

static void take_list(GStrv *field, const char *const *list) {
    g_strfreev(*field);
    *field = g_strdupv((char **)list);
}

Instance *instance_load(const char *name, GError **error) {
    g_autofree char *path = g_build_filename(state_folder(), "workspaces", name, "record", NULL);
    if (!name_check("workspace", name, NULL) || access(path, F_OK) < 0) {
        error_set(error, ERROR_NOT_FOUND, "there is no workspace '%s'", name);
        return NULL;
    }
    g_autoptr(GVariant) stored = variant_load(path, G_VARIANT_TYPE_VARDICT, error);
    if (!stored)
        return NULL;
    g_auto(InstanceRecord) record = instance_record_read(stored);
    if (!record.spec || record.version != INSTANCE_VERSION || !id_is_valid(record.id)) {
        error_set(error, ERROR_NOT_SUPPORTED, "%s is damaged, or a newer Cordon wrote it", path);
        return NULL;
    }
    Spec *spec = spec_from_variant(record.spec, error);
    if (!spec)
        return NULL;
    edition_load(spec, stored);

    g_autoptr(Instance) instance = instance_new(name, spec);
    take_text(&instance->id, record.id);
    take_text(&instance->setup, record.setup);
    take_text(&instance->setup_error, record.setup_error);
    take_list(&instance->installed, record.installed);
    take_list(&instance->shortfalls, record.shortfalls);
    instance->holder = record.holder;
    instance->abilities = (Abilities)record.abilities;
    g_autofree char *plan = g_build_filename(instance->folder, "plan", NULL);
    return (instance->plan = plan_load(plan, NULL)) || abilities_fit(instance, error)
               ? g_steal_pointer(&instance)
               : NULL;
}

GPtrArray *instances_load(void) {
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free);
    g_autofree char *top = g_build_filename(state_folder(), "workspaces", NULL);
    g_autoptr(GDir) folder = g_dir_open(top, 0, NULL);
    for (const char *name = NULL; folder && (name = g_dir_read_name(folder));) {
        g_autoptr(GError) error = NULL;
        Instance *instance = instance_load(name, &error);
        if (instance)
            g_ptr_array_add(all, instance);
        else if (!g_error_matches(error, CORDON_ERROR, ERROR_NOT_FOUND))
            warning_print("%s", error->message);
    }
    return all;
}
