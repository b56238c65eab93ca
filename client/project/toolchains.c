#include "client/project/toolchains.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "client/project/resolve.h"
#include "client/project/toolchain-rules.h"
#include "common/base/error.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/spec/spec-entry.h"

typedef struct {
    const ToolchainQuery *query;
    Spec *found;
    GPtrArray *rules;
    GStrv wanted;  /* NULL for all */
    GStrv entries; /* of the caller's PATH */
    GPtrArray *path;
    GError *error; /* the first */
} Search;

static const char *const standard_folders[] = {
    "/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", NULL};

static GError **first_error(Search *search) {
    return search->error ? NULL : &search->error;
}

static bool is_in_system(const char *path) {
    return path_is_within(path, "/usr") || path_is_within(path, "/etc") ||
           path_is_within(path, "/bin") || path_is_within(path, "/sbin");
}

static bool is_in_project(const Search *search, const char *path) {
    return search->query->project && path_is_within(path, search->query->project);
}

static bool is_wanted(const Search *search, const ToolchainRule *rule) {
    if (!rule || !search->wanted)
        return rule != NULL;
    for (char **name = search->wanted; *name; name++)
        if (g_str_equal(*name, rule->name) ||
            g_strv_contains((const char *const *)rule->provides, *name))
            return true;
    return false;
}

/* Whatever a rule says, these hold much more than a toolchain. */
static bool is_too_wide(const Search *search, const char *source) {
    static const char *const places[] = {".local/share", ".local/bin", ".local/state", ".cargo",
                                         ".config",      ".cache",     ".m2",          ".ssh"};
    g_autofree char *home = path_resolve(search->query->home);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *written = g_build_filename(home, places[i], NULL);
        g_autofree char *place = path_resolve(written);
        if (path_is_within(written, source) || path_is_within(place, source))
            return true;
    }
    return search->query->project && path_is_within(search->query->project, source);
}

static bool is_open(const Search *search, const char *path) {
    FOR_EACH (GVariant, entry, search->found->values[KEY_TOOLCHAIN_MOUNTS])
        if (path_is_within(path, spec_entry(entry).destination))
            return true;
    return is_in_system(path);
}

static void open_path(Search *search, const char *path) {
    g_autofree char *source = realpath(path, NULL);
    if (source && !is_open(search, path) && !is_in_project(search, path) &&
        !is_in_project(search, source) && !is_too_wide(search, source))
        sources_add(search->found, KEY_TOOLCHAIN_MOUNTS, source, path, "", first_error(search));
}

/* The caller's own value of a rule's variable wins over the rule's. */
static char *expand(const Search *search, const ToolchainRule *rule, const char *written,
                    const char *folder) {
    if (*written != '$')
        return path_expand(written, search->query->home, folder);
    size_t length = strcspn(written, "/");
    g_autofree char *name = g_strndup(written + 1, length - 1);
    const char *own = g_getenv(name);
    const char *value = own && *own == '/' ? own : g_environ_getenv(rule->env, name);
    g_autofree char *joined = g_strconcat(value ? value : "/nonexistent", written + length, NULL);
    return path_expand(joined, search->query->home, folder);
}

static bool has_variable(const Spec *spec, const char *name) {
    FOR_EACH (GVariant, entry, spec->values[KEY_ENV])
        if (g_str_equal(spec_entry(entry).source, name))
            return true;
    return false;
}

/* `within` is NULL, or a folder that no link may lead out of. */
static void open_installation(Search *search, const ToolchainRule *rule, const char *folder,
                              const char *within) {
    for (char **written = rule->open; *written; written++) {
        g_autofree char *path = expand(search, rule, *written, folder);
        g_autofree char *real = path_resolve(path);
        if (!within || path_is_within(real, within))
            open_path(search, path);
    }
    for (char **entry = rule->env; *entry; entry++) {
        g_autofree char *reference = g_strdup_printf("$%.*s", (int)strcspn(*entry, "="), *entry);
        g_autofree char *value = expand(search, rule, reference, folder);
        g_autofree char *setting = g_strconcat(reference + 1, "=", value, NULL);
        if (!has_variable(search->query->spec, reference + 1) &&
            !has_variable(search->found, reference + 1))
            spec_set_text(search->found, KEY_ENV, setting, first_error(search));
    }
}

