/* An image is first fetched, as the caller, into a root tarball or an OCI layout. It is then
 * unpacked as its own root. */
#pragma once

#include "common/base/cleanup.h"

bool fetch_image(GVariant *request, GVariantBuilder *result, GError **error);
bool unpack_image(GVariant *request, GVariantBuilder *result, GError **error);
