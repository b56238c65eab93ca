#include "common/spec/pattern.h"

#include <fnmatch.h>

#include "common/base/error.h"

#define WILDCARDS "*?[]\\"

bool pattern_check(const char *text, GError **error) {
    enum { PATTERN_MAX = 512 };
    const char *body = text + (*text == '!');
    g_autofree char *framed = g_strconcat("/", body, "/", NULL);
    if (strlen(text) > PATTERN_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED, "a pattern is longer than %d bytes", PATTERN_MAX);
    if (!body[strspn(body, "./")] || strstr(framed, "/../") || g_str_has_prefix(body, "~/"))
        return fail(error, ERROR_INVALID_ARGUMENT, "the pattern '%s' can match nothing", text) ||
               hint(error,
                    "Write it as in .gitignore, relative to the project or a mounted folder.");
    return true;
}

Pattern *pattern_new(const char *text, const char *setting) {
    Pattern *pattern = g_new(Pattern, 1);
    *pattern = (Pattern){g_strdup(text), setting, .negated = *text == '!',
                         .folders_only = g_str_has_suffix(text, "/")};
    text += pattern->negated;
    g_auto(GStrv) written = g_strsplit(text, "/", -1);
    g_autoptr(GStrvBuilder) parts = g_strv_builder_new();
    if (g_strv_length(written) <= 1U + pattern->folders_only)
        g_strv_builder_add(parts, "**");
    for (char **part = written; *part; part++)
        if (**part && !g_str_equal(*part, "."))
            g_strv_builder_add(parts, !part[1] && g_str_equal(*part, "**") ? "*" : *part);
    pattern->parts = g_strv_builder_end(parts);
    pattern->has_folders = g_strv_length(pattern->parts) > 1U + !pattern_is_anchored(pattern);
    pattern->last = pattern->parts[g_strv_length(pattern->parts) - 1];
    pattern->prefix_length = strcspn(pattern->last, WILDCARDS);
    pattern->suffix = pattern->last + pattern->prefix_length;
    for (const char *wildcard = NULL; (wildcard = strpbrk(pattern->suffix, WILDCARDS));)
        pattern->suffix = wildcard + 1;
    return pattern;
}

void pattern_free(Pattern *pattern) {
    g_free(pattern->text);
    g_strfreev(pattern->parts);
    g_free(pattern);
}

char *pattern_describe(const Pattern *pattern) {
    return g_strconcat(*pattern->setting ? pattern->setting : "default", ": ", pattern->text, NULL);
}

bool pattern_is_anchored(const Pattern *pattern) {
    return !g_str_equal(pattern->parts[0], "**");
}

bool pattern_may_name(const Pattern *pattern, const char *name) {
    if (pattern->prefix_length > 0 &&
        (*name != *pattern->last || strncmp(name, pattern->last, pattern->prefix_length) != 0))
        return false;
    return g_str_has_suffix(name, pattern->suffix) && fnmatch(pattern->last, name, 0) == 0;
}

bool pattern_matches(const Pattern *pattern, const char *path, bool is_folder) {
    const char *slash = strrchr(path, '/');
    if ((pattern->folders_only && !is_folder) ||
        !pattern_may_name(pattern, slash ? slash + 1 : path))
        return false;
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    char **part = pattern->parts;
    /* Only the latest "**" ever needs another try, so the time is at most parts times names. */
    char **retry_part = NULL;
    char **retry_name = NULL;
    for (char **name = names; *name;) {
        if (*part && g_str_equal(*part, "**")) {
            retry_part = ++part;
            retry_name = name;
        } else if (*part && fnmatch(*part, *name, 0) == 0) {
            part++;
            name++;
        } else if (retry_part) {
            part = retry_part;
            name = ++retry_name;
        } else {
            return false;
        }
    }
    return !*part;
}