/* A workspace may have written the links, so what they lead to opens only if a rule knows it. */
static void open_interpreter(Search *search, const char *programs) {
    enum { HOPS_MAX = 8 };
    g_autofree char *path = g_build_filename(programs, "python", NULL);
    for (int hop = 0; hop < HOPS_MAX && path_is_within(path, programs); hop++) {
        g_autofree char *target = g_file_read_link(path, NULL);
        if (!target)
            return;
        g_free(path);
        path = path_expand(target, "/", programs);
    }
    g_autofree char *written = g_path_get_dirname(path);
    g_autofree char *folder = path_resolve(written);
    const ToolchainRule *rule = toolchain_rule_for(search->rules, folder);
    if (is_wanted(search, rule) && g_strv_contains((const char *const *)rule->provides, "python")) {
        g_autofree char *installation = g_path_get_dirname(folder);
        open_installation(search, rule, folder, installation);
        open_installation(search, rule, written, installation);
    }
}

static bool open_folder(Search *search, const char *folder) {
    const ToolchainRule *rule = toolchain_rule_for(search->rules, folder);
    if (!is_wanted(search, rule))
        return false;
    open_installation(search, rule, folder, NULL);
    open_interpreter(search, folder);
    return true;
}

static void add_to_path(Search *search, const char *folder) {
    if (!strchr(folder, ':') &&
        !g_ptr_array_find_with_equal_func(search->path, folder, g_str_equal, NULL))
        g_ptr_array_add(search->path, g_strdup(folder));
}

static void take_path_entry(Search *search, const char *entry) {
    g_autofree char *written = path_expand(entry, "/", "/");
    g_autofree char *folder = *entry == '/' ? realpath(entry, NULL) : NULL;
    if (!folder)
        return;
    if (is_in_project(search, folder)) {
        g_autofree char *inside =
            path_rebase(folder, search->query->project, search->query->workdir);
        add_to_path(search, inside);
        open_interpreter(search, folder);
    } else if (g_strv_contains(standard_folders, folder) ||
               (!is_in_project(search, written) && open_folder(search, folder))) {
        add_to_path(search, folder);
    }
}

static char *find_program(const Search *search, const char *name) {
    g_autofree char *here = g_get_current_dir();
    if (strchr(name, '/'))
        return path_expand(name, "/", here);
    for (char **entry = search->entries; *entry; entry++) {
        g_autofree char *path = g_build_filename(*entry, name, NULL);
        if (**entry == '/' && access(path, X_OK) == 0 && !g_file_test(path, G_FILE_TEST_IS_DIR))
            return path_expand(path, "/", "/");
    }
    return NULL;
}

/* False if there is no such program. One in the project may be a link that a workspace made. */
static bool open_program(Search *search, const char *name) {
    g_autofree char *path = find_program(search, name);
    g_autofree char *written_folder = path ? g_path_get_dirname(path) : NULL;
    g_autofree char *listed_in = path ? path_resolve(written_folder) : NULL;
    g_autofree char *target = path ? realpath(path, NULL) : NULL;
    if (!target || is_in_project(search, path) || is_in_project(search, listed_in) ||
        access(target, X_OK) < 0 || !g_file_test(target, G_FILE_TEST_IS_REGULAR))
        return target != NULL;
    g_autofree char *folder = g_path_get_dirname(target);
    const char *modules = strstr(target, "/node_modules/");
    g_autofree char *packages =
        modules ? g_strndup(target, modules - target + strlen("/node_modules")) : NULL;
    if (!is_open(search, target) && !open_folder(search, folder))
        open_path(search, packages ? packages : target);
    g_autofree char *listed = g_build_filename(listed_in, name, NULL);
    if (strchr(name, '/')) {
        open_path(search, path);
    } else if (!is_open(search, listed) ||
               !g_ptr_array_find_with_equal_func(search->path, listed_in, g_str_equal, NULL)) {
        sources_add(search->found, KEY_TOOLCHAIN_LINKS, target, name, "", first_error(search));
        if (!g_ptr_array_find_with_equal_func(search->path, LINKS_DIR, g_str_equal, NULL))
            g_ptr_array_insert(search->path, 0, g_strdup(LINKS_DIR));
    }
    return true;
}

