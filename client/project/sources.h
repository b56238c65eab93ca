/* Makes the sources of mounts and copies canonical: "~" is `home`, and a relative one starts at
 * `base`. That path is what is approved, checked and stored. */
#pragma once

#include "common/spec/spec.h"

char *source_resolve(const char *source, const char *home, const char *base);
bool sources_resolve(Spec *spec, const char *home, const char *base, GError **error);

/* Adds an entry to a list of mounts or copies. */
bool sources_add(Spec *spec, KeyId id, const char *source, const char *destination,
                 const char *options, GError **error);
