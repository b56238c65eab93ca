#include "client/connect/places.h"

#include "client/connect/daemon.h"
#include "client/connect/engine.h"
#include "common/base/error.h"
#include "common/base/inside.h"
#include "common/base/names.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/plan/abilities.h"

static GVariant *describe_backend(const char *name, Abilities most, Abilities here,
                                  GVariant *reasons, const GError *failure) {
    g_auto(GStrv) names = abilities_name(most);
    g_auto(GStrv) names_here = abilities_name(failure ? 0 : here);
    return g_variant_ref_sink(backend_row_pack(&(BackendRow){
        .name = name,
        .is_available = !failure,
        .reason = failure ? failure->message : "",
        .abilities = (const char *const *)names,
        .abilities_here = (const char *const *)names_here,
        .reasons = reasons ? reasons : g_variant_new("a{ss}", NULL),
    }));
}

static GVariant *describe_daemon(void) {
    g_autoptr(GError) failure = NULL;
    g_autoptr(sd_bus) bus = daemon_connect(&failure);
    if (bus)
        daemon_wake(bus, &failure);
    bool has_limits = access("/sys/fs/cgroup/system.slice/memory.max", F_OK) == 0;
    return describe_backend(DAEMON_BACKEND, ABILITIES_ALL,
                            ABILITIES_ALL & ~(has_limits ? 0 : ABILITY_LIMITS), NULL, failure);
}

static GVariant *describe_other(sd_bus *bus, const char *name, const GError *absence) {
    g_autoptr(GError) failure = bus ? NULL : g_error_copy(absence);
    g_autoptr(GVariant) found = bus ? engine_probe(bus, name, true, &failure) : NULL;
    g_auto(KeeperProbe) probe = keeper_probe_read(found);
    if (probe.error)
        error_from_variant(&failure, probe.error);
    return describe_backend(name, (Abilities)probe.most, (Abilities)probe.abilities, probe.reasons,
                            failure);
}

GPtrArray *backends_list(void) {
    g_autoptr(GError) absence = NULL;
    g_autoptr(sd_bus) bus = engine_connect(&absence);
    GPtrArray *rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
    for (const char *const *name = keys[KEY_BACKEND].choices; *name; name++)
        g_ptr_array_add(rows, g_str_equal(*name, DAEMON_BACKEND)
                                  ? describe_daemon()
                                  : describe_other(bus, *name, absence));
    return rows;
}

