/* A workspace's parts: copied, or in an archive (see common/wire/archive-format.h). */
#pragma once

#include "common/base/cleanup.h"

bool copy_parts(GVariant *request, GVariantBuilder *result, GError **error);
bool export_workspace(GVariant *request, GVariantBuilder *result, GError **error);
bool import_workspace(GVariant *request, GVariantBuilder *result, GError **error);

/* The text of an archive's settings, for the client to ask about. */
bool print_settings(const char *path, GError **error);
