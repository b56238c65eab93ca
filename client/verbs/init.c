/* Everything that would need approval, or run something, is left as a comment. */

#include <fcntl.h>
#include <jansson.h>

#include "client/convert/convert.h"
#include "client/project/project.h"
#include "client/ui/flags.h"
#include "client/ui/verbs.h"
#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/quantity.h"
#include "common/base/text-file.h"
#include "common/base/text.h"

typedef struct {
    const char *markers[4];
    const char *toolchain; /* or NULL */
    const char *hosts;
    const char *setup;
} Kind;

static const Kind kinds[] = {
    {{"package.json"}, "node", "registry.npmjs.org", "/usr/bin/env npm install"},
    {{"pyproject.toml", "requirements.txt", "setup.py"},
     "python",
     "pypi.org, files.pythonhosted.org",
     "/usr/bin/env python3 -m venv .venv"},
    {{"Cargo.toml"}, "rust", "index.crates.io, static.crates.io", "/usr/bin/env cargo fetch"},
    {{"go.mod"}, "go", "proxy.golang.org, sum.golang.org", "/usr/bin/env go mod download"},
    {{"pom.xml", "build.gradle", "build.gradle.kts"}, "java", "repo.maven.apache.org", NULL},
    {{"Makefile"}, NULL, NULL, "/usr/bin/env make"},
};

static bool is_of_kind(const char *folder, const Kind *kind) {
    for (const char *const *marker = kind->markers; *marker; marker++) {
        g_autofree char *path = g_build_filename(folder, *marker, NULL);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

static const char *server_of(const char *folder) {
    g_autofree char *path = g_build_filename(folder, "package.json", NULL);
    g_autofree char *text = file_read_plain(path, MIB, NULL);
    json_t *package = text ? json_loads(text_skip_mark(text), 0, NULL) : NULL;
    const json_t *scripts = json_object_get(package, "scripts");
    const char *command = json_object_get(scripts, "dev")     ? "npm run dev"
                          : json_object_get(scripts, "start") ? "npm start"
                                                              : NULL;
    json_decref(package);
    return command;
}

static char *compose(const char *folder) {
    g_autoptr(GString) toolchains = g_string_new(NULL);
    g_autoptr(GString) hosts = g_string_new("\"@github\"");
    const char *setup = NULL;
    for (const Kind *kind = kinds; kind < kinds + G_N_ELEMENTS(kinds); kind++) {
        if (!is_of_kind(folder, kind))
            continue;
        if (kind->toolchain) {
            g_string_append_printf(toolchains, "%s%s", toolchains->len ? ", " : "",
                                   kind->toolchain);
            g_string_append_printf(hosts, ", %s", kind->hosts);
        }
        setup = setup ? setup : kind->setup;
    }
    const char *server = server_of(folder);
    return g_strdup_printf(
        "# What a workspace around this project gets. cordon explain shows the result.\n"
        "sandbox:\n"
        "  toolchains: [%s] # from your PATH, read-only; auto opens all that it finds\n"
        "  # setup: %s # runs once, inside\n"
        "# limits: {cpus: 2, memory: 4G} # the defaults, where the machine can enforce limits\n"
        "network: # by default, any public address\n"
        "  # allow: [%s] # only these\n"
        "  # publish: [3000] # on the host's loopback\n"
        "secrets: # .env files, .npmrc and the like are hidden already\n"
        "  # hide: [\"*.pem\"]\n"
        "workspace:\n"
        "  # service-command: cd ~/work && %s\n"
        "  # health-check: curl -fsS http://localhost:3000/\n",
        toolchains->len ? toolchains->str : "auto", setup ? setup : "setup.sh", hosts->str,
        server ? server : "./serve");
}

static bool write_file(const Project *project, const char *from, GError **error) {
    if (project->file)
        return fail(error, ERROR_EXISTS, "%s is there already", project->file) ||
               hint(error, "Edit it, or move it away first.");
    g_autofree char *path = g_build_filename(project->folder, PROJECT_FILE, NULL);
    g_autofree char *text =
        from ? convert_file(from, project->folder, error) : compose(project->folder);
    if (!text)
        return false;
    auto_fd file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0 || !file_write_all(file, text, strlen(text)))
        return fail_errno(error, "cannot write %s", path);
    g_autofree char *escaped = text_escape(path);
    printf("Wrote %s. Next: cordon run -- COMMAND, or cordon sandbox NAME\n", escaped);
    return true;
}

int verb_init(int argc, char **argv) {
    g_autofree char *from = NULL;
    const char *path = flags_parse_name(
        (const GOptionEntry[]){
            FLAG_TEXT("from", &from, "FILE", "Convert another sandbox's settings"), {0}},
        argc, argv);
    g_autoptr(GError) error = NULL;
    g_auto(Project) project = {0};
    if (path ? project_find(&project, path, &error) : project_find_around(&project, &error))
        write_file(&project, from, &error);
    return verb_result(error);
}
