/* No workspace sees the shared login's folder. Each home has an ordinary file, which its agent may
 * write in place, replace or delete, and this process passes changes both ways.
 *
 * A mark in the home has the digest of the login that the two last had in common, and so tells
 * which side has changed. If both have, the shared one wins: other homes have it already. A login
 * with no mark beside it is the home's own, and is left alone. */
#include "helpers/carry/logins.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/inotify.h>

#include "common/base/content.h"
#include "common/base/host-paths.h"
#include "common/wire/carry-messages.h"
#include "helpers/carry/login-file.h"

#define MARK_PREFIX ".local/state/cordon-login-"

/* The second is for when inotify cannot serve: past the user's quota, or on NFS. */
enum { PAUSE_MILLISECONDS = 10, LOOK_MILLISECONDS = 2000 };

typedef struct {
    const CarryRow *row;
    int home;
    int store;
    /* Its first byte is locked during a change. Each process that serves a home holds a shared lock
     * on the byte with that home's inode number. */
    int locks;
    bool is_follower;
} Share;

typedef enum { SHARED, HOMES_OWN, UNREADABLE, UNWRITABLE } Outcome;

static const char *file_of(const CarryRow *row) {
    return row->login_file + strlen("~/");
}

static char *mark_of(const CarryRow *row) {
    return g_strconcat(MARK_PREFIX, row->name, NULL);
}

static bool lock(const Share *share, int command, short type, off_t byte) {
    struct flock range = {.l_type = type, .l_start = byte, .l_len = 1};
    return fcntl(share->locks, command, &range) == 0;
}

static off_t byte_of_home(const Share *share) {
    struct stat status = {0};
    fstat(share->home, &status);
    return 1 + (off_t)(status.st_ino & G_MAXINT64 >> 1);
}

static char *read_mark(const Share *share) {
    g_autofree char *path = mark_of(share->row);
    g_autoptr(json_t) mark = login_file_read(share->home, path);
    return g_strdup(json_string_value(json_object_get(mark, "digest")));
}

/* NULL removes it. */
static bool write_mark(const Share *share, const char *digest) {
    g_autofree char *path = mark_of(share->row);
    g_autoptr(json_t) mark = json_pack("{ss*}", "digest", digest);
    return login_file_write(share->home, path, mark);
}

static Outcome reconcile(const Share *share) {
    const CarryRow *row = share->row;
    g_autofree char *name = g_strconcat(row->name, LOGIN_SUFFIX, NULL);
    g_autoptr(json_t) file = login_file_read(share->home, file_of(row));
    g_autoptr(json_t) stored = login_file_read(share->store, name);
    if (!file)
        return UNREADABLE;
    g_autoptr(json_t) homes = login_in(file, row);
    g_autoptr(json_t) shared = login_in(stored, row);
    g_autofree char *mark = read_mark(share);
    g_autofree char *homes_digest = login_digest(homes);
    g_autofree char *shared_digest = login_digest(shared);
    if (!mark && json_object_size(homes) > 0 && !json_equal(homes, shared))
        return HOMES_OWN;
    if (!json_equal(homes, shared) && g_strcmp0(mark, shared_digest) == 0)
        return login_file_write(share->store, name, homes) && write_mark(share, homes_digest)
                   ? SHARED
                   : UNWRITABLE;
    g_autoptr(json_t) changed = login_put(file, row, shared);
    if (!json_equal(changed, file) && !login_file_write(share->home, file_of(row), changed))
        return UNWRITABLE;
    /* A member that is the home's own keeps the shared one of that name out, and that must not look
     * like a logout. So such a home only follows. */
    g_autoptr(json_t) taken = login_in(changed, row);
    const char *common = json_equal(taken, shared) ? shared_digest : "";
    return g_strcmp0(mark, common) == 0 || write_mark(share, common) ? SHARED : UNWRITABLE;
}

static Outcome update(const Share *share) {
    lock(share, F_OFD_SETLKW, F_WRLCK, 0);
    Outcome outcome = reconcile(share);
    int failure = errno;
    lock(share, F_OFD_SETLK, F_UNLCK, 0);
    errno = failure;
    return outcome;
}

/* The project's next run may lack the profile. So the last to leave a home takes the login
 * along. */
static void leave(const Share *share) {
    lock(share, F_OFD_SETLKW, F_WRLCK, 0);
    g_autofree char *mark = read_mark(share);
    if (mark && (share->is_follower || reconcile(share) != UNWRITABLE) &&
        lock(share, F_OFD_SETLK, F_WRLCK, byte_of_home(share))) {
        g_autoptr(json_t) file = login_file_read(share->home, file_of(share->row));
        g_autoptr(json_t) none = json_object();
        g_autoptr(json_t) rest = login_put(file, share->row, none);
        if (!file || login_file_write(share->home, file_of(share->row), rest))
            write_mark(share, NULL);
    }
    lock(share, F_OFD_SETLK, F_UNLCK, byte_of_home(share));
    lock(share, F_OFD_SETLK, F_UNLCK, 0);
}

