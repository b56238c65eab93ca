/* Text as people and their editors save it. */
#pragma once

#include <glib.h>

/* Past the byte order mark that Windows's editors put first, if there is one. */
const char *text_skip_mark(const char *text);

/* Its lines, without that mark. A line ends with LF, CRLF or CR. */
GStrv text_lines(const char *text);
