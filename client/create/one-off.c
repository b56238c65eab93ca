#include "client/create/one-off.h"

#include "client/project/repository.h"
#include "client/project/resolve.h"
#include "common/base/error.h"
#include "common/base/path.h"
#include "common/plan/kept-home.h"
#include "common/wire/bus-names.h"
#include "common/wire/options.h"

void one_off_add_flags(OneOff *one_off, GOptionContext *parser) {
    const GOptionEntry flags[] = {
        FLAG_SWITCH("read-only", 0, &one_off->read_only, "Let it only read the project"),
        FLAG_SWITCH("review", 0, &one_off->review,
                    "Keep its changes to the project for you to review"),
        {"ro", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &one_off->readable,
         "Let it read this too, at the same path", "PATH"},
        {"rw", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &one_off->writable,
         "Let it write this too, at the same path", "PATH"},
        FLAG_SWITCH("fresh", 0, &one_off->fresh,
                    "Use an empty home, and leave the project's kept one alone"),
        {0},
    };
    g_option_context_add_main_entries(parser, flags, NULL);
}

static bool add_mounts(Spec *spec, GStrv paths, const char *options, GError **error) {
    g_autofree char *here = g_get_current_dir();
    for (; paths && *paths; paths++) {
        g_autofree char *source = source_resolve(*paths, g_get_home_dir(), here);
        g_autofree char *written = path_expand(*paths, g_get_home_dir(), here);
        /* At the path as it was typed too, unless a link that is there inside leads to it
         * anyway. */
        bool is_elsewhere = !g_str_equal(source, written) && !path_is_within(written, here);
        if (!sources_add(spec, KEY_MOUNTS, source, source, options, error) ||
            (is_elsewhere && !sources_add(spec, KEY_MOUNTS, source, written, options, error)))
            return false;
    }
    return true;
}

bool one_off_take_flags(const OneOff *one_off, Draft *draft, GError **error) {
    Spec *flags = draft->layers.specs[LAYER_FLAGS];
    if (one_off->read_only && one_off->review)
        return fail(error, ERROR_INVALID_ARGUMENT, "--read-only leaves nothing to --review");
    return (!one_off->review || spec_set_text(flags, KEY_FILESYSTEM, "review", error)) &&
           (!one_off->read_only ||
            spec_set_text(flags, KEY_FILESYSTEM, "workspace-read-only", error)) &&
           add_mounts(flags, one_off->readable, "ro", error) &&
           add_mounts(flags, one_off->writable, "rw", error);
}

char *one_off_name(const char *prefix, const char *folder, const char *suffix) {
    g_autofree char *base = g_path_get_basename(folder);
    return g_strdup_printf("%s-%.32s-%.16s", prefix,
                           g_strcanon(base, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-", '-'),
                           suffix);
}

static char *home_of(const char *folder) {
    g_autofree char *digest = kept_home_digest(folder);
    return one_off_name(KEPT_HOME_PREFIX, folder, digest);
}

static bool is_known_to_be_missing(const Draft *draft, const char *volume) {
    GVariant *options = volume_options_pack(&(VolumeOptions){draft->owner->uid});
    g_autoptr(GVariant) reply =
        daemon_call(draft->workspace.bus, BUS_ROOT, INTERFACE_MANAGER, "HasVolume",
                    g_variant_new("(s@a{sv})", volume, options), NULL);
    gboolean exists = true;
    if (reply)
        g_variant_get(reply, "(b)", &exists);
    return !exists;
}

/* A worktree has its repository's home, unless it has one of its own from before they were
 * shared. */
static char *choose_home(const Draft *draft) {
    g_autofree char *own = home_of(draft->project.folder);
    g_autofree char *main_folder = repository_main_folder(draft->project.folder);
    return main_folder && is_known_to_be_missing(draft, own) ? home_of(main_folder)
                                                             : g_steal_pointer(&own);
}

bool one_off_shape(const OneOff *one_off, Draft *draft, GError **error) {
    static const KeyId unused[] = {KEY_INITIALIZERS, KEY_SETUP,        KEY_SERVICE_COMMAND,
                                   KEY_RESTART,      KEY_HEALTH_CHECK, KEY_AUTO_START,
                                   KEY_IDLE_TIMEOUT, KEY_MOUNT_AT,     KEY_START_IN,
                                   KEY_ON_CREATE,    KEY_ON_START,     KEY_ON_ATTACH};
    Spec **specs = draft->layers.specs;
    if (!draft->quiet &&
        (spec_has(specs[LAYER_FILE], KEY_SETUP) || spec_has(specs[LAYER_FILE], KEY_INITIALIZERS) ||
         spec_has(specs[LAYER_FILE], KEY_ON_CREATE) || spec_has(specs[LAYER_FILE], KEY_ON_START) ||
         spec_has(specs[LAYER_FILE], KEY_SERVICE_COMMAND)))
        message_print(
            "run leaves out the project file's setup and service; cordon sandbox runs them");
    for (Layer layer = 0; layer < LAYER_FLAGS; layer++)
        for (size_t i = 0; layer != LAYER_DEVCONTAINER && i < G_N_ELEMENTS(unused); i++)
            spec_unset(specs[layer], unused[i]);
    const char *project = draft->project.folder;
    g_autofree char *home = choose_home(draft);
    return (spec_has(specs[LAYER_FLAGS], KEY_MOUNT_AT) ||
            spec_has(specs[LAYER_DEVCONTAINER], KEY_MOUNT_AT) ||
            spec_set_text(specs[LAYER_FOUND], KEY_MOUNT_AT, project, error)) &&
           (one_off->fresh || spec_set_text(specs[LAYER_FOUND], KEY_KEPT_HOME, home, error));
}

void one_off_clear(OneOff *one_off) {
    g_strfreev(one_off->readable);
    g_strfreev(one_off->writable);
}
