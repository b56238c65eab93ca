/* A paused rebase keeps its remaining steps in a file, and whoever continues it runs each exec line
 * there. The file cannot be protected, since git inside must be able to continue too. */

#include "helpers/scanner/git-rebase.h"

#include "common/base/file.h"
#include "helpers/scanner/state/notices.h"
#include "helpers/scanner/state/origin.h"
#include "helpers/scanner/state/program.h"

enum { TODO_MAX = 16 * 1024 * 1024 };

bool git_is_rebase_list(const Folder *folder, const char *name) {
    return folder->role == ROLE_GIT && g_str_equal(name, "git-rebase-todo");
}

static const char *command_of(char *line) {
    const char *step = g_strstrip(line);
    size_t length = strcspn(step, " \t");
    bool is_exec = (length == 1 && *step == 'x') || (length == 4 && g_str_has_prefix(step, "exec"));
    return is_exec ? step + length + strspn(step + length, " \t") : NULL;
}

void git_examine_rebase_list(Found *found) {
    /* As "PATH COMMAND". They stay the host's while git inside rewrites the rest of the list. */
    static GHashTable *hosts_commands;
    if (!hosts_commands)
        hosts_commands = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t size = 0;
    g_autofree char *text = file_read_plain(found->path, TODO_MAX, &size);
    g_autoptr(GString) added = g_string_new(text ? NULL : "(it cannot be read)\n");
    Origin origin = ORIGIN_HOST;
    bool is_traced = !text;
    if (!text && !origin_find(found, &origin))
        return;
    for (char *line = text, *end = NULL; text && line < text + size; line = end + 1) {
        end = memchr(line, '\n', text + size - line);
        *(end = end ? end : text + size) = '\0';
        const char *command = command_of(line);
        g_autofree char *key = command ? name_for_path(found->path, command) : NULL;
        if (!command || g_hash_table_contains(hosts_commands, key))
            continue;
        if (!is_traced && !origin_find(found, &origin))
            return;
        is_traced = true;
        if (origin == ORIGIN_HOST)
            g_hash_table_add(hosts_commands, g_steal_pointer(&key));
        else
            g_string_append_printf(added, "%s\n", command);
    }
    if (origin == ORIGIN_HOST) {
        notice_clear(NOTICE_REBASE, found->path);
        return;
    }
    if (origin == ORIGIN_UNKNOWN)
        origin_keep_doubt(found);
    notice_set(NOTICE_REBASE, found->path, added->str,
               "has an exec line %s, and the host may run it later, at git rebase --continue; look "
               "at it first: %.*s",
               origin == ORIGIN_WORKSPACE ? "from the workspace" : "that may be the workspace's",
               (int)MIN(strcspn(added->str, "\n"), 200), added->str);
}
