#include "common/base/text-file.h"

#include <string.h>

const char *text_skip_mark(const char *text) {
    static const char mark[] = "\xEF\xBB\xBF";
    return strncmp(text, mark, strlen(mark)) == 0 ? text + strlen(mark) : text;
}

GStrv text_lines(const char *text) {
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    for (const char *at = text_skip_mark(text); *at;) {
        size_t length = strcspn(at, "\r\n");
        g_ptr_array_add(lines, g_strndup(at, length));
        at += length;
        at += *at == '\r';
        at += *at == '\n';
    }
    g_ptr_array_add(lines, NULL);
    return (GStrv)g_ptr_array_steal(lines, NULL);
}
