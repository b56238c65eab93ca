/* Folders of Cordon's state that only root writes to. */
#pragma once

#include "daemon/engine/core/host.h"

/* The names in it, or NULL if they cannot all be read. One that does not exist has none. */
GPtrArray *folder_list(const char *path, GError **error);
/* In a folder whose entries are named for uids. */
void folder_visit_owners(const char *path, void (*visit)(uid_t owner));

/* The file called record in each folder in it, but for those that are unfinished or damaged. */
GPtrArray *folder_load_records(const char *path, GError **error);

/* Removes a folder that only root writes to, with the files and empty folders in it. */
bool remove_flat_folder(const char *path, GError **error);

/* Folders in which stored things are made, and into which they are moved to be deleted. A rename is
 * what makes each change, so a crash leaves the old state or the new one, and some scratch. A
 * folder is root's; those in it are a user's. */

char *scratch_new(uid_t owner, GError **error);

/* Moves a folder to a new scratch path, and gives that. */
char *scratch_take(uid_t owner, const char *path, GError **error);

/* Puts a finished folder in its place, unless that is taken. The caller syncs the parent. */
bool scratch_commit(const char *scratch, const char *path, GError **error);

/* `scratch` may be NULL or gone, and `done` may be NULL. */
void scratch_delete(const char *scratch, DoneFunc done, void *data);

/* Deletes each folder in `parent`, in the background. */
void scratch_delete_each(uid_t owner, const char *parent);

/* Takes a stopped workspace's /tmp and /var/tmp away at once, and deletes them in the
 * background. */
bool scratch_delete_temporary(uid_t owner, const char *id, GError **error);

/* What an earlier daemon left. */
void scratch_delete_all(void);
