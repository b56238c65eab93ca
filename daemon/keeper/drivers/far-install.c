#include "daemon/keeper/drivers/far-install.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/confine/etc.h"
#include "common/confine/filter.h"
#include "common/spec/far.h"
#include "common/wire/resident.h"
#include "daemon/keeper/drivers/far-copy.h"
#include "daemon/keeper/drivers/far-programs.h"
#include "daemon/keeper/drivers/guest.h"

GuestIds far_ids(void) {
    enum { FOR_ROOT = 1000 };
    return (GuestIds){geteuid() ? geteuid() : FOR_ROOT, getegid() ? getegid() : FOR_ROOT};
}

static char *print_ids(void) {
    return g_strdup_printf("%u:%u", far_ids().uid, far_ids().gid);
}

bool mount_is_stored(const PlanMount *mount) {
    return (mount->kind == MOUNT_HOST || mount->kind == MOUNT_STORAGE) &&
           mount->in_view[VIEW_OWNER] && !path_is_within(mount->destination, OWN_DIR);
}

bool mount_is_named_volume(const PlanMount *mount) {
    return g_str_equal(mount->setting, keys[KEY_VOLUMES].name);
}

GStrv far_read_variables(Spawner *guest, const char *path, GError **error) {
    enum { BYTES_MAX = 1024 * 1024 };
    auto_fd output = file_in_memory("", 0);
    if (!guest_run(guest, (GuestRun){ARGV("cat", path), .output = output, .output_max = BYTES_MAX},
                   error))
        return NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(output, false, NULL);
    g_autoptr(GBytes) bytes = file ? g_mapped_file_get_bytes(file) : NULL;
    return text_split_at_nuls(bytes);
}

/* The steps */

static bool send_guest(const Client *way, const char *root, GError **error) {
    auto_fd archive = far_pack_guest(error);
    g_autofree char *output =
        archive < 0
            ? NULL
            : client_call(way, ARGV("tar", "-xf", "-", "-C", *root ? root : "/"), archive, error);
    return output || context(error, "cannot unpack Cordon's guest with the image's tar");
}

bool installer_open(Installer *installer, const Site *site, const Client *way,
                    const char *const *left_out, GError **error) {
    g_autofree char *guest = g_strconcat(installer->root, RESIDENT_GUEST, NULL);
    g_autofree char *variables = g_strconcat(installer->root, IMAGES_VARIABLES, NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, guest, "install", variables, NULL);
    g_strv_builder_addv(builder, (const char **)left_out);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    installer->plan = site->keeper->plan;
    installer->guest = guest_new(site->keeper);
    int socket = send_guest(way, installer->root, error)
                     ? stream_open(&installer->stream, way, (const char *const *)argv, error)
                     : -1;
    return socket >= 0 && guest_connect(installer->guest, socket, false, error);
}

void installer_close(Installer *installer) {
    g_clear_pointer(&installer->guest, guest_free);
    stream_end(&installer->stream);
}

/* `input` is a file, or 0. */
static bool run(const Installer *installer, const char *const *argv, int input, GError **error) {
    return guest_run(installer->guest, (GuestRun){argv, input, .name = "preparing its files"},
                     error);
}

bool installer_make(const Installer *installer, GStrvBuilder *pairs, GError **error) {
    g_auto(GStrv) given = g_strv_builder_end(pairs);
    g_strv_builder_add_many(pairs, THIS_GUEST, "folders", NULL);
    g_strv_builder_addv(pairs, (const char **)given);
    g_auto(GStrv) argv = g_strv_builder_end(pairs);
    return run(installer, (const char *const *)argv, 0, error);
}

/* It takes `content`. */
static bool put_file(const Installer *installer, const char *path, int content, GError **error) {
    auto_fd input = content;
    g_autofree char *place = g_strconcat(installer->root, path, NULL);
    if (input < 0 || lseek(input, 0, SEEK_SET) < 0)
        return (error && *error) ? false : fail_errno(error, "cannot send %s", path);
    return run(installer, ARGV(THIS_GUEST, "put", place), input, error);
}

bool installer_put(const Installer *installer, const char *path, const char *text, GError **error) {
    return put_file(installer, path, file_in_memory(text, strlen(text)), error);
}

/* Cordon's accounts come first, since the image may have others with the same ids. */
static bool adapt_etc(const Installer *installer, GError **error) {
    const Account *owner = installer->plan->owner;
    g_autoptr(GVariant) files = g_variant_ref_sink(etc_own_files(installer->plan));
    const char *git_config = "";
    g_variant_lookup(files, "gitconfig", "^&ay", &git_config);
    g_autofree char *ids = print_ids();
    g_autofree char *accounts =
        g_strdup_printf("%s:x:%s::%s:/bin/bash\n" AGENT_NAME ":x:%s::" AGENT_HOME ":/bin/bash\n",
                        owner->name, ids, owner->home, ids);
    g_autofree char *group = g_strdup_printf("%s:x:%u:\n", owner->name, far_ids().gid);
    return run(installer,
               ARGV(THIS_GUEST, "etc", installer->root, "/etc/passwd", accounts, "", "/etc/group",
                    group, "", "/etc/gitconfig", "", git_config, "/etc/profile", PROFILE_START,
                    PROFILE_END),
               0, error);
}

