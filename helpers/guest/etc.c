#include "helpers/guest/etc.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "common/confine/etc.h"

/* For as long as this short-lived program runs. */
static const char *read_text(const char *path) {
    static char *text;
    size_t size = 0;
    free(text);
    text = NULL;
    FILE *file = fopen(path, "re");
    bool is_read = file && getdelim(&text, &size, '\0', file) > 0;
    if (file)
        fclose(file);
    return is_read ? text : "";
}

static void write_text(const char *path, int flags, const char *start, const char *text,
                       const char *end) {
    auto_fd file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0644);
    if (file >= 0)
        dprintf(file, "%s%s%s", start, text, end);
}

/* The file's last line may lack its end. */
static void append_lines(const char *path, const char *text, const char *end) {
    const char *old = read_text(path);
    write_text(path, O_APPEND, *old && old[strlen(old) - 1] != '\n' ? "\n" : "", text, end);
}

/* Its third field. */
static long uid_in(const char *line) {
    for (int field = 0; field < 2; field++) {
        line += strcspn(line, ":\n");
        if (*line++ != ':')
            return -1;
    }
    return strtol(line, NULL, 10);
}

void etc_adapt(const char *passwd_line, const char *git_config) {
    const char *line = read_text("/etc/passwd");
    while (line && uid_in(line) != uid_in(passwd_line))
        line = strchr(line, '\n') ? strchr(line, '\n') + 1 : NULL;
    if (!line)
        append_lines("/etc/passwd", passwd_line, "\n");
    append_lines("/etc/gitconfig", git_config, "");
    write_text("/etc/profile", O_TRUNC, PROFILE_START, read_text("/etc/profile"), PROFILE_END);
}
