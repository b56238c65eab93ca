/* A workspace's parts: copied, or in an archive (see common/wire/archive-format.h). */
#pragma once

#include "common/wire/worker-messages.h"

bool copy_parts(const StoreRequest *request, GVariantBuilder *result, GError **error);
bool export_workspace(const StoreRequest *request, GVariantBuilder *result, GError **error);
bool import_workspace(const StoreRequest *request, GVariantBuilder *result, GError **error);

/* The text of an archive's settings, for the client to ask about. */
bool print_settings(const char *path, GError **error);
