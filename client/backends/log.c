/* Lines of "USEC TEXT", in a file that starts again when it is full. */

#include <fcntl.h>
#include <sys/stat.h>

#include "client/backends/instance.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/variant.h"

#define LOG_BYTES_MAX (8 * MIB)

static char *path_of(const Instance *instance) {
    return g_build_filename(instance->folder, "log", NULL);
}

void log_append(const Instance *instance, GBytes *bytes) {
    g_autofree char *path = path_of(instance);
    g_autofree char *text = text_from_bytes(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GString) stamped = g_string_new(NULL);
    for (char **line = lines; *line && (**line || line[1]); line++)
        g_string_append_printf(stamped, "%" G_GINT64_FORMAT " %s\n", g_get_real_time(), *line);
    struct stat status;
    bool is_full = stat(path, &status) == 0 && (guint64)status.st_size > LOG_BYTES_MAX;
    auto_fd file =
        open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (is_full ? O_TRUNC : 0), 0600);
    file_write_all(file, stamped->str, stamped->len);
}

/* The cursor is the count of lines that have been read. */
GVariant *log_read_lines(const Instance *instance, GVariant *options) {
    enum { BATCH_MAX = 10000, WAIT_USEC = 250000 };
    if (dict_bool(options, "wait"))
        g_usleep(WAIT_USEC);
    g_autofree char *path = path_of(instance);
    g_autofree char *text = file_read_plain(path, 2 * LOG_BYTES_MAX, NULL);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    guint count = MAX(g_strv_length(lines), 1) - 1;
    guint at = (guint)dict_number(options, "after");
    if (at > count)
        at = 0;
    if (!*dict_string(options, "after") && dict_has(options, "lines"))
        at = count - (guint)CLAMP(dict_number(options, "lines"), 0, count);

    GVariantBuilder entries = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(tss)"));
    for (guint end = MIN(count, at + BATCH_MAX); at < end; at++) {
        char *rest = NULL;
        guint64 usec = g_ascii_strtoull(lines[at], &rest, 10);
        g_autofree char *line =
            text_from_bytes(rest + (*rest == ' '), strlen(rest + (*rest == ' ')));
        g_variant_builder_add(&entries, "(tss)", usec, "service", line);
    }
    return g_variant_new("(a(tss)@s)", &entries,
                         g_variant_new_take_string(g_strdup_printf("%u", at)));
}
