/* An image is first fetched, as the caller, into a root tarball or an OCI layout. It is then
 * unpacked as its own root. */
#pragma once

#include "common/wire/worker-messages.h"

bool fetch_image(const StoreRequest *request, GVariantBuilder *result, GError **error);
bool unpack_image(const StoreRequest *request, GVariantBuilder *result, GError **error);
