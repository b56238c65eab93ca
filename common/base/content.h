/* What one path holds: a file, a link or nothing. Paths are opened through no link. */
#pragma once

#include <sys/stat.h>

#include "common/base/cleanup.h"

enum { CONTENT_BYTES_MAX = 32 * 1024 * 1024 };

typedef enum {
    CONTENT_NONE = 0, /* or something that git would not track, such as a folder or a socket */
    CONTENT_FILE = 'f',
    CONTENT_PROGRAM = 'x',
    CONTENT_LINK = 'l',
    CONTENT_UNREADABLE = '?', /* or too large */
} ContentKind;

typedef struct {
    ContentKind kind;
    GBytes *bytes;    /* NULL if there are none to read */
    char version[66]; /* the kind and a SHA-256; empty for nothing */
    struct stat status;
} Content;

void content_clear(Content *content);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Content, content_clear)

/* Takes `bytes`. */
Content content_new(ContentKind kind, GBytes *bytes);
Content content_read(int folder, const char *path);

/* A file is written in place, so that a mount over it or of it stays. Missing folders are made.
 * Sets errno on failure. */
bool content_write(int folder, const char *path, const Content *content);

static inline bool content_is_empty_file(const Content *content) {
    return S_ISREG(content->status.st_mode) && content->status.st_size == 0;
}

/* The folder that holds the path. Sets errno on failure. */
int content_open_parent(int folder, const char *path, const char **name);
bool content_make_folder(int folder, const char *path);
/* Only an empty one. */
bool content_remove_folder(int folder, const char *path);
