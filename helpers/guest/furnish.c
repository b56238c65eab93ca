#include "helpers/guest/furnish.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/give-up.h"

#define ORIGINAL_SUFFIX ".before-cordon"

static FILE *create(const char *path) {
    FILE *file = fopen(path, "we");
    if (!file)
        give_up("cannot write %s", path);
    return file;
}

static void finish(FILE *file, const char *path) {
    if (ferror(file) || fclose(file) != 0)
        give_up("cannot write %s", path);
}

static void copy(FILE *from, FILE *to) {
    char bytes[65536];
    while (!feof(from) && !ferror(from))
        fwrite(bytes, 1, fread(bytes, 1, sizeof bytes, from), to);
    if (ferror(from))
        give_up("cannot read a file to copy");
}

void furnish_save_variables(const char *path, char **left_out) {
    umask(022);
    FILE *file = create(path);
    for (char **variable = environ; *variable; variable++) {
        char **start = left_out;
        while (*start && strncmp(*variable, *start, strlen(*start)) != 0)
            start++;
        if (!*start)
            fwrite(*variable, 1, strlen(*variable) + 1, file);
    }
    finish(file, path);
}

int furnish_put(char **arguments) {
    FILE *file = create(arguments[0]);
    copy(stdin, file);
    finish(file, arguments[0]);
    return EXIT_SUCCESS;
}

/* Folders */

/* A new one belongs to whom the one above does. A link is followed only if it is the image's. */
static int enter_or_make(int parent, const char *name, const char *whole) {
    struct stat above;
    struct stat own;
    bool is_new = mkdirat(parent, name, 0755) == 0;
    if ((!is_new && errno != EEXIST) || fstat(parent, &above) < 0 ||
        fstatat(parent, name, &own, AT_SYMLINK_NOFOLLOW) < 0)
        give_up("cannot make %s", whole);
    /* A cluster's volume would pass on its set-group-id bit. */
    if (is_new && (fchmodat(parent, name, 0755, 0) < 0 ||
                   (geteuid() == 0 && fchownat(parent, name, above.st_uid, above.st_gid, 0) < 0)))
        give_up("cannot make %s", whole);
    errno = ENOTDIR;
    if (S_ISLNK(own.st_mode) && (own.st_uid != 0 || above.st_uid != 0))
        give_up("the way to the mount point %s holds a symbolic link, %s", whole, name);
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        give_up("cannot enter %s", whole);
    return folder;
}

/* The folder that the first `length` bytes name. */
static int make_way(const char *path, size_t length) {
    char parts[PATH_MAX];
    snprintf(parts, sizeof parts, "%.*s", (int)length, path);
    int folder = open("/", O_PATH | O_CLOEXEC);
    for (char *rest = parts, *name = NULL; (name = strtok_r(rest, "/", &rest));) {
        auto_fd parent = folder;
        folder = enter_or_make(parent, name, path);
    }
    return folder;
}

static void make_folder(const char *owner, const char *path) {
    auto_fd folder = make_way(path, strlen(path));
    struct stat status;
    if (strcmp(owner, "all") == 0 && fchmod(folder, S_ISVTX | ACCESSPERMS) < 0)
        give_up("cannot open %s to all", path);
    if (!strchr(owner, ':'))
        return;
    uid_t uid = strtoul(owner, NULL, 10);
    /* Root is to write there next, and would follow whatever links a command has left. */
    if (uid == 0 && (fstat(folder, &status) < 0 || status.st_uid != 0)) {
        if (rmdir(path) < 0)
            give_up("cannot put a read-only copy in the workspace's own folder %s", path);
        close(folder);
        folder = make_way(path, strlen(path));
    }
    if (fchown(folder, uid, strtoul(strchr(owner, ':') + 1, NULL, 10)) < 0)
        give_up("cannot give %s to its owner", path);
}

static void make_link(const char *target, const char *path) {
    struct stat wanted;
    struct stat present;
    /* It may lie below another link, and so lead there already. */
    if ((lstat(path, &present) == 0 && S_ISLNK(present.st_mode)) ||
        (stat(path, &present) == 0 && stat(target, &wanted) == 0 &&
         present.st_dev == wanted.st_dev && present.st_ino == wanted.st_ino))
        return;
    const char *name = strrchr(path, '/') + 1;
    auto_fd folder = make_way(path, name - path);
    if (symlinkat(target, folder, name) < 0)
        give_up("cannot make the link %s", path);
}

int furnish_folders(char **arguments) {
    for (; arguments[0] && arguments[1]; arguments += 2)
        (*arguments[0] == '/' ? make_link : make_folder)(arguments[0], arguments[1]);
    return EXIT_SUCCESS;
}

/* /etc */

static void write_around(const char *path, const char *before, const char *source,
                         const char *after) {
    FILE *from = fopen(source, "re");
    if (!from && errno != ENOENT)
        give_up("cannot read %s", source);
    FILE *to = create(path);
    fputs(before, to);
    if (from) {
        copy(from, to);
        fclose(from);
    }
    /* The source's last line may lack its end. */
    if (*after)
        fprintf(to, "\n%s", after);
    finish(to, path);
}

int furnish_etc(char **arguments) {
    const char *root = *arguments++;
    for (; arguments[0] && arguments[1] && arguments[2]; arguments += 3) {
        const char *source = arguments[0];
        char path[PATH_MAX];
        char original[PATH_MAX];
        snprintf(path, sizeof path, "%s%s", root, source);
        snprintf(original, sizeof original, "%s" ORIGINAL_SUFFIX, source);
        if (!*root && access(original, F_OK) < 0)
            write_around(original, "", source, "");
        write_around(path, arguments[1], *root ? source : original, arguments[2]);
    }
    return EXIT_SUCCESS;
}
