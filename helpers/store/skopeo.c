#include "helpers/store/skopeo.h"

#include <string.h>

#include "common/base/process.h"
#include "common/spec/net-rule.h"
#include "helpers/store/tar.h"

#define CA_BUNDLE "ca-bundle.pem"
#define OCI_ARCHIVE "oci-archive:"
#define UNPACKED "archive"

/* As Go's httpproxy package reads it: a name covers those below it, and ".name" only those. */
static char *no_proxy_list(const char *const *rules) {
    GString *list = g_string_new(NULL);
    for (Rule rule; *rules; rules++) {
        if (!rule_parse(*rules, &rule, NULL))
            continue;
        const char *text = rule.text + (rule.kind == RULE_DOMAIN && *rule.text == '.');
        g_string_append_printf(list, "%s%s", list->len ? "," : "", text);
    }
    return g_string_free(list, false);
}

static bool use_network_policy(const StoreRequest *request, GError **error) {
    if (*request->proxy) {
        g_autofree char *direct = no_proxy_list(request->no_proxy);
        g_setenv("HTTPS_PROXY", request->proxy, true);
        g_setenv("HTTP_PROXY", request->proxy, true);
        g_setenv("NO_PROXY", direct, true);
    }
    return !*request->ca_bundle || (g_file_set_contents(CA_BUNDLE, request->ca_bundle, -1, error) &&
                                    g_setenv("SSL_CERT_FILE", CA_BUNDLE, true));
}

/* A login is kept under XDG_RUNTIME_DIR. Without that variable skopeo looks in /run/containers, and
 * fails if that is closed to the user. See containers-auth.json(5). */
static void find_logins(const char *here) {
    g_autofree char *plain = g_strdup_printf("/run/containers/%u/auth.json", getuid());
    g_autofree char *session = g_strdup_printf("/run/user/%u", getuid());
    if (access(plain, R_OK) < 0)
        g_setenv("XDG_RUNTIME_DIR", access(session, X_OK) == 0 ? session : here, true);
}

static bool admit_as_own_file(ArchiveEntry *entry, void *data, GError **error) {
    g_autofree char *path = g_strconcat(UNPACKED "/", archive_entry_pathname(entry), NULL);
    archive_entry_copy_pathname(entry, path);
    archive_entry_set_uid(entry, getuid());
    archive_entry_set_gid(entry, getgid());
    archive_entry_set_perm(entry, 0600);
    return archive_entry_filetype(entry) == AE_IFREG && !archive_entry_hardlink(entry);
}

/* skopeo would give each file of an OCI archive its recorded owner, which only root may do. So that
 * kind is unpacked here, and skopeo gets the layout. */
static char *readable_reference(const char *reference, GError **error) {
    if (!g_str_has_prefix(reference, OCI_ARCHIVE))
        return g_strdup(reference);
    const char *rest = reference + strlen(OCI_ARCHIVE);
    const char *tag = strchrnul(rest, ':');
    g_autofree char *path = g_strndup(rest, tag - rest);
    g_autoptr(Archive) archive = tar_open(path, error);
    return archive && tar_extract(archive, size_of_file(path), 0, admit_as_own_file, NULL, error)
               ? g_strconcat("oci:" UNPACKED, tag, NULL)
               : NULL;
}

/* umoci 0.4 reads no zstd, so skopeo turns such layers into gzip. */
bool skopeo_copy(const StoreRequest *request, const char *reference, const char *layout,
                 GError **error) {
    g_autofree char *destination = g_strconcat("oci:", layout, ":image", NULL);
    g_autofree char *here = g_get_current_dir();
    find_logins(here);
    g_autofree char *source = readable_reference(reference, error);
    return source && use_network_policy(request, error) &&
           process_succeeds((Process){ARGV("skopeo", "--tmpdir", here, "copy", "--quiet",
                                           "--remove-signatures", "--dest-compress-format=gzip",
                                           "--dest-compress-level=1", "--", source, destination)},
                            error) &&
           process_succeeds((Process){ARGV("chmod", "-R", "a+rX", layout)}, error);
}
