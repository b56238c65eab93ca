/* Every folder that is walked is watched for new entries, and every file that a rule names for new
 * content. Other files' writes are not heard, so a build costs little. */

#include <dirent.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

#include "daemon/scanner/scanner.h"

#define FOLDER_EVENTS (IN_CREATE | IN_MOVED_TO | IN_MOVED_FROM | IN_DELETE | IN_ATTRIB | IN_ONLYDIR)
#define FILE_EVENTS (IN_MODIFY | IN_CLOSE_WRITE)

typedef struct {
    Folder folder;
    const char *name; /* NULL for the folder itself */
    char text[];
} Watch;

/* By watch descriptor. Watching something again, as after a move, replaces its entry. */
static GHashTable *watches;

static Watch *watch_new(const Folder *folder, const char *name) {
    size_t path_size = strlen(folder->path) + 1;
    size_t name_size = name ? strlen(name) + 1 : 0;
    Watch *watch = g_malloc(sizeof *watch + path_size + name_size);
    watch->folder = *folder;
    watch->folder.path = memcpy(watch->text, folder->path, path_size);
    watch->name = name ? memcpy(watch->text + path_size, name, name_size) : NULL;
    return watch;
}

void watch_add(const Folder *folder, const char *name) {
    if (scan.lists_only)
        return;
    if (!watches)
        watches = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autofree char *path = name ? g_strconcat(folder->path, "/", name, NULL) : NULL;
    struct stat status;
    /* A folder's watch must not be replaced by a file's. */
    if (path && (lstat(path, &status) < 0 || !S_ISREG(status.st_mode)))
        return;
    int watch =
        inotify_add_watch(SCANNER_WATCHES, path ? path : folder->path,
                          IN_DONT_FOLLOW | IN_MASK_ADD | (path ? FILE_EVENTS : FOLDER_EVENTS));
    if (watch >= 0)
        g_hash_table_insert(watches, GINT_TO_POINTER(watch), watch_new(folder, name));
    else if (errno == ENOSPC || errno == ENOMEM)
        scan_fail("Mount a narrower folder, or ask an administrator to raise the sysctl "
                  "fs.inotify.max_user_watches.",
                  "cannot watch %s for new secrets: there are too many folders", folder->path);
}

static void handle(const struct inotify_event *event) {
    const Watch *known = g_hash_table_lookup(watches, GINT_TO_POINTER(event->wd));
    if (event->mask & IN_Q_OVERFLOW)
        walk_roots();
    if (event->mask & IN_IGNORED)
        g_hash_table_remove(watches, GINT_TO_POINTER(event->wd));
    if (!known || (event->mask & IN_IGNORED) || !(event->len > 0 || known->name))
        return;
    /* A copy, since the walk may replace the entry. */
    g_autofree Watch *watch = watch_new(&known->folder, event->len > 0 ? event->name : known->name);
    g_autofree char *path = g_strconcat(watch->folder.path, "/", watch->name, NULL);
    if ((event->mask & IN_ISDIR) && (event->mask & (IN_DELETE | IN_MOVED_FROM)) &&
        access(path, F_OK) < 0) {
        covers_forget(path);
        origin_forget(path);
    }
    walk_entry(&watch->folder, watch->name, DT_UNKNOWN);
}

void watch_catch_up(void) {
    int waiting = 0;
    if (!watches || ioctl(SCANNER_WATCHES, FIONREAD, &waiting) < 0 || waiting == 0)
        return;
    g_autofree char *events = g_malloc(waiting);
    ssize_t size = read(SCANNER_WATCHES, events, waiting);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(events + at);
        handle(event);
        /* A long queue must not keep a secret waiting. */
        covers_flush();
        at += (ssize_t)(sizeof *event + event->len);
    }
}
