#pragma once

#include <string.h>

#include "client/project/project-file.h"
#include "common/base/error.h"

static inline void assert_error_says(const GError *error, const char *part) {
    if (!error || !strstr(error->message, part))
        g_error("expected an error with '%s', got: %s", part, error ? error->message : "no error");
}

static inline void assert_variant_is(GVariant *value, const char *expected) {
    g_autoptr(GVariant) owned = g_variant_ref_sink(value);
    g_autofree char *printed = g_variant_print(owned, false);
    g_assert_cmpstr(printed, ==, expected);
}

static inline Spec *try_bytes(const char *bytes, size_t size, GError **error) {
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(YamlNode) root = yaml_parse("file", bytes, size, error);
    g_autoptr(GPtrArray) entries = stack_entries_new();
    return root ? project_file_parse("file", root, warnings, entries, error) : NULL;
}

static inline Spec *spec_of(const char *yaml) {
    g_autoptr(GError) error = NULL;
    Spec *spec = try_bytes(yaml, strlen(yaml), &error);
    g_assert_no_error(error);
    return spec;
}

static inline void assert_refused(const char *yaml, const char *part) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Spec) spec = try_bytes(yaml, strlen(yaml), &error);
    g_autofree char *line = g_strescape(yaml, NULL);
    g_test_message("%.200s", line);
    assert_error_says(error, part);
    g_assert_null(spec);
}
