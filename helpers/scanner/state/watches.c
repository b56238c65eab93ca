/* Every folder that is walked is watched for new entries, and every file that a rule names for new
 * content. Other files' writes are not heard, so a build costs little. */

#include "helpers/scanner/state/watches.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "common/base/file.h"

#define FOLDER_EVENTS (IN_CREATE | IN_MOVED_TO | IN_MOVED_FROM | IN_DELETE | IN_ATTRIB | IN_ONLYDIR)
#define FILE_EVENTS (IN_MODIFY | IN_CLOSE_WRITE)

/* By watch descriptor. Watching something again, as after a move, replaces its entry. */
static GHashTable *watches;

Watch *watch_new(const Folder *folder, const char *name) {
    size_t path_size = strlen(folder->path) + 1;
    size_t name_size = name ? strlen(name) + 1 : 0;
    Watch *watch = g_malloc(sizeof *watch + path_size + name_size);
    watch->next = NULL;
    watch->folder = *folder;
    watch->folder.path = memcpy(watch->text, folder->path, path_size);
    watch->name = name ? memcpy(watch->text + path_size, name, name_size) : NULL;
    return watch;
}

static void watch_free(void *data) {
    for (Watch *watch = data, *next = NULL; watch; watch = next) {
        next = watch->next;
        g_free(watch);
    }
}

__attribute__((constructor)) static void make_table(void) {
    watches = g_hash_table_new_full(NULL, NULL, NULL, watch_free);
}

char *watch_path(const Watch *watch) {
    return g_strconcat(watch->folder.path, "/", watch->name, NULL);
}

/* A file's hard links share one descriptor, and each name that it still has must be checked. */
static void remember(int descriptor, Watch *fresh) {
    g_autofree char *own = watch_path(fresh);
    for (const Watch *old = fresh->name ? g_hash_table_lookup(watches, GINT_TO_POINTER(descriptor))
                                        : NULL;
         old; old = old->next) {
        g_autofree char *path = watch_path(old);
        if (old->name && !g_str_equal(path, own) && access(path, F_OK) == 0) {
            Watch *kept = watch_new(&old->folder, old->name);
            kept->next = fresh;
            fresh = kept;
        }
    }
    g_hash_table_insert(watches, GINT_TO_POINTER(descriptor), fresh);
}

G_NORETURN static void fail_to_watch(const char *path) {
    scan_fail("Mount a narrower folder, or ask an administrator to raise the sysctl "
              "fs.inotify.max_user_watches.",
              "cannot watch %s for new secrets: there are too many folders", path);
}

int watch_add(const Folder *folder, const char *name) {
    if (scan.lists_only)
        return -1;
    g_autofree char *path = name ? g_strconcat(folder->path, "/", name, NULL) : NULL;
    struct stat status = {0};
    if (path && lstat(path, &status) < 0)
        scan_fail_on_fault(path);
    /* A folder's watch must not be replaced by a file's. */
    if (path && !S_ISREG(status.st_mode))
        return -1;
    int watch =
        inotify_add_watch(SCANNER_WATCHES, path ? path : folder->path,
                          IN_DONT_FOLLOW | IN_MASK_ADD | (path ? FILE_EVENTS : FOLDER_EVENTS));
    if (watch < 0 && (errno == ENOSPC || errno == ENOMEM))
        fail_to_watch(folder->path);
    if (watch >= 0)
        remember(watch, watch_new(folder, name));
    return watch;
}

void watch_adopt(int descriptor, const Folder *folder) {
    remember(descriptor, watch_new(folder, NULL));
}

bool watch_add_copy(const char *copy, const char *top) {
    /* Through a link in the copy, this could take the place of the watch on any other folder. */
    g_autofree char *parent = g_path_get_dirname(copy);
    auto_fd folder = file_open_without_links(AT_FDCWD, parent, O_PATH | O_DIRECTORY);
    if (folder < 0 || fchdir(folder) < 0)
        return false;
    int watch = inotify_add_watch(SCANNER_WATCHES, strrchr(copy, '/') + 1,
                                  IN_DONT_FOLLOW | ((FOLDER_EVENTS | FILE_EVENTS) & ~IN_ONLYDIR));
    if (watch < 0 && (errno == ENOSPC || errno == ENOMEM))
        fail_to_watch(top);
    return watch >= 0 && g_hash_table_insert(watches, GINT_TO_POINTER(watch),
                                             watch_new(&(Folder){top, ROLE_COPY}, NULL));
}

int watch_count_waiting(void) {
    int waiting = 0;
    return ioctl(SCANNER_WATCHES, FIONREAD, &waiting) < 0 ? 0 : waiting;
}

bool watch_take_events(void (*take)(const struct inotify_event *event)) {
    int waiting = watch_count_waiting();
    if (waiting == 0)
        return false;
    g_autofree char *events = g_malloc(waiting);
    ssize_t size = read(SCANNER_WATCHES, events, waiting);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(events + at);
        take(event);
        at += (ssize_t)(sizeof *event + event->len);
    }
    return true;
}

const Watch *watch_find(int descriptor) {
    return g_hash_table_lookup(watches, GINT_TO_POINTER(descriptor));
}

void watch_forget(int descriptor) {
    g_hash_table_remove(watches, GINT_TO_POINTER(descriptor));
}
