/* Detached mounts, made from descriptors, so that what was checked is what gets mounted. */
#pragma once

#include "common/base/cleanup.h"

typedef enum {
    TREE_READ_ONLY = 1 << 0,
    TREE_SUBMOUNTS = 1 << 1,
    TREE_DEVICES = 1 << 2,
    TREE_SOCKET = 1 << 3, /* the source must be one */
    TREE_SET_ID = 1 << 4,
} TreeFlags;

/* An O_PATH descriptor, reached through no symbolic link. Sets errno on failure. */
int open_without_links(int folder, const char *path);

/* A copy of what `fd` names: nosuid and nodev, unless the flags say otherwise. */
int tree_clone(int fd, TreeFlags flags, GError **error);

/* The same for a user's file or folder, opened with this process's present credentials. With an
 * `id_map`, which is otherwise -1, it is opened as root and shown with root's ids mapped. */
int tree_from_host(const char *path, TreeFlags flags, int id_map, GError **error);
bool tree_map_ids(int tree, int id_map, GError **error);

/* `point` is a descriptor for the mount point. */
bool tree_attach(int tree, int point, GError **error);

/* The same at a path with no link in it. `tree` is -1 if making it has already set `error`. */
bool tree_attach_at(int tree, int folder, const char *path, GError **error);

/* A new file system. `options` is key, value, key, value, NULL; a flag has the value "". */
int tree_new(const char *type, const char *const *options, TreeFlags flags, GError **error);

/* Sets such options on a file system's context, and ends with an FSCONFIG_CMD. Sets errno on
 * failure. */
bool tree_configure(int context, const char *const *options, unsigned command);