static void look_around_project(Search *search) {
    static const char *const environments[] = {".venv/bin", "venv/bin"};
    g_autofree char *folder = g_strdup(search->query->project);
    for (size_t i = 0; i < G_N_ELEMENTS(environments); i++) {
        g_autofree char *programs = g_build_filename(folder, environments[i], NULL);
        open_interpreter(search, programs);
    }
    /* Node looks in each folder above; those must be above it inside too. */
    if (search->wanted && !g_strv_contains((const char *const *)search->wanted, "node"))
        return;
    g_autofree char *inside = g_strdup(search->query->workdir);
    for (*strrchr(folder, '/') = '\0', *strrchr(inside, '/') = '\0'; *folder && *inside;
         *strrchr(folder, '/') = '\0', *strrchr(inside, '/') = '\0') {
        g_autofree char *modules = g_build_filename(folder, "node_modules", NULL);
        g_autofree char *destination = g_build_filename(inside, "node_modules", NULL);
        struct stat status;
        if (lstat(modules, &status) == 0 && S_ISDIR(status.st_mode) &&
            (status.st_uid == geteuid() || status.st_uid == 0))
            sources_add(search->found, KEY_TOOLCHAIN_MOUNTS, modules, destination, "",
                        first_error(search));
    }
}

static void look(Search *search) {
    for (char **entry = search->entries; *entry; entry++)
        take_path_entry(search, *entry);
    FOR_EACH (ToolchainRule, rule, search->rules)
        for (char **program = rule->programs; *program && is_wanted(search, rule); program++)
            if (open_program(search, *program))
                open_installation(search, rule, "/", NULL);
    if (search->query->program)
        open_program(search, search->query->program);
    if (search->query->project)
        look_around_project(search);
    /* The workspace's PATH ends with these anyway. */
    while (search->path->len > 0 &&
           g_strv_contains(standard_folders, search->path->pdata[search->path->len - 1]))
        g_ptr_array_remove_index(search->path, search->path->len - 1);
    FOR_EACH (char, folder, search->path)
        spec_set_text(search->found, KEY_TOOLCHAIN_PATH, folder, first_error(search));
}

static bool check_names(const GPtrArray *rules, GStrv names, GError **error) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    FOR_EACH (ToolchainRule, rule, rules) {
        g_strv_builder_add(builder, rule->name);
        g_strv_builder_addv(builder, (const char **)rule->provides);
    }
    g_auto(GStrv) known = g_strv_builder_end(builder);
    for (; *names; names++)
        if (!g_strv_contains((const char *const *)known, g_strstrip(*names)))
            return fail(error, ERROR_INVALID_ARGUMENT,
                        "sandbox.toolchains: there is no toolchain '%s'", *names) ||
                   hint(error, "Did you mean '%s'? auto and none stand alone.",
                        text_nearest(*names, (const char *const *)known));
    return true;
}

bool toolchains_find(const ToolchainQuery *query, Spec *found, GError **error) {
    g_autofree const char **words = spec_strings(query->spec, KEY_TOOLCHAINS);
    g_autofree char *joined = g_strjoinv(",", (char **)words);
    if (g_str_equal(joined, "none"))
        return true;
    g_auto(GStrv) wanted =
        *joined && !g_str_equal(joined, "auto") ? g_strsplit(joined, ",", -1) : NULL;
    g_autoptr(GPtrArray) rules = toolchain_rules_load(query->home, error);
    if (!rules || (wanted && !check_names(rules, wanted, error)))
        return false;
    g_auto(GStrv) entries = g_strsplit(g_getenv("PATH") ? g_getenv("PATH") : "", ":", -1);
    g_autoptr(GPtrArray) path = g_ptr_array_new_with_free_func(g_free);
    Search search = {query, found, rules, wanted, entries, path};
    look(&search);
    if (search.error)
        g_propagate_error(error, search.error);
    return !search.error;
}
