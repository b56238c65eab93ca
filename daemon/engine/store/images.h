/* Importing and removing images. The name must have passed name_check(). */
#pragma once

#include "daemon/engine/core/job.h"

Job *image_import(uid_t caller, const char *name, const char *source, GError **error);
Job *image_remove(uid_t caller, const char *name, GError **error);
