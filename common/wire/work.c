#include "common/wire/work.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/wire/channel.h"
#include "common/wire/worker-messages.h"

static volatile sig_atomic_t is_cancelled;

static void on_cancel(int number) {
    is_cancelled = true;
}

static void tell(const char *type, GVariant *body) {
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, -1));
    channel_send_dict(STDOUT_FILENO, type, body, NULL, 0, NULL);
}

GVariant *work_request(void) {
    GVariant *request = variant_from_file(STDIN_FILENO, G_VARIANT_TYPE_VARDICT);
    if (!request) {
        message_print("this program is started by cordond, not by hand");
        exit(EXIT_USAGE);
    }
    g_auto(WorkRequest) work = work_request_read(request);
    if (work.ends_tidily)
        signal(SIGTERM, on_cancel);
    return request;
}

static void work_write(const void *bytes, size_t size) {
    GVariant *array = g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes, size, 1);
    tell(WORK_OUTPUT, work_output_pack(&(WorkOutput){.bytes = array}));
}

void work_say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *escaped = text_escape(raw);
    g_autofree char *line = g_strconcat(escaped, "\n", NULL);
    work_write(line, strlen(line));
}

int work_open_output(const char *path, GError **error) {
    int file =
        *path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600)
              : file_in_memory("", 0);
    if (file < 0)
        error_set_errno(error, "cannot write %s", path);
    return file;
}

void work_end_output(const char *path, int file) {
    char bytes[65536];
    ssize_t size = 0;
    for (off_t at = 0; !*path && (size = pread(file, bytes, sizeof bytes, at)) > 0; at += size)
        work_write(bytes, size);
}

bool work_progress(double fraction, const char *step, GError **error) {
    enum { PAUSE_USEC = 100000 };
    static gint64 told_at;
    if (g_get_monotonic_time() - told_at >= PAUSE_USEC) {
        told_at = g_get_monotonic_time();
        tell(WORK_PROGRESS,
             work_progress_pack(&(WorkProgress){.fraction = fraction, .step = step}));
    }
    return !is_cancelled ||
           fail(error, ERROR_CANCELLED, "it was cancelled, and nothing was changed");
}

int work_finish(GVariantBuilder *result, const GError *error) {
    g_auto(GVariantBuilder) empty = DICT_BUILDER;
    result = result ? result : &empty;
    work_result_add(result, &(WorkResult){.error = error ? error_to_variant(error) : NULL});
    tell(WORK_RESULT, g_variant_builder_end(result));
    return EXIT_SUCCESS;
}

bool work_sync(const char *folder, GError **error) {
    auto_fd fd = open(folder, O_DIRECTORY | O_CLOEXEC);
    return (fd >= 0 && syncfs(fd) == 0) || fail_errno(error, "cannot write %s", folder);
}
