#include <fcntl.h>

#include "client/backends/container.h"
#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/plan/boundary.h"

static void append_field(GString *text, const char *name, const char *value) {
    g_autoptr(GString) quoted = g_string_new(value);
    g_string_replace(quoted, "\"", "\"\"", 0);
    g_string_append_printf(text, ",\"%s=%s\"", name, quoted->str);
}

void mount_add(GStrvBuilder *argv, const char *type, const char *source, const char *destination,
               bool read_only) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "--mount=type=%s%s", type, read_only ? ",readonly" : "");
    append_field(text, "source", source);
    append_field(text, "target", destination);
    g_strv_builder_add(argv, text->str);
}

bool engine_is_remote(const Backend *backend) {
    bool is_docker = g_str_equal(backend->name, "docker");
    const char *named = g_getenv(is_docker ? "DOCKER_HOST" : "CONTAINER_HOST");
    g_autofree char *host =
        named && *named ? g_strdup(named)
        : !is_docker    ? NULL
                        : process_check((Process){ARGV("docker", "context", "inspect", "--format",
                                                       "{{.Endpoints.docker.Host}}")},
                                        NULL);
    return host && !g_str_has_prefix(host, "unix:");
}

static bool is_shared(const PlanMount *mount) {
    return path_is_within(mount->source, VOLUMES_DIR);
}

static char *volume_for(const Instance *instance, const PlanMount *mount) {
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, mount->source, -1);
    return g_strdup_printf("cordon-%s-%.16s",
                           is_shared(mount) ? instance->plan->owner->name : instance->id, digest);
}

/* Without what is hidden, which so never leaves this machine. */
static bool pack(const Instance *instance, const char *source, int archive, GError **error) {
    g_autoptr(GVariant) boundary = g_variant_ref_sink(plan_describe(instance->plan));
    g_autoptr(GVariant) covers = boundary_list_covers(boundary, false, error);
    if (!covers)
        return false;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "tar", "--anchored", "--no-wildcards", "--no-unquote", "-cf",
                            "-", "-C", source, NULL);
    FOR_EACH_CHILD (entry, covers) {
        g_auto(CoverRow) cover = cover_row_read(entry);
        const char *rest = path_below(cover.path, source);
        g_autofree char *flag = g_strconcat("--exclude=./", rest, NULL);
        if (rest && strstr(rest, "\uFFFD"))
            return fail(error, ERROR_NOT_SUPPORTED,
                        "cannot leave out %s, whose name is not UTF-8; rename it", rest);
        if (rest && cover_row_is_hidden(&cover))
            g_strv_builder_add(builder, flag);
    }
    g_strv_builder_add(builder, ".");
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    return process_succeeds((Process){(const char *const *)argv, .output_fd = archive}, error) &&
           lseek(archive, 0, SEEK_SET) == 0;
}

static bool fill(const Instance *instance, const PlanMount *mount, const char *volume,
                 GError **error) {
    const Plan *plan = instance->plan;
    bool is_copy = mount->kind == MOUNT_HOST;
    auto_fd archive = open(instance->runtime, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    g_autofree char *place = g_strconcat(volume, ":/volume", NULL);
    g_autofree char *script = g_strdup_printf(
        "cd /volume && %s && chown -hR %u:%u . && mkdir -p .cordon-new && rmdir .cordon-new",
        is_copy ? "tar -xf -" : ":", plan->owner->uid, plan->owner->gid);
    if (is_copy && !g_file_test(mount->source, G_FILE_TEST_IS_DIR))
        return fail(error, ERROR_NOT_SUPPORTED,
                    "%s: a remote engine takes copies of folders, and %s is none", mount->setting,
                    mount->source) ||
               hint(error, "Use copy for it.");
    return (archive >= 0 || fail_errno(error, "cannot copy %s", mount->source)) &&
           (!is_copy || pack(instance, mount->source, archive, error)) &&
           process_succeeds(
               (Process){ARGV(instance->backend->name, "run", "--rm", "-i", "--network=none",
                              "--user=0", "--volume", place, "--entrypoint=/bin/bash", "--",
                              plan->image, "-c", script),
                         .input_fd = archive},
               error);
}

bool volumes_add(GStrvBuilder *argv, const Instance *instance, GError **error) {
    const char *engine = instance->backend->name;
    /* New settings bring the host's files again; a mere start keeps what is there. */
    bool is_fresh = g_str_equal(instance->setup, "running");
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (PlanMount, mount, instance->plan->mounts) {
        if ((mount->kind != MOUNT_HOST && mount->kind != MOUNT_STORAGE) ||
            path_is_within(mount->destination, OWN_DIR))
            continue;
        g_autofree char *volume = volume_for(instance, mount);
        if (g_hash_table_add(seen, mount->source) &&
            ((is_fresh && mount->kind == MOUNT_HOST) ||
             !process_succeeds((Process){ARGV(engine, "volume", "inspect", volume)}, NULL)) &&
            !fill(instance, mount, volume, error))
            return false;
        mount_add(argv, "volume", volume, mount->destination, mount->read_only);
    }
    return true;
}

bool volumes_remove(const Instance *instance, GError **error) {
    const char *engine = instance->backend->name;
    g_autofree char *filter = g_strconcat("name=cordon-", instance->id, NULL);
    g_autofree char *listed = process_check(
        (Process){ARGV(engine, "volume", "ls", "--quiet", "--filter", filter)}, error);
    g_auto(GStrv) names = g_strsplit(listed ? listed : "", "\n", -1);
    for (char **name = names; *name; name++)
        if (!process_succeeds((Process){ARGV(engine, "volume", "rm", *name)}, error))
            return false;
    return listed != NULL;
}
