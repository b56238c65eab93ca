#include "helpers/tool/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"

enum {
    LINES_DEFAULT = 2000,
    LINE_BYTES_MAX = 2000,
    SHOWN_BYTES_MAX = 100000,
    SNIFFED_BYTES = 8192
};
#define EDITED_MAX (64 * MIB)

static bool check_file(const char *path, struct stat *status, GError **error) {
    if (stat(path, status) < 0)
        return fail_on_path("open", path, error);
    if (is_masked(path))
        return fail(error, ERROR_REFUSED, "the sandbox hides %s, since it may hold secrets",
                    path) ||
               hint(error, "The workspace's owner can show it with secrets.show.");
    return S_ISREG(status->st_mode) ||
           fail(error, ERROR_INVALID_ARGUMENT, "%s is %s", path,
                S_ISDIR(status->st_mode) ? "a folder; list_files lists it" : "not a regular file");
}

/* Keeps only its start, so that memory stays flat. False at the end of the file. */
static bool read_line(FILE *file, GString *line, bool *is_cut) {
    int byte = 0;
    g_string_truncate(line, 0);
    *is_cut = false;
    while ((byte = getc_unlocked(file)) != EOF && byte != '\n') {
        *is_cut = line->len >= LINE_BYTES_MAX;
        if (!*is_cut)
            g_string_append_c(line, (char)byte);
    }
    bool was_there = byte != EOF || line->len > 0;
    if (line->len > 0 && line->str[line->len - 1] == '\r')
        g_string_truncate(line, line->len - 1);
    return was_there;
}

static void print_lines(FILE *file, guint64 first, guint64 limit) {
    g_autoptr(GString) line = g_string_new(NULL);
    guint64 number = 0;
    size_t shown = 0;
    for (bool is_cut = false; read_line(file, line, &is_cut);) {
        if (++number < first)
            continue;
        if (number - first >= limit || shown >= SHOWN_BYTES_MAX) {
            printf("[There is more; go on with offset %" G_GUINT64_FORMAT ".]\n", number);
            return;
        }
        g_autofree char *text = text_from_bytes(line->str, line->len);
        shown += printf("%6" G_GUINT64_FORMAT "\t%s%s\n", number, text,
                        is_cut ? " [The line is cut.]" : "");
    }
    if (number < first)
        printf("[The file has %" G_GUINT64_FORMAT " lines.]\n", number);
}

bool tool_read_file(const Request *request, GError **error) {
    g_autofree char *path = argument_path(request->arguments.path);
    struct stat status;
    if (!check_file(path, &status, error))
        return false;
    g_autoptr(FILE) file = fopen(path, "re");
    if (!file)
        return fail_on_path("read", path, error);
    char start[SNIFFED_BYTES];
    ssize_t size = pread(fileno(file), start, sizeof start, 0);
    guint64 limit = request->arguments.limit;
    if (memchr(start, '\0', MAX(size, 0)))
        printf("%s is a binary file of %lld bytes.\n", path, (long long)status.st_size);
    else
        print_lines(file, MAX(request->arguments.offset, 1), limit ? limit : LINES_DEFAULT);
    return !ferror(file) || fail_on_path("read", path, error);
}

static GString *read_whole(const char *path, struct stat *status, GError **error) {
    size_t size = 0;
    if (!check_file(path, status, error))
        return NULL;
    g_autofree char *bytes = file_read_plain(path, EDITED_MAX, &size);
    if (bytes)
        return g_string_new_len(bytes, (gssize)size);
    if ((guint64)status->st_size > EDITED_MAX)
        error_set(error, ERROR_LIMIT_EXCEEDED, "%s is larger than 64 MiB; change it with a command",
                  path);
    else
        fail_on_path("read", path, error);
    return NULL;
}

static size_t count_in(const GString *text, const char *wanted) {
    size_t count = 0;
    const char *end = text->str + text->len;
    for (const char *at = text->str; (at = memmem(at, end - at, wanted, strlen(wanted))); at++)
        count++;
    return count;
}

