#pragma once

#include <sys/inotify.h>

#include "helpers/scanner/state/scan.h"

typedef struct Watch {
    struct Watch *next; /* the same file under another name */
    Folder folder;
    const char *name; /* NULL for the folder itself */
    char text[];
} Watch;

/* Free it with g_free(). */
Watch *watch_new(const Folder *folder, const char *name);
char *watch_path(const Watch *watch);
const Watch *watch_find(int descriptor);
void watch_forget(int descriptor);

/* For a private copy of `top`, or a folder in it. False if it was watched already. */
bool watch_add_copy(const char *copy, const char *top);
/* `name` is NULL for the folder itself. Gives the descriptor, or -1 if it cannot be watched. */
int watch_add(const Folder *folder, const char *name);
/* For one that an earlier scanner has added. */
void watch_adopt(int descriptor, const Folder *folder);
/* In bytes of events. */
int watch_count_waiting(void);
/* Those that are waiting now. False if there are none. */
bool watch_take_events(void (*take)(const struct inotify_event *event));
