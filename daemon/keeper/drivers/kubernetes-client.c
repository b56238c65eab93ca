#include "daemon/keeper/drivers/kubernetes-client.h"

#include <poll.h>

#include "common/base/host-paths.h"

/* A login may open a browser, and wait for the user. */
enum { USUAL_SECONDS = 40, STREAM_SECONDS = 15, EVENT_BYTES_MAX = 4 * 1024 * 1024 };

Cluster cluster;

/* Its own log, whose lines start as in "E1231 ", only repeats what it then says plainly. */
static void explain(int status, const char *errors, GError **error) {
    g_auto(GStrv) lines = g_strsplit(errors, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (!**line || g_regex_match_simple("^([EWI]\\d{4} |Warning: )", *line, G_REGEX_RAW, 0))
            continue;
        if (*error)
            error_add_hint(error, "%s", *line);
        else
            error_set(error, ERROR_FAILED, "kubectl: %s", *line);
    }
    if (!*error)
        error_set(error, ERROR_FAILED, "kubectl ended early");
    if (strstr(errors, " cannot ") && strstr(errors, "forbidden")) {
        (*error)->code = ERROR_NOT_AUTHORIZED;
        error_add_hint(error, "An administrator can give you the Role in %s.",
                       own_path(DATA_DIR "/role.yaml"));
    } else if (strstr(errors, "exceeded quota")) {
        (*error)->code = ERROR_LIMIT_EXCEEDED;
        error_add_hint(error,
                       "Stop or remove a workspace, or lower --cpus, --memory or --storage-size.");
    }
}

json_t *kubectl(const char *const *words, GError **error) {
    return client_call_json(&cluster.kubectl, words, NULL, error);
}

bool kubectl_do(const char *const *words, const json_t *input, GError **error) {
    g_autofree char *output = client_send_json(&cluster.kubectl, words, input, error);
    return output != NULL;
}

json_t *kubectl_get(const char *kind, const char *name, GError **error) {
    return kubectl(ARGV("get", kind, "--ignore-not-found", "-o", "json", "--", name), error);
}

json_t *kubectl_select(const char *kinds, const char *label, const char *value, GError **error) {
    g_autofree char *selector = g_strdup_printf("--selector=%s=%s", label, value);
    return kubectl(ARGV("get", kinds, selector, "-o", "json"), error);
}

json_t *kubectl_create(const json_t *object, GError **error) {
    return client_call_json(&cluster.kubectl,
                            ARGV("create", "--validate=false", "-f", "-", "-o", "json"), object,
                            error);
}

bool kubectl_apply(const json_t *object, GError **error) {
    return kubectl_do(
        ARGV("apply", "--server-side", "--force-conflicts", "--validate=false", "-f", "-"), object,
        error);
}

bool kubectl_patch(const char *kind, const char *name, const char *patch, GError **error) {
    return kubectl_do(ARGV("patch", kind, name, "--type=merge", "--patch", patch), NULL, error);
}

bool kubectl_delete(const char *kinds, const char *name, GError **error) {
    return kubectl_do(ARGV("delete", kinds, name, "--ignore-not-found"), NULL, error);
}

bool kubectl_forgive(const char *reason, GError **error) {
    if (strstr((*error)->message, reason))
        g_clear_error(error);
    return !*error;
}

bool watch_start(Watch *watch, const char *label, const char *value, GError **error) {
    g_autofree char *selector = g_strdup_printf("--selector=%s=%s", label, value);
    watch->unread = g_string_new(NULL);
    return stream_start(
        &watch->stream, &cluster.kubectl,
        ARGV("get", "pods", selector, "--watch", "--output-watch-events", "-o", "json"), error);
}

json_t *watch_next(Watch *watch, int milliseconds, GError **error) {
    GString *unread = watch->unread;
    const char *end = NULL;
    while (!(end = memchr(unread->str, '\n', unread->len))) {
        char bytes[65536];
        if (poll(&(struct pollfd){watch->stream.socket, POLLIN, 0}, 1, milliseconds) <= 0)
            return NULL;
        ssize_t size = read(watch->stream.socket, bytes, sizeof bytes);
        if (size <= 0 || unread->len > EVENT_BYTES_MAX) {
            stream_fail(&watch->stream, error);
            return NULL;
        }
        g_string_append_len(unread, bytes, size);
    }
    json_t *event = json_loadb(unread->str, end - unread->str, 0, NULL);
    g_string_erase(unread, 0, end - unread->str + 1);
    return event ? event : json_null();
}

void watch_end(Watch *watch) {
    stream_end(&watch->stream);
    if (watch->unread)
        g_string_free(g_steal_pointer(&watch->unread), true);
}

static void make_client(void) {
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, "kubectl");
    for (KeyId id = KEY_KUBE_CONTEXT; id <= KEY_KUBE_NAMESPACE; id++) {
        const char *value = spec_text(cluster.settings, id);
        g_autofree char *flag = g_strconcat("--", keys[id].flag, "=", value, NULL);
        if (value)
            g_strv_builder_add(words, flag);
    }
    client_clear(&cluster.kubectl);
    cluster.kubectl =
        (Client){g_strv_builder_end(words), "the cluster", explain, USUAL_SECONDS, STREAM_SECONDS};
}

static bool find_defaults(GError **error) {
    Spec *settings = cluster.settings;
    if (spec_has(settings, KEY_KUBE_CONTEXT) && spec_has(settings, KEY_KUBE_NAMESPACE))
        return true;
    make_client();
    g_autoptr(json_t) config = kubectl(ARGV("config", "view", "--minify", "-o", "json"), error);
    const char *namespace = json_text(config, "contexts 0 context namespace");
    return config &&
           spec_set_text(settings, KEY_KUBE_CONTEXT, json_text(config, "contexts 0 name"), error) &&
           (spec_has(settings, KEY_KUBE_NAMESPACE) ||
            spec_set_text(settings, KEY_KUBE_NAMESPACE, *namespace ? namespace : "default", error));
}

char *cluster_note_path(const char *name) {
    g_autofree char *words = g_strjoinv("\n", cluster.kubectl.start);
    g_autofree char *place = g_strconcat(words, "\n", g_getenv("KUBECONFIG"), NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, place, -1);
    return g_strdup_printf("%s/%.32s.%s", runtime_dir(), digest, name);
}

static bool find_owner(bool afresh, GError **error) {
    enum { OWNER_DIGITS = 16 };
    g_autofree char *path = cluster_note_path("owner");
    if (!afresh && g_file_get_contents(path, &cluster.owner, NULL, NULL))
        return true;
    g_autoptr(json_t) review = kubectl(ARGV("auth", "whoami", "-o", "json"), error);
    if (!review)
        return false;
    cluster.owner = g_compute_checksum_for_string(
        G_CHECKSUM_SHA256, json_text(review, "status userInfo username"), -1);
    cluster.owner[OWNER_DIGITS] = '\0';
    g_file_set_contents(path, cluster.owner, -1, NULL);
    return true;
}

bool cluster_open(OwnerUse use, GError **error) {
    /* That file can give any verb other defaults, such as a question before each deletion. */
    g_setenv("KUBERC", "off", true);
    if (!(cluster.settings = far_settings_read(error)) || !find_defaults(error))
        return false;
    make_client();
    return use == OWNER_UNNEEDED || find_owner(use == OWNER_AFRESH, error);
}
