#include <stdio.h>

#include "client/cp/cp.h"
#include "common/base/file.h"
#include "common/base/quantity.h"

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

void progress_advance(guint64 size) {
    done += size;
    if (expected && g_get_monotonic_time() - drawn_at >= REDRAW_USEC)
        draw();
}

/* An archive must be given a hole's zeros. */
static bool skip_hole(Archive *to, int file, gint64 start, gint64 end) {
    static char zeros[256 * 1024];
    progress_advance(end - start);
    if (!to)
        return start == end || (ftruncate(file, end) == 0 && lseek(file, end, SEEK_SET) == end);
    for (; start < end; start += sizeof zeros)
        if (archive_write_data(to, zeros, MIN(end - start, (gint64)sizeof zeros)) < 0)
            return false;
    return true;
}

bool progress_copy(Archive *from, gint64 size, Archive *to, int file, const char *path,
                   GError **error) {
    for (gint64 at = 0;;) {
        const void *bytes = NULL;
        size_t count = 0;
        la_int64_t offset = 0;
        int result = archive_read_data_block(from, &bytes, &count, &offset);
        if (result == ARCHIVE_EOF) {
            offset = size;
            count = 0;
        } else if (result != ARCHIVE_OK) {
            return fail_to_copy(from, path, error);
        }
        if (offset < at)
            return fail(error, ERROR_FAILED, "cannot copy %s: it changed while it was read", path);
        if (!skip_hole(to, file, at, offset) ||
            (count > 0 && !(to ? archive_write_data(to, bytes, count) >= 0
                               : file_write_all(file, bytes, count))))
            return to ? fail_to_copy(to, path, error) : fail_errno(error, "cannot copy %s", path);
        if (result == ARCHIVE_EOF)
            return true;
        at = offset + (gint64)count;
        progress_advance(count);
    }
}

void progress_end(void) {
    if (!expected)
        return;
    draw();
    fputc('\n', stderr);
}
