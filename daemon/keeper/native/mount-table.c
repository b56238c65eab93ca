#include "daemon/keeper/native/mount-table.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "common/base/cleanup.h"
#include "common/base/error.h"

/* As proc(5) lists them for mountinfo. The type follows a lone "-" among the rest. */
enum { FIELD_ID, FIELD_PARENT, FIELD_DEVICE, FIELD_ROOT, FIELD_POINT, FIELD_REST, FIELD_COUNT };
#define BEFORE_TYPE " - "

static void entry_free(void *data) {
    g_autofree MountEntry *entry = data;
    g_free(entry->root);
    g_free(entry->point);
    g_free(entry->type);
}

/* In a path, the kernel writes a space, a tab, a newline or a backslash in octal. */
static MountEntry *parse_line(const char *line) {
    g_auto(GStrv) fields = g_strsplit(line, " ", FIELD_COUNT);
    bool is_whole = g_strv_length(fields) == FIELD_COUNT;
    const char *colon = is_whole ? strchr(fields[FIELD_DEVICE], ':') : NULL;
    const char *type = colon ? strstr(fields[FIELD_REST], BEFORE_TYPE) : NULL;
    if (!type)
        return NULL;
    type += strlen(BEFORE_TYPE);
    MountEntry entry = {
        .id = (int)strtol(fields[FIELD_ID], NULL, 10),
        .parent = (int)strtol(fields[FIELD_PARENT], NULL, 10),
        .device = makedev(strtoul(fields[FIELD_DEVICE], NULL, 10), strtoul(colon + 1, NULL, 10)),
        .root = g_strcompress(fields[FIELD_ROOT]),
        .point = g_strcompress(fields[FIELD_POINT]),
        .type = g_strndup(type, strcspn(type, " ")),
    };
    return g_memdup2(&entry, sizeof entry);
}

GPtrArray *mount_table_read(int proc, GError **error) {
    g_autoptr(GPtrArray) table = g_ptr_array_new_with_free_func(entry_free);
    g_autoptr(FILE) file = fdopen(openat(proc, "thread-self/mountinfo", O_RDONLY | O_CLOEXEC), "r");
    g_autofree char *line = NULL;
    for (size_t room = 0; file && getline(&line, &room, file) > 0;) {
        MountEntry *entry = parse_line(line);
        if (!entry) {
            error_set(error, ERROR_FAILED, "cannot read the mount table's line '%s'", line);
            return NULL;
        }
        g_ptr_array_add(table, entry);
    }
    if (file && feof(file))
        return g_steal_pointer(&table);
    error_set_errno(error, "cannot read the mount table");
    return NULL;
}
