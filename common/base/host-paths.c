#include "common/base/host-paths.h"

char *runtime_path(const char *id, const char *file) {
    return g_build_filename(RUNTIME_DIR, id, file, NULL);
}

char *files_path(const char *id) {
    return g_build_filename(WORKSPACES_DIR, id, "files", NULL);
}

char *held_store_path(uid_t owner) {
    return g_strdup_printf(HELD_DIR "/%u", owner);
}

char *volume_path(uid_t owner, const char *name) {
    return g_strdup_printf(VOLUMES_DIR "/%u/%s", owner, name);
}

char *volume_companion_path(uid_t owner, const char *name, const char *kind) {
    return g_strdup_printf(VOLUMES_DIR "/%u/.%s.%s", owner, name, kind);
}
