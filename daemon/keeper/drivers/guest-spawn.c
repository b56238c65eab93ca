#include "daemon/keeper/drivers/guest-spawn.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/plan/abilities.h"

/* Gives a tar archive of the source, under its own name. */
static int pack(const Keeper *keeper, const char *source, GError **error) {
    g_autofree char *folder = g_path_get_dirname(source);
    g_autofree char *name = g_path_get_basename(source);
    g_autofree char *runtime = runtime_path(keeper->id, ".");
    auto_fd checked = file_open_without_links(AT_FDCWD, source, O_PATH);
    auto_fd file = checked < 0 ? -1 : open(runtime, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (file < 0) {
        error_set_errno(error, "cannot copy %s", source);
        return -1;
    }
    Process tar = {
        ARGV("tar", "--one-file-system", "--no-unquote", "-cf", "-", "-C", folder, "--", name),
        .output_fd = file};
    return process_succeeds(tar, error) && lseek(file, 0, SEEK_SET) == 0 ? g_steal_fd(&file) : -1;
}

/* Leaves -1 for a folder that is read inside, where its secrets are hidden. */
static bool open_copy_source(const Keeper *keeper, const Entry *entry, int *source,
                             GError **error) {
    const char *path = entry->copy_source;
    if (entry->copy_is_mounted && g_file_test(path, G_FILE_TEST_IS_DIR))
        return true;
    /* Without its submounts, the tree would show what they cover. */
    *source = keeper->has_views ? tree_from_host(path, TREE_READ_ONLY | TREE_SUBMOUNTS, -1, error)
                                : pack(keeper, path, error);
    return *source >= 0 || (keeper->has_views && context(error, "cannot copy %s", path));
}

static void fill_slots(const Keeper *keeper, const Entry *entry, int kept, int slots[SLOT_COUNT]) {
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        slots[slot] = slot < SLOT_KEPT ? entry->stdio[slot] : -1;
    slots[SLOT_KEPT] = kept;
    if (!keeper->has_views)
        return;
    slots[SLOT_FILTER] = keeper->sandbox[SANDBOX_FILTER];
    sandbox_list_namespaces(keeper->sandbox, entry, slots + SLOT_NAMESPACES);
    slots[SLOT_NAMESPACES + JOIN_DOOR] = keeper->door;
    /* The guest confines only a command that has a view. */
    g_assert(slots[SLOT_NAMESPACES + JOIN_VIEW] >= 0);
}

bool guest_send_spawn(GuestLink *link, const Keeper *keeper, uint32_t id, const Launch *launch,
                      GError **error) {
    const Plan *plan = keeper->plan;
    Entry entry = launch->entry;
    /* With no files of its own, the workspace has one home: the real one. */
    bool is_bare = !plan_can(plan, ABILITY_FILES) && entry.view == VIEW_AGENT;
    g_autofree char *cwd = is_bare ? path_rebase(entry.cwd, AGENT_HOME, plan->owner->home) : NULL;
    entry.view = is_bare ? VIEW_OWNER : entry.view;
    entry.cwd = cwd ? cwd : entry.cwd;

    auto_fd source = -1;
    g_autofree char *warning = NULL;
    char *say[] = {"/bin/echo", NULL, NULL};
    if (entry.copy_source && access(entry.copy_source, F_OK) < 0 && errno == ENOENT) {
        g_autofree char *shown = text_escape(entry.copy_source);
        warning = g_strdup_printf("cordon: warning: not copying %s: it does not exist", shown);
        say[1] = warning;
        entry.argv = say;
    } else if (entry.copy_source && !open_copy_source(keeper, &entry, &source, error)) {
        return false;
    }

    GuestSpawn asked = {(launch->is_check ? SPAWN_IS_CHECK : 0) |
                            (source >= 0 && !keeper->has_views ? SPAWN_UNPACKS : 0) |
                            (entry.on_filter_listener ? SPAWN_FILTER_ASKS : 0),
                        .oom_score = entry.oom_score};
    Frame frame = {GUEST_SPAWN, id};
    int slots[SLOT_COUNT];
    fill_slots(keeper, &entry, entry.socket > 0 ? entry.socket : source, slots);
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (slots[slot] >= 0) {
            asked.slots |= 1U << slot;
            frame.fds[frame.fd_count++] = slots[slot];
        }
    g_auto(GStrv) environment = sandbox_environment(plan, &entry);
    g_autoptr(GByteArray) body = sandbox_pack(environment, &entry, asked);
    frame.body = body->data;
    frame.size = body->len;
    return guest_link_send(link, &frame) || fail_errno(error, "cannot start the command");
}

bool guest_send_plain(GuestLink *link, uint32_t id, const char *const *argv, const int stdio[3],
                      GError **error) {
    g_autoptr(GByteArray) body = sandbox_pack(
        (char *[]){"PATH=" SYSTEM_PATH, NULL}, &(Entry){.argv = (char **)argv, .cwd = "/"},
        (GuestSpawn){.slots = (1U << SLOT_KEPT) - 1, .oom_score = OOM_SCORE_COMMAND});
    Frame frame = {
        GUEST_SPAWN, id, .body = body->data, body->len, {stdio[0], stdio[1], stdio[2]}, 3};
    return guest_link_send(link, &frame) || fail_errno(error, "cannot start %s", argv[0]);
}
