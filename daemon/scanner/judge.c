/* What becomes of a file that a rule names depends on who wrote it. */

#include <sys/socket.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include "daemon/scanner/scanner.h"
#include "daemon/support/netlink.h"

/* A new, empty file holds nothing, and its maker is known only once it is written. */
static bool is_unwritten(const Found *found, Origin origin) {
    return !scan.starting && S_ISREG(found->mode) && found->file.size == 0 &&
           origin != ORIGIN_WORKSPACE;
}

static bool is_covered_already(const Found *found) {
    const Cover *cover = cover_find(found->path);
    return cover && identity_is_same_file(&cover->file, &found->file);
}

void judge_secret(const Found *found, const char *rule) {
    if (S_ISLNK(found->mode))
        links_follow(found->path, COVER_HIDE, rule);
    if (!S_ISREG(found->mode) && !(S_ISFIFO(found->mode) && scan.starting))
        return;
    Origin origin = is_covered_already(found) ? ORIGIN_HOST : origin_of(found);
    bool was_hidden = cover_find(found->path) != NULL;
    if (origin == ORIGIN_WORKSPACE)
        covers_forget(found->path);
    else if (was_hidden || !is_unwritten(found, origin))
        cover_add(found->path, COVER_HIDE, rule, S_IFREG)->file = found->file;
}

void judge_protected(const Found *found, const char *top, const char *rule) {
    const Cover *cover = cover_find(top);
    if (cover && cover->kind == COVER_HIDE)
        return;
    Origin origin = origin_of(found);
    if (!cover && is_unwritten(found, origin))
        return;
    /* What was protected all along, only the host can have changed. */
    if (origin == ORIGIN_WORKSPACE || (origin == ORIGIN_UNKNOWN && !cover))
        cover_mark_planted(found->path, top, origin == ORIGIN_WORKSPACE);
    else if (origin == ORIGIN_HOST)
        cover_unmark_planted(found->path);
    if (origin == ORIGIN_WORKSPACE && !cover)
        return;
    if (S_ISREG(found->mode) && top == found->path &&
        git_rule_for(found->folder, found->name, false))
        git_protect(found, rule);
    else
        cover_add(top, COVER_PROTECT, rule, 0);
    if (S_ISLNK(found->mode))
        links_follow(found->path, COVER_PROTECT, rule);
}

/* A datagram socket reaches no listener, but is told whether anything is still bound there. */
static bool is_abandoned(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    auto_fd probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return g_strlcpy(address.sun_path, strrchr(path, '/') + 1, sizeof address.sun_path) <
               sizeof address.sun_path &&
           chdir(folder) == 0 &&
           connect(probe, (const struct sockaddr *)&address, sizeof address) < 0 &&
           errno == ECONNREFUSED;
}

void judge_socket(const Found *found) {
    enum { BIND_USEC = 10000 };
    if (!scan.starting && netlink_socket_is_foreign(found->file.inode))
        g_usleep(BIND_USEC);
    /* One that a dead server left must stay removable, or the next could not bind. */
    if ((scan.starting || netlink_socket_is_foreign(found->file.inode)) &&
        !is_abandoned(found->path))
        cover_add(found->path, COVER_HIDE, "it is a socket", S_IFREG);
}

/* The kernel clears these on write(), but not on a write through mmap(). */
void judge_set_id(const Found *found) {
    const Cover *cover = cover_find(found->path);
    if (S_ISREG(found->mode) && (!cover || cover->kind == COVER_PROTECT) &&
        ((found->mode & (S_ISUID | S_ISGID)) ||
         ((found->mode & 0111) && lgetxattr(found->path, "security.capability", NULL, 0) > 0)))
        cover_add(found->path, COVER_PROTECT, "it runs with privilege", 0);
}
