#include <stdio.h>

#include "client/cp/cp.h"
#include "common/file.h"
#include "common/quantity.h"

enum { WIDTH = 30, REDRAW_USEC = 100000 };
#define LARGE (32 * MIB)

static guint64 expected, done;
static gint64 drawn_at;

static void draw(void) {
    static const char bar[] = "##############################";
    double share = MIN((double)done / (double)expected, 1);
    g_autofree char *part = format_bytes(done);
    g_autofree char *whole = format_bytes(expected);
    fprintf(stderr, "\r[%-*.*s] %3.0f%%  %s of %s\033[K", WIDTH, (int)(share * WIDTH), bar,
            share * 100, part, whole);
    drawn_at = g_get_monotonic_time();
}

void progress_begin(guint64 total) {
    expected = total >= LARGE && isatty(STDERR_FILENO) ? total : 0;
}

bool progress_copy(Archive *from, Archive *to, int file, const char *path, GError **error) {
    static char bytes[256 * 1024];
    for (la_ssize_t size = 0; (size = archive_read_data(from, bytes, sizeof bytes)) != 0;) {
        if (size < 0 || (to && archive_write_data(to, bytes, size) < 0))
            return fail_to_copy(size < 0 ? from : to, path, error);
        if (!to && !file_write_all(file, bytes, size))
            return fail_errno(error, "cannot copy %s", path);
        done += size;
        if (expected && g_get_monotonic_time() - drawn_at >= REDRAW_USEC)
            draw();
    }
    return true;
}

void progress_end(void) {
    if (!expected)
        return;
    draw();
    fputc('\n', stderr);
}