sd_bus *backend_connect(const char *backend, GError **error) {
    const char *source = backend ? "--backend" : "$" BACKEND_VARIABLE;
    backend = backend ? backend : g_getenv(BACKEND_VARIABLE);
    g_autoptr(Spec) chosen = spec_new();
    if (backend && !spec_set_text(chosen, KEY_BACKEND, backend, error)) {
        error_add_context(error, "%s", source);
        return NULL;
    }
    if (!g_str_equal(spec_text(chosen, KEY_BACKEND), DAEMON_BACKEND))
        return engine_connect(error);
    g_autoptr(GError) failure = NULL;
    g_autoptr(sd_bus) bus = daemon_connect(&failure);
    if (bus && daemon_wake(bus, &failure))
        return g_steal_pointer(&bus);
    if (g_error_matches(failure, CORDON_ERROR, ERROR_UNAVAILABLE) &&
        !spec_has(chosen, KEY_BACKEND) && !is_inside_workspace())
        return engine_connect(error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

char *backend_describe(const BackendRow *row) {
    return row->is_available ? g_strjoinv(" ", (char **)row->abilities_here)
                             : g_strndup(row->reason, strcspn(row->reason, "\n"));
}

char *backend_advise(const BackendRow *row) {
    const char *hints = strchr(row->reason, '\n');
    GString *text = g_string_new(hints ? hints + 1 : "");
    if (row->is_available && row->reasons)
        FOR_EACH_CHILD (entry, row->reasons) {
            const char *ability = NULL;
            const char *reason = NULL;
            g_variant_get(entry, "{&s&s}", &ability, &reason);
            /* Several often share one. */
            if (!strstr(text->str, reason))
                g_string_append_printf(text, "%sno %s: %s", text->len ? "; " : "", ability, reason);
        }
    return g_strdelimit(g_string_free(text, false), "\n", ' ');
}

static int by_name(const void *a, const void *b) {
    g_auto(WorkspaceProperties) one = workspace_properties_read(*(GVariant *const *)a);
    g_auto(WorkspaceProperties) other = workspace_properties_read(*(GVariant *const *)b);
    return strcmp(one.name, other.name);
}

static bool add_from(GPtrArray *list, sd_bus *(*connect_to)(GError **), bool all, GError **error) {
    g_autoptr(GError) failure = NULL;
    g_autoptr(sd_bus) bus = connect_to(&failure);
    GPtrArray *found = bus ? daemon_list(bus, all, &failure) : NULL;
    if (found)
        g_ptr_array_extend_and_steal(list, found);
    if (found || g_error_matches(failure, CORDON_ERROR, ERROR_UNAVAILABLE))
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

/* Whoever has chosen another back end can work while the daemon is out of reach, and is told. */
static sd_bus *connect_to_daemon_for_list(GError **error) {
    const char *chosen = g_getenv(BACKEND_VARIABLE);
    sd_bus *bus = daemon_connect(error);
    if (g_error_matches(*error, CORDON_ERROR, ERROR_FAILED) && chosen && *chosen &&
        !g_str_equal(chosen, DAEMON_BACKEND)) {
        warning_print("cordond cannot be reached, so its workspaces are left out");
        (*error)->code = ERROR_UNAVAILABLE;
    }
    return bus;
}

GPtrArray *workspaces_list(bool all, GError **error) {
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
    if (!add_from(list, connect_to_daemon_for_list, all, error) ||
        (engine_holds_any() && !add_from(list, engine_connect, all, error)))
        return NULL;
    if (list->len == 0 && is_inside_workspace()) {
        error_set(error, ERROR_UNAVAILABLE, INSIDE_MESSAGE);
        error_add_hint(error, INSIDE_ADVICE);
        return NULL;
    }
    g_ptr_array_sort(list, by_name);
    return g_steal_pointer(&list);
}

/* A mistyped name went to the daemon, which does not know the engine's names. */
static void suggest_engines_name(const char *name, GError **error) {
    g_autofree char *nearest = engine_nearest_name(name);
    if (nearest && g_str_has_prefix((*error)->message, "there is no workspace") &&
        !strstr((*error)->message, "Did you mean"))
        error_add_hint(error, "Did you mean '%s'?", nearest);
}

void workspace_explain_absence(const char *name, GError **error) {
    if (!error || !*error || engine_holds(name) || is_inside_workspace())
        return;
    if (g_error_matches(*error, CORDON_ERROR, ERROR_UNAVAILABLE)) {
        (*error)->code = ERROR_NOT_FOUND;
        error_add_context(error, "there is no workspace '%s' on another back end", name);
    }
    suggest_engines_name(name, error);
}

GStrv workspaces_around(char **nearest_project, GError **error) {
    g_autoptr(GPtrArray) list = workspaces_list(false, error);
    if (!list)
        return NULL;
    GPtrArray *names = g_ptr_array_new_null_terminated(1, g_free, true);
    g_autofree char *here = path_resolve("/proc/self/cwd");
    size_t nearest = 1;
    FOR_EACH (GVariant, each, list) {
        g_auto(WorkspaceProperties) properties = workspace_properties_read(each);
        const char *project = properties.project;
        if (strlen(project) < nearest || !path_is_within(here, project))
            continue;
        if (strlen(project) > nearest)
            g_ptr_array_set_size(names, 0);
        nearest = strlen(project);
        if (nearest_project) {
            g_free(*nearest_project);
            *nearest_project = g_strdup(project);
        }
        g_ptr_array_add(names, daemon_name_of(&properties));
    }
    return (GStrv)g_ptr_array_free(names, false);
}

char *workspace_choose_name(const char *name, GError **error) {
    /* The bus carries only UTF-8. */
    if (name)
        return text_is_valid(name) || name_check("workspace", name, error) ? g_strdup(name) : NULL;
    g_auto(GStrv) names = workspaces_around(NULL, error);
    if (!names || g_strv_length(names) == 1)
        return g_strdup(names ? names[0] : NULL);
    g_autofree char *joined = g_strjoinv(", ", names);
    error_set(error, ERROR_INVALID_ARGUMENT, "the workspace's name is missing, and %s",
              names[0] ? "several belong to this project" : "none belongs to the current folder");
    error_add_hint(error, "%s%s", names[0] ? "Name one of " : "cordon ls lists yours.", joined);
    return NULL;
}
