#include "daemon/user/probe.h"

#include <sys/stat.h>

#include "common/base/host-paths.h"
#include "common/base/process.h"
#include "common/base/variant.h"
#include "common/spec/far.h"
#include "common/wire/engine-bus.h"
#include "common/wire/opensandbox.h"
#include "common/wire/probe.h"
#include "daemon/user/environment.h"
#include "daemon/user/program.h"
#include "daemon/user/scope.h"

typedef struct {
    char *path; /* of the kept answer */
    bool lacks_scope;
    ResultFunc done;
    void *data;
} Question;

static void describe_file(GString *text, const char *path) {
    struct stat status = {0};
    stat(path, &status);
    g_string_append_printf(text, "%ju %jd.%ld\n", (uintmax_t)status.st_ino,
                           (intmax_t)status.st_ctime, status.st_ctim.tv_nsec);
}

static void describe_program(GString *text, const char *search_path, const char *name) {
    g_auto(GStrv) folders = g_strsplit(search_path, ":", -1);
    for (char **folder = folders; *folder; folder++) {
        g_autofree char *path = g_build_filename(*folder, name, NULL);
        if (access(path, F_OK) == 0)
            describe_file(text, path);
    }
}

/* They hold the current context, which the answer names. */
static void describe_kubeconfigs(GString *text, GStrv environment) {
    const char *named = g_environ_getenv(environment, "KUBECONFIG");
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".kube/config", NULL);
    g_auto(GStrv) paths = g_strsplit(named && *named ? named : usual, ":", -1);
    for (char **path = paths; *path; path++)
        describe_file(text, *path);
}

/* It holds the current context, which may be of an engine on another machine. */
static void describe_docker_config(GString *text, GStrv environment) {
    const char *named = g_environ_getenv(environment, "DOCKER_CONFIG");
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".docker", NULL);
    g_autofree char *path = g_build_filename(named && *named ? named : usual, "config.json", NULL);
    describe_file(text, path);
}

static char *answer_path(const char *backend, GStrv environment) {
    g_autofree char *rights = greeting_find_rights();
    g_autofree char *namespaces = greeting_find_namespaces();
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s\n%s\n%s\n", backend, rights, namespaces);
    /* The folders change when a package is installed, such as one that was missing. */
    for (const char *const *path = ARGV(USER_KEEPER_PROGRAM, "/usr/bin", "/usr/sbin"); *path;
         path++)
        describe_file(text, *path);
    describe_program(text, g_environ_getenv(environment, "PATH"),
                     g_str_equal(backend, "bubblewrap") ? "bwrap" : backend);
    if (g_str_equal(backend, "docker"))
        describe_docker_config(text, environment);
    if (g_str_equal(backend, KUBERNETES_BACKEND))
        describe_kubeconfigs(text, environment);
    for (char **variable = environment; *variable; variable++)
        if (variable_chooses_engine(*variable) || g_str_has_prefix(*variable, FAR_VARIABLE "=") ||
            g_str_has_prefix(*variable, OPENSANDBOX_ADDRESS_VARIABLE "=") ||
            g_str_has_prefix(*variable, "XDG_RUNTIME_DIR="))
            g_string_append_printf(text, "%s\n", *variable);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
    return g_strdup_printf("%s/%.32s.probe", runtime_dir(), digest);
}

static GVariant *without_limits(const KeeperProbe *probe) {
    GVariantBuilder reasons = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    g_variant_builder_add(
        &reasons, "{ss}", ability_name(ABILITY_LIMITS),
        "you have no systemd user manager with the controllers cpu, memory and pids");
    if (probe->reasons)
        FOR_EACH_CHILD (reason, probe->reasons)
            g_variant_builder_add_value(&reasons, reason);
    KeeperProbe less = *probe;
    less.abilities &= ~(guint64)ABILITY_LIMITS;
    less.reasons = g_variant_builder_end(&reasons);
    return g_variant_ref_sink(keeper_probe_pack(&less));
}

static void answer(Question *question, GVariant *found, const GError *error) {
    g_auto(KeeperProbe) probe = keeper_probe_read(found);
    g_autoptr(GVariant) less =
        question->lacks_scope && (probe.abilities & ABILITY_LIMITS) ? without_limits(&probe) : NULL;
    question->done(question->data, less ? less : found, error);
    g_free(question->path);
    g_free(question);
}

static void on_probed(void *data, GVariant *output, const GError *failure) {
    Question *question = data;
    g_autoptr(GBytes) bytes = output ? g_variant_get_data_as_bytes(output) : NULL;
    g_autoptr(GVariant) found = bytes ? variant_from_bytes(G_VARIANT_TYPE_VARDICT, bytes) : NULL;
    g_auto(KeeperProbe) probe = keeper_probe_read(found);
    if (found && !probe.error)
        variant_save(question->path, found, false, NULL);
    answer(question, found, failure);
}

void probe_backend(const char *backend, const char *id, ResultFunc done, void *data) {
    g_auto(GStrv) environment = environment_for(backend, id);
    Question *question = g_new(Question, 1);
    *question =
        (Question){answer_path(backend, environment),
                   !backend_is_container(backend) && !scope_is_possible(environment), done, data};
    g_autoptr(GVariant) kept = variant_load(question->path, G_VARIANT_TYPE_VARDICT, NULL);
    if (kept)
        answer(question, kept, NULL);
    else
        program_run(ARGV(USER_KEEPER_PROGRAM, "probe", backend), environment, on_probed, question);
}

void probe_forget(const char *backend, const char *id) {
    g_auto(GStrv) environment = environment_for(backend, id);
    g_autofree char *path = answer_path(backend, environment);
    unlink(path);
}
