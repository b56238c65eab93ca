/* Scope-bound ownership, and loops over GLib's containers. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <systemd/sd-bus.h>
#include <systemd/sd-event.h>
#include <unistd.h>

/* Keeps errno, so that a caller can still report why something failed. */
static inline void fd_clear(int *fd) {
    if (*fd < 0)
        return;
    int saved = errno;
    close(*fd);
    errno = saved;
    *fd = -1;
}

static inline void fd_clear_all(int *fds, size_t count) {
    for (size_t i = 0; i < count; i++)
        fd_clear(&fds[i]);
}

static inline void fd_pair_clear(int (*fds)[2]) {
    fd_clear_all(*fds, 2);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)
#define auto_fd __attribute__((cleanup(fd_clear))) int
#define auto_fd_pair __attribute__((cleanup(fd_pair_clear))) int
#define auto_bus_error __attribute__((cleanup(sd_bus_error_free))) sd_bus_error

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_bus, sd_bus_flush_close_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_bus_message, sd_bus_message_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_event, sd_event_unref)

static inline void source_clear(sd_event_source **source) {
    *source = sd_event_source_disable_unref(*source);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators. */

/* Each element of a GPtrArray, which may be NULL and holds no NULL. */
#define FOR_EACH(Type, item, array)                                                                \
    for (typeof(Type) *item = NULL, **item##_at = (array) ? (Type **)(array)->pdata : NULL;        \
         item##_at && item##_at < (Type **)(array)->pdata + (array)->len && (item = *item##_at);   \
         item##_at++)

/* Each child of a container GVariant, released at the end of its turn. */
#define FOR_EACH_CHILD(child, container)                                                           \
    for (g_auto(ChildCursor) child##_at = {.parent = (container)}; !child##_at.started;)           \
        for (GVariant *child = NULL; (child = child_cursor_next(&child##_at));)

/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct {
    GVariant *parent;
    GVariant *current;
    size_t index;
    bool started;
} ChildCursor;

static inline void child_cursor_clear(ChildCursor *cursor) {
    g_clear_pointer(&cursor->current, g_variant_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ChildCursor, child_cursor_clear)

static inline GVariant *child_cursor_next(ChildCursor *cursor) {
    child_cursor_clear(cursor);
    cursor->started = true;
    if (cursor->index < g_variant_n_children(cursor->parent))
        cursor->current = g_variant_get_child_value(cursor->parent, cursor->index++);
    return cursor->current;
}
