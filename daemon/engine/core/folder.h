/* Folders of Cordon's state that only root writes to. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Removes a folder that only root writes to, with the files and empty folders in it. */
bool remove_flat_folder(const char *path, GError **error);
bool sync_path(const char *path, GError **error);
