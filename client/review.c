#include "client/review.h"

#include <termios.h>

#include "client/flags.h"
#include "client/follow.h"
#include "common/error.h"
#include "common/text.h"

/* A patch may be large and need not be text, so it comes in a file and not as the job's output. */
static GMappedFile *fetch(const Remote *workspace, bool only_summary, GError **error) {
    g_autoptr(GVariant) owner = remote_property(workspace, "OwnerUid", error);
    g_autofree char *path = NULL;
    auto_fd file = owner ? g_file_open_tmp("cordon-diff-XXXXXX", &path, error) : -1;
    if (file < 0)
        return NULL;
    bool done =
        (fchown(file, g_variant_get_uint32(owner), -1) == 0 ||
         fail_errno(error, "cannot let the owner write %s", path)) &&
        job_run(workspace->bus, workspace->path, "Diff",
                g_variant_new_parsed("({'stat': <%b>, 'output': <%s>},)", only_summary, path),
                error);
    unlink(path);
    return done ? g_mapped_file_new_from_fd(file, false, error) : NULL;
}

bool review_print(const Remote *workspace, bool only_summary, FILE *to, bool *has_changes,
                  GError **error) {
    g_autoptr(GMappedFile) patch = fetch(workspace, only_summary, error);
    size_t size = patch ? g_mapped_file_get_length(patch) : 0;
    *has_changes = size > 0;
    if (size > 0 && isatty(fileno(to))) {
        /* A control sequence could hide a line from the reader. */
        g_autofree char *text = text_from_bytes(g_mapped_file_get_contents(patch), size);
        g_autofree char *escaped = text_escape_except(text, "\n\t");
        fputs(escaped, to);
    } else if (size > 0) {
        fwrite(g_mapped_file_get_contents(patch), 1, size, to);
    }
    return patch != NULL;
}

static char ask(void) {
    if (flags_say_yes())
        return 'a';
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO))
        return 'k';
    /* The command may have left keys unread. */
    tcflush(STDIN_FILENO, TCIFLUSH);
    fputs("[a]pply, [d]iscard, [s]how the diff, or [K]eep for later? ", stderr);
    char line[64] = "";
    return g_ascii_tolower(*g_strstrip(fgets(line, sizeof line, stdin) ? line : (char[]){""}));
}

bool review_conclude(const Remote *workspace) {
    g_autoptr(GError) error = NULL;
    bool has_changes = true;
    char answer = 'k';
    if (remote_call(workspace, "Stop", &error) &&
        review_print(workspace, true, stderr, &has_changes, &error) && has_changes)
        while ((answer = ask()) == 's' &&
               review_print(workspace, false, stderr, &has_changes, &error))
            continue;
    if (answer == 'a' && job_run(workspace->bus, workspace->path, "Apply", NO_OPTIONS, &error))
        review_print(workspace, true, stderr, &has_changes, &error);
    if (error)
        message_print(error->message);
    else if (!has_changes || answer == 'd')
        return true;
    g_autofree char *message = g_strdup_printf(
        "the changes are kept: cordon diff %1$s shows them, cordon apply %1$s takes them,\n"
        "and cordon rm %1$s drops what is left",
        workspace->name);
    message_print(message);
    return false;
}