/* Without those that came from the caller's own, which may be secret. */
static bool put_visitors_variables(const Installer *installer, GError **error) {
    const Plan *plan = installer->plan;
    g_auto(GStrv) variables = plan_environment(plan, VIEW_OWNER);
    g_autoptr(GString) all = g_string_new(NULL);
    for (char **name = plan->passed; *name; name++)
        variables = g_environ_unsetenv(variables, *name);
    if (!g_environ_getenv(plan->environment, "PATH"))
        variables = g_environ_unsetenv(variables, "PATH");
    for (char **variable = variables; *variable; variable++)
        g_string_append_len(all, *variable, (gssize)strlen(*variable) + 1);
    return put_file(installer, VISITORS_VARIABLES, file_in_memory(all->str, all->len), error);
}

static bool put_programs(const Installer *installer, bool with_gate, GError **error) {
    g_autofree char *folder = g_strconcat(installer->root, HOST_DIR, NULL);
    return far_programs_put(installer->guest, folder, with_gate, error);
}

/* The last start's service must not run before this one's setup has. */
bool installer_add_system(const Installer *installer, bool with_gate, GError **error) {
    g_autofree char *ids = print_ids();
    g_autofree char *etc = g_strconcat(installer->root, "/etc", NULL);
    g_autofree char *service = g_strconcat(installer->root, RESIDENT_SERVICE_DIR, NULL);
    g_autofree char *settings = g_strconcat(installer->root, SERVICE_SETTINGS, NULL);
    return run(installer, ARGV(THIS_GUEST, "folders", "any", etc, ids, service), 0, error) &&
           run(installer, ARGV("rm", "-rf", settings), 0, error) && adapt_etc(installer, error) &&
           put_file(installer, RESIDENT_FILTER, filter_compile(installer->plan, false, error),
                    error) &&
           put_visitors_variables(installer, error) && put_programs(installer, with_gate, error);
}

/* A machine with root */

/* It has no mounts. Where several show the same files, as the project in both homes, one place has
 * them and the others are links. This gives that place. */
static const char *find_place(const Plan *plan, const PlanMount *mount) {
    const char *place = NULL;
    FOR_EACH (PlanMount, other, plan->mounts)
        if (mount_is_stored(other) && g_str_equal(other->source, mount->source) &&
            other->read_only == mount->read_only &&
            (!place || (path_is_within(place, AGENT_HOME) &&
                        !path_is_within(other->destination, AGENT_HOME))))
            place = other->destination;
    return place;
}

static bool has_files(const Plan *plan, const PlanMount *mount) {
    return mount_is_stored(mount) && find_place(plan, mount) == mount->destination;
}

static char *place_of_files(const Plan *plan, const PlanMount *mount) {
    return has_files(plan, mount) ? g_strdup(mount->destination) : NULL;
}

static bool add_mounts(const Installer *installer, GError **error) {
    const Plan *plan = installer->plan;
    g_autofree char *ids = print_ids();
    g_autoptr(GStrvBuilder) pairs = g_strv_builder_new();
    g_strv_builder_add_many(pairs, "all", "/tmp", "all", "/var/tmp", "all", "/run", NULL);
    FOR_EACH (PlanMount, mount, plan->mounts)
        if (has_files(plan, mount))
            g_strv_builder_add_many(pairs, mount_is_read_only_copy(mount) ? "0:0" : ids,
                                    mount->destination, NULL);
    FOR_EACH (PlanMount, mount, plan->mounts)
        if (mount_is_stored(mount) && !has_files(plan, mount))
            g_strv_builder_add_many(pairs, find_place(plan, mount), mount->destination, NULL);
    return installer_make(installer, pairs, error) &&
           far_copy_send_read_only(plan, installer->guest, place_of_files, error);
}

#define END_PROCESSES ARGV(RESIDENT_GUEST, "as-user", "end-all")

/* Root touches the user's folders only while no command can change them. So a workspace that has
 * gone on without its keeper gets no more than this release's programs. */
bool far_install(const Site *site, const Client *way, const char *const *left_out, GError **error) {
    g_auto(Installer) installer = {.root = ""};
    if (!installer_open(&installer, site, way, left_out, error))
        return hint(error, "The image needs bash, GNU tar and coreutils, and root as its user.");
    if (!site->is_fresh && far_has_marker(site->keeper->id, FAR_RUNNING) &&
        run(&installer, ARGV("ls", RESIDENT_FILTER), 0, NULL))
        return put_programs(&installer, false, error);
    far_remove_marker(site->keeper->id, FAR_RUNNING);
    return installer_add_system(&installer, false, error) &&
           run(&installer, END_PROCESSES, 0, error) && add_mounts(&installer, error);
}

/* Whatever survives is ended by the next start. */
void far_end_processes(const Client *way) {
    g_free(client_call(way, END_PROCESSES, -1, NULL));
}
