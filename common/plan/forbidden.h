/* The places on the host that no mount may show, whatever the allowed roots are. */
#pragma once

#include "common/base/account.h"

typedef struct {
    const char *path;
    const char *what; /* for the message */
    const char *advice;
    bool parts_allowed; /* only the whole is forbidden */
    bool reading_allowed;
} Forbidden;

/* Of Forbidden, which point into `owner`. */
GArray *forbidden_places(const Account *owner);

/* `source` and `path` are the mount's source and the place's path, or both as their file system
 * knows them. */
bool forbidden_check(const Forbidden *place, const char *path, const char *source, bool read_only,
                     GError **error);