static char *with_line_ends(const char *text, bool crlf) {
    if (!crlf)
        return g_strdup(text);
    GString *converted = g_string_new(NULL);
    for (const char *at = text; *at; at++) {
        if (*at == '\n' && (at == text || at[-1] != '\r'))
            g_string_append_c(converted, '\r');
        g_string_append_c(converted, *at);
    }
    return g_string_free(converted, false);
}

static bool is_mostly_crlf(const GString *text) {
    return 2 * count_in(text, "\r\n") > count_in(text, "\n");
}

static bool write_in_place(const char *path, const GString *text) {
    auto_fd file = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return file >= 0 && file_write_all(file, text->str, text->len);
}

/* `old` is NULL for a new file. */
static bool replace(const char *path, const GString *text, const struct stat *old, GError **error) {
    g_autofree char *folder = g_path_get_dirname(path);
    struct statx place;
    if (old ? access(path, W_OK) < 0 : g_mkdir_with_parents(folder, 0777) < 0)
        return fail_on_path("write", path, error);
    /* Nothing can be renamed over a file that is mounted by itself. */
    if (old && statx(AT_FDCWD, path, 0, 0, &place) == 0 &&
        (place.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return write_in_place(path, text) || fail_on_path("write", path, error);
    g_autofree char *draft = g_build_filename(folder, ".cordon-write-XXXXXX", NULL);
    auto_fd file = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0666);
    if (file >= 0 && (!old || fchmod(file, old->st_mode & ALLPERMS) == 0) &&
        file_write_all(file, text->str, text->len) && fsync(file) == 0 && rename(draft, path) == 0)
        return true;
    fail_on_path("write", path, error);
    unlink(draft);
    return false;
}

/* A link stays a link. */
static char *target_of(const Request *request) {
    g_autofree char *written = argument_path(request->arguments.path);
    return path_resolve(written);
}

bool tool_write_file(const Request *request, GError **error) {
    g_autofree char *path = target_of(request);
    struct stat status;
    bool exists = access(path, F_OK) == 0;
    if (exists && !check_file(path, &status, error))
        return false;
    g_autoptr(GString) old = exists ? read_whole(path, &status, NULL) : NULL;
    g_autofree char *content =
        with_line_ends(request->arguments.content, old && is_mostly_crlf(old));
    g_autoptr(GString) text = g_string_new(content);
    return replace(path, text, exists ? &status : NULL, error) &&
           printf("Wrote %zu bytes to %s.\n", text->len, path);
}

bool tool_edit_file(const Request *request, GError **error) {
    g_autofree char *path = target_of(request);
    const char *wanted = request->arguments.old_text;
    if (!*wanted)
        return fail(error, ERROR_INVALID_ARGUMENT, "old_text is empty; write_file makes a file");
    struct stat status;
    g_autoptr(GString) text = read_whole(path, &status, error);
    if (!text)
        return false;
    /* A file may have both kinds of line end; then the text that is found decides. */
    bool crlf = is_mostly_crlf(text);
    g_autofree char *likely = with_line_ends(wanted, crlf);
    crlf = memmem(text->str, text->len, likely, strlen(likely)) ? crlf : !crlf;
    g_autofree char *old = with_line_ends(wanted, crlf);
    g_autofree char *new = with_line_ends(request->arguments.new_text, crlf);
    size_t count = count_in(text, old);
    if (count != 1)
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "old_text has %zu matches in %s, and needs exactly one", count, path) ||
               hint(error, "%s",
                    count ? "Add some of the text around it."
                          : "Read the file, and copy the text exactly.");
    gssize offset = (char *)memmem(text->str, text->len, old, strlen(old)) - text->str;
    g_string_insert(g_string_erase(text, offset, (gssize)strlen(old)), offset, new);
    return replace(path, text, &status, error) && printf("Edited %s.\n", path);
}
