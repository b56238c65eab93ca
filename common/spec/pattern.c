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

/* Every scanner keeps hundreds, so each is one block: the struct, its parts, and its text twice. */
Pattern *pattern_new(const char *text, const char *setting) {
    size_t size = strlen(text) + 1;
    size_t slashes = 0;
    for (const char *at = text; *at; at++)
        slashes += *at == '/';
    size_t places = slashes + 3;
    Pattern *pattern = g_malloc0(sizeof *pattern + places * sizeof(char *) + 2 * size);
    char **parts = (char **)(pattern + 1);
    char *written = memcpy(parts + places, text, size);
    *pattern = (Pattern){written, setting, parts, .negated = *text == '!',
                         .folders_only = g_str_has_suffix(text, "/")};
    size_t count = 0;
    if (slashes <= pattern->folders_only)
        parts[count++] = "**";
    for (char *rest = (char *)memcpy(written + size, text, size) + pattern->negated; rest;) {
        char *part = strsep(&rest, "/");
        if (*part && !g_str_equal(part, "."))
            parts[count++] = !rest && g_str_equal(part, "**") ? "*" : part;
    }
    pattern->has_folders = count > 1U + !pattern_is_anchored(pattern);
    pattern->last = parts[count - 1];
    pattern->prefix_length = strcspn(pattern->last, WILDCARDS);
    pattern->suffix = pattern->last + pattern->prefix_length;
    for (const char *wildcard = NULL; (wildcard = strpbrk(pattern->suffix, WILDCARDS));)
        pattern->suffix = wildcard + 1;
    return pattern;
}

void pattern_free(Pattern *pattern) {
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
