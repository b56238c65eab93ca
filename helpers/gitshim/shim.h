/* A library that git loads inside a workspace. git replaces a file by unlinking it and making a new
 * one, which a mount point refuses; the shim has the scanner do the same to the private copy. It is
 * only a convenience: without it git fails on such a file, and the mount is still the boundary.
 *
 * It is loaded in any image, so it uses only what both glibc and musl have. */
#pragma once

#include <stddef.h>

#include "common/wire/shim-protocol.h"

#define EXPORTED __attribute__((visibility("default")))

/* Hooks and editors inherit the library, and are left alone. */
bool is_git(void);
/* Whether git's command line has that word, and directly after it `next`, unless that is NULL. */
bool git_was_given(const char *word, const char *next);

/* While a git is connected, the scanner leaves the files that git can see as they are. */
bool scanner_connect(void);
/* Gives an errno, or -1 if there is no scanner. `target` may be NULL. */
int scanner_ask(ShimRequest request, const char *path, const char *target);
bool scanner_may_have_removed(const char *name);

/* Puts the host's inode and times in the status of a private copy that equals the host's file. */
void scanner_give_hosts_stamp(struct stat *status);

/* As fstatat(), which older C libraries do not export, and following no link. */
bool examine(int folder, const char *path, struct stat *status);
const char *last_part(const char *path);

/* For what the kernel will not rename. Sets errno on failure. */
bool move_by_copying(const char *from, const char *to);
