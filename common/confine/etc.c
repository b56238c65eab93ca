#include "common/confine/etc.h"

#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/git.h"
#include "common/base/inside.h"
#include "common/plan/klangk.h"
#include "common/plan/stack.h"

/* Debian's profile runs id, which would take a fifth of a command's time. */
static const char profile[] =
    PROFILE_START "[ -z \"${BASH-}\" ] || id() { if [ \"$*\" = -u ]; then echo $EUID; else command "
                  "id \"$@\"; fi; }\n"
                  "[ ! -r " HOST_ETC "/profile ] || . " HOST_ETC "/profile\n"
                  "unset -f id" PROFILE_END;

typedef struct {
    const Plan *plan;
    View view;
    const Account *init;
} Builder;

static char *make_passwd(const Builder *builder) {
    const Plan *plan = builder->plan;
    GString *text = g_string_new("root:x:0:0:root:/root:/bin/bash\n");
    /* They share a uid, and a look-up finds the first. */
    for (View view = builder->view; view < VIEW_COUNT; view++)
        g_string_append_printf(text, "%s:x:%u:%u::%s:/bin/bash\n", plan_user(plan, view),
                               plan->owner->uid, plan->owner->gid, plan_home(plan, view));
    if (builder->init)
        g_string_append_printf(text, INIT_USER ":x:%u:%u::/:/usr/sbin/nologin\n",
                               builder->init->uid, builder->init->gid);
    g_string_append(text, "nobody:x:65534:65534::/:/usr/sbin/nologin\n");
    return g_string_free(text, false);
}

static char *make_group(const Builder *builder) {
    const Account *owner = builder->plan->owner;
    GString *text = g_string_new("root:x:0:\n");
    if (builder->view == VIEW_AGENT)
        g_string_append_printf(text, AGENT_NAME ":x:%u:\n", owner->gid);
    for (guint i = 0; i < owner->groups->len; i++) {
        /* Two views may be built at once, and all threads share the answer's place. */
        G_LOCK_DEFINE_STATIC(answer);
        G_LOCK(answer);
        const struct group *group = getgrgid(g_array_index(owner->groups, gid_t, i));
        if (group)
            g_string_append_printf(text, "%s:x:%u:%s\n", group->gr_name, group->gr_gid,
                                   plan_user(builder->plan, builder->view));
        G_UNLOCK(answer);
    }
    if (builder->view == VIEW_OWNER)
        g_string_append_printf(text, AGENT_NAME ":x:%u:\n", owner->gid);
    g_string_append(text, "nogroup:x:65534:\n");
    return g_string_free(text, false);
}

/* A copy, since the host's is often a link into /run. */
static char *host_network_file(const Plan *plan, const char *path) {
    char *text = NULL;
    if (!network_is_private(plan->network))
        g_file_get_contents(path, &text, NULL, NULL);
    return text ? text : g_strdup("");
}

/* At git's weakest level, so that a repository or a home can say otherwise. */
static char *make_git_config(const Plan *plan) {
    GString *text = g_string_new(NULL);
    git_config_append(text, "include", "path",
                      plan_has_image(plan) ? IMAGES_GIT_CONFIG : HOST_ETC "/gitconfig");
    if (*plan->git_name)
        git_config_append(text, "user", "name", plan->git_name);
    if (*plan->git_email)
        git_config_append(text, "user", "email", plan->git_email);
    return g_string_free(text, false);
}

static bool is_mounted_over(const Builder *builder, const char *path) {
    FOR_EACH (PlanMount, mount, builder->plan->mounts)
        if (mount->in_view[builder->view] && g_str_equal(mount->destination, path))
            return true;
    return false;
}

GVariant *etc_own_files(const Plan *plan) {
    g_autofree char *resolver = network_is_gated(plan->network)
                                    ? g_strdup("nameserver " INSIDE_NAME_SERVER "\n")
                                    : host_network_file(plan, "/etc/resolv.conf");
    g_autofree char *host_hosts = host_network_file(plan, "/etc/hosts");
    g_autofree char *peers = stack_hosts(plan);
    g_autofree char *hosts = g_strdup_printf(
        "127.0.0.1 localhost%s\n::1 localhost\n%s%s\n127.0.1.1 %s\n",
        klangk_has_proxy(plan) ? " " KLANGK_PROXY_HOST : "", peers, host_hosts, plan->name);
    g_autofree char *hostname = g_strconcat(plan->name, "\n", NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, plan->id, -1);
    g_autofree char *machine_id = g_strdup_printf("%.32s\n", digest);
    g_autofree char *git_config = make_git_config(plan);
    g_auto(PlanNetwork) network = plan_network_read(plan->network);
    const char *const files[][2] = {
        {"resolv.conf", resolver}, {"hosts", hosts},
        {"hostname", hostname},    {"machine-id", machine_id},
        {"gitconfig", git_config}, {&INSIDE_CA_BUNDLE[sizeof "/etc"], network.ca_bundle},
    };
    GVariantBuilder dict = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{say}"));
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        g_variant_builder_add(&dict, "{s^ay}", files[i][0], files[i][1]);
    return g_variant_builder_end(&dict);
}

static bool write_file(int etc, const char *name, const char *text, GError **error) {
    auto_fd file = openat(etc, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return (file >= 0 && file_write_all(file, text, strlen(text))) ||
           fail_errno(error, "cannot write /etc/%s", name);
}

static bool write_own_files(const Builder *builder, int etc, GError **error) {
    g_autofree char *passwd = make_passwd(builder);
    g_autofree char *group = make_group(builder);
    g_autoptr(GVariant) files = g_variant_ref_sink(etc_own_files(builder->plan));
    FOR_EACH_CHILD (file, files) {
        const char *name = NULL;
        const char *text = NULL;
        g_variant_get(file, "{&s^&ay}", &name, &text);
        if (!write_file(etc, name, text, error))
            return false;
    }
    return write_file(etc, "passwd", passwd, error) && write_file(etc, "group", group, error) &&
           write_file(etc, "profile", profile, error);
}

static bool link_host_files(const Builder *builder, int etc, GError **error) {
    g_autoptr(DIR) host = opendir("/etc");
    if (!host)
        return fail_errno(error, "cannot read /etc");
    for (const struct dirent *entry = NULL; (entry = readdir(host));) {
        g_autofree char *target = g_strconcat(HOST_ETC "/", entry->d_name, NULL);
        const char *path = target + strlen(HOST_DIR);
        /* The host's own links are copied: programs read where /etc/localtime points. */
        g_autofree char *link = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN
                                    ? g_file_read_link(path, NULL)
                                    : NULL;
        if (!is_mounted_over(builder, path) &&
            symlinkat(link ? link : target, etc, entry->d_name) < 0 && errno != EEXIST)
            return fail_errno(error, "cannot link %s", path);
    }
    return true;
}

bool etc_fill(int etc, const Plan *plan, View view, const Account *init, GError **error) {
    Builder builder = {plan, view, init};
    return write_own_files(&builder, etc, error) && link_host_files(&builder, etc, error);
}
