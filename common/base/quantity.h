/* Numbers as people type them: 4G, 90s, 0.5, yes. */
#pragma once

#include "common/base/cleanup.h"

#define KIB ((guint64)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

bool parse_switch(const char *text, bool *value, GError **error);
bool parse_number(const char *text, double *value, GError **error);
bool parse_count(const char *text, double *value, GError **error);
bool parse_seconds(const char *text, double *value, GError **error);
bool parse_bytes(const char *text, double *value, GError **error);

char *format_bytes(guint64 bytes);

static inline guint64 usec_from_seconds(double seconds) {
    /* Zero often means "no limit", so nothing else may become it. */
    return seconds > 0 ? MAX((guint64)(seconds * G_USEC_PER_SEC), 1) : 0;
}