static void watch_folder(int events, int folder) {
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", folder);
    inotify_add_watch(events, path, IN_CLOSE_WRITE | IN_MOVE | IN_DELETE | IN_ONLYDIR);
}

G_NORETURN static void serve(const GArray *shares) {
    struct pollfd watched[] = {{CARRY_KEEPER, POLLIN},
                               {inotify_init1(IN_NONBLOCK | IN_CLOEXEC), POLLIN}};
    const Share *first = &g_array_index(shares, Share, 0);
    /* It lasts as long as the workspace. */
    malloc_trim(0);
    do {
        char events[16384];
        G_GNUC_UNUSED ssize_t size = read(watched[1].fd, events, sizeof events);
        for (const Share *share = first; share < first + shares->len; share++) {
            const char *name = NULL;
            auto_fd folder = content_open_parent(share->home, file_of(share->row), &name);
            watch_folder(watched[1].fd, folder >= 0 ? folder : share->home);
            watch_folder(watched[1].fd, share->store);
            update(share);
        }
        /* The pause bounds what a busy folder can cost. */
        poll(watched, 1, PAUSE_MILLISECONDS);
        poll(watched, G_N_ELEMENTS(watched), LOOK_MILLISECONDS);
    } while (!watched[0].revents);
    for (const Share *share = first; share < first + shares->len; share++)
        leave(share);
    _exit(EXIT_SUCCESS);
}

static bool open_store(Share *share, const char *users_home) {
    g_autofree char *folder = g_build_filename(users_home, USER_LOGINS_DIR, NULL);
    g_autofree char *locks = g_strconcat(share->row->name, ".lock", NULL);
    auto_fd store = g_mkdir_with_parents(folder, 0700) < 0
                        ? -1
                        : open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store < 0 ||
        (share->locks = openat(store, locks, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)) < 0)
        return false;
    share->store = g_steal_fd(&store);
    return true;
}

/* Gives a warning, or NULL. */
static char *join(Share share, const char *users_home, GArray *shares) {
    const CarryRow *row = share.row;
    Outcome outcome = UNWRITABLE;
    if (open_store(&share, users_home) &&
        lock(&share, F_OFD_SETLKW, F_RDLCK, byte_of_home(&share))) {
        g_autofree char *folder = g_path_get_dirname(file_of(row));
        g_array_append_val(shares, share);
        content_make_folder(share.home, folder);
        outcome = update(&share);
    }
    if (outcome == UNWRITABLE)
        return g_strdup_printf("cannot share the login of %s through ~/" USER_LOGINS_DIR ": %s",
                               row->name, g_strerror(errno));
    if (outcome == SHARED)
        return NULL;
    return g_strdup_printf("this home's %s %s; delete it inside to use the shared login",
                           row->login_file,
                           outcome == HOMES_OWN ? "has a login of its own, which stays here"
                                                : "is no plain file of JSON");
}

/* As after a crash, or in a copy of a running workspace. */
static void remove_leftover(Share share, const char *users_home) {
    g_autofree char *mark = read_mark(&share);
    if (!mark || !open_store(&share, users_home))
        return;
    /* Only a workspace with the profile may change the shared login. */
    share.is_follower = true;
    leave(&share);
    close(share.store);
    close(share.locks);
}

void logins_share(const GPtrArray *table, const Boundary *boundary, GPtrArray *warnings) {
    g_autoptr(GArray) shares = g_array_new(false, false, sizeof(Share));
    FOR_EACH (CarryRow, row, table) {
        if (!row->login_file || carry_profile_find(table, row->name) != row)
            continue;
        bool is_wanted = boundary->carry[0] && g_strv_contains(boundary->agents, row->name);
        int last = boundary->has_agent ? CARRY_AGENTS_HOME : CARRY_OWNERS_HOME;
        for (int home = CARRY_OWNERS_HOME; home <= last; home++) {
            char *warning = is_wanted ? join((Share){row, home}, boundary->home, shares) : NULL;
            if (warning)
                g_ptr_array_add(warnings, warning);
            if (!is_wanted)
                remove_leftover((Share){row, home}, boundary->home);
        }
    }
    pid_t server = shares->len > 0 ? fork() : 1;
    if (server == 0)
        serve(shares);
    if (server < 0)
        g_ptr_array_add(warnings, g_strdup_printf("a change to a login will not be shared: %s",
                                                  g_strerror(errno)));
}
