#include "daemon/keeper/drivers/container-remote.h"

#include <fcntl.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "daemon/keeper/drivers/container-mounts.h"
#include "daemon/keeper/drivers/container-run.h"

bool engine_is_remote(const char *engine) {
    bool is_docker = g_str_equal(engine, "docker");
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

/* Named for the path that the daemon would have. Stored volumes depend on that name. */
static char *volume_for(const Plan *plan, const PlanMount *mount) {
    g_autofree char *daemons = path_rebase(mount->source, state_dir(), SYSTEM_STATE_DIR);
    g_autofree char *digest =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, daemons ? daemons : mount->source, -1);
    return g_strdup_printf("cordon-%s-%.16s", is_shared(mount) ? plan->owner->name : plan->id,
                           digest);
}

/* An archive of one empty folder with the owner's ids, for which any folder will do. */
static int pack_top(const Plan *plan, GError **error) {
    g_autofree char *user = g_strdup_printf("--owner=+%u", plan->owner->uid);
    g_autofree char *group = g_strdup_printf("--group=+%u", plan->owner->gid);
    g_autofree char *folder = runtime_path(plan->id, NULL);
    auto_fd archive = file_in_memory("", 0);
    return process_succeeds((Process){ARGV("tar", "--numeric-owner", user, group, "-cf", "-", "-C",
                                           folder, "--no-recursion", "."),
                                      .output_fd = archive},
                            error) &&
                   lseek(archive, 0, SEEK_SET) == 0
               ? g_steal_fd(&archive)
               : -1;
}

/* The engine would give it to root. */
static bool make_volume(const Plan *plan, const char *volume, GError **error) {
    auto_fd archive = pack_top(plan, error);
    g_autofree char *place = g_strconcat(volume, ":/volume", NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    add_words(builder, plan->backend, "run", "--rm", "-i", "--network=none", "--log-driver=none",
              "--user=0", "--volume", place, id_mapping_flag(plan->backend));
    add_words(builder, "--entrypoint=tar", "--", plan->image, "-xf", "-", "--numeric-owner", "-C",
              "/volume");
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    return archive >= 0 &&
           process_succeeds((Process){(const char *const *)argv, .input_fd = archive}, error);
}

bool volumes_add(GStrvBuilder *argv, const Plan *plan, bool all_writable, GError **error) {
    const char *engine = plan->backend;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (PlanMount, mount, plan->mounts) {
        if ((mount->kind != MOUNT_HOST && mount->kind != MOUNT_STORAGE) ||
            path_is_within(mount->destination, OWN_DIR))
            continue;
        g_autofree char *volume = volume_for(plan, mount);
        if (g_hash_table_add(seen, mount->source) &&
            !process_succeeds((Process){ARGV(engine, "volume", "inspect", volume)}, NULL) &&
            !make_volume(plan, volume, error))
            return false;
        mount_add(argv, "volume", volume, mount->destination, mount->read_only && !all_writable);
    }
    return true;
}

bool volumes_remove(const char *engine, const char *id, GError **error) {
    g_autofree char *filter = g_strconcat("name=cordon-", id, NULL);
    g_autofree char *listed = process_check(
        (Process){ARGV(engine, "volume", "ls", "--quiet", "--filter", filter)}, error);
    g_auto(GStrv) names = g_strsplit(listed ? listed : "", "\n", -1);
    for (char **name = names; *name; name++)
        if (!process_succeeds((Process){ARGV(engine, "volume", "rm", *name)}, error))
            return false;
    return listed != NULL;
}
