#include "daemon/keeper/drivers/far-client.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/file.h"
#include "common/base/json-path.h"

enum { OUTPUT_BYTES_MAX = 128 << 20, ERRORS_BYTES_MAX = 1 << 20, ERRORS_BYTES_SHOWN = 4096 };

Client client_with(const Client *client, const char *const *words) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)client->start);
    g_strv_builder_addv(builder, (const char **)words);
    Client longer = *client;
    longer.start = g_strv_builder_end(builder);
    return longer;
}

void client_clear(Client *client) {
    g_clear_pointer(&client->start, g_strfreev);
}

/* A client passes on what a workspace writes, which must not fill this machine's memory. */
static int bounded_file(off_t size) {
    auto_fd file = memfd_create("client", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return file >= 0 && ftruncate(file, size) == 0 && fcntl(file, F_ADD_SEALS, F_SEAL_GROW) == 0
               ? g_steal_fd(&file)
               : -1;
}

/* The last bytes that were written to it. */
static char *read_end(int file, off_t most) {
    off_t written = MAX(lseek(file, 0, SEEK_CUR), 0);
    off_t size = MIN(written, most);
    char *text = g_malloc0(size + 1);
    G_GNUC_UNUSED ssize_t taken = pread(file, text, size, written - size);
    return text;
}

static void prepare_child(void *data) {
    signals_unblock_all();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static bool spawn(const Client *client, const char *const *words, const int fds[3], GPid *pid,
                  GError **error) {
    g_auto(Client) whole = client_with(client, words);
    if (fds[0] < 0 || fds[1] < 0 || fds[2] < 0)
        return fail_errno(error, "cannot run %s", client->start[0]);
    return g_spawn_async_with_fds(NULL, whole.start, NULL,
                                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH, prepare_child,
                                  NULL, pid, fds[0], fds[1], fds[2], NULL) ||
           fail(error, ERROR_UNAVAILABLE, "cannot run %s; is it installed?", client->start[0]);
}

int child_finish(GPid pid, unsigned milliseconds) {
    auto_fd process = pidfd_open(pid, 0);
    int status = 0;
    bool is_late =
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){process, POLLIN, 0}, 1, (int)milliseconds)) < 1;
    if (is_late)
        kill(pid, SIGKILL);
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || (is_late && !WIFEXITED(status)))
        return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
}

static bool fail_for_silence(const Client *client, unsigned seconds, GError **error) {
    return fail(error, ERROR_UNAVAILABLE, "%s did not answer within %u s", client->peer, seconds);
}

static bool fail_as_it_says(const Client *client, int status, int errors, GError **error) {
    g_autofree char *text = read_end(errors, ERRORS_BYTES_SHOWN);
    g_autoptr(GError) failure = NULL;
    client->explain(status, g_strchomp(text), &failure);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

char *client_call(const Client *client, const char *const *words, int input, GError **error) {
    auto_fd nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    auto_fd output = bounded_file(OUTPUT_BYTES_MAX);
    auto_fd errors = bounded_file(ERRORS_BYTES_MAX);
    GPid pid = 0;
    if (!spawn(client, words, (int[]){input < 0 ? nothing : input, output, errors}, &pid, error))
        return NULL;
    int status = child_finish(pid, client->seconds * 1000);
    if (status < 0)
        fail_for_silence(client, client->seconds, error);
    else if (status > 0)
        fail_as_it_says(client, status, errors, error);
    return status == 0 ? read_end(output, OUTPUT_BYTES_MAX) : NULL;
}

char *client_send_json(const Client *client, const char *const *words, const json_t *input,
                       GError **error) {
    g_autofree char *text = input ? json_dumps(input, JSON_COMPACT) : NULL;
    auto_fd given = text ? file_in_memory(text, strlen(text)) : -1;
    return client_call(client, words, given, error);
}

json_t *client_call_json(const Client *client, const char *const *words, const json_t *input,
                         GError **error) {
    g_autofree char *output = client_send_json(client, words, input, error);
    if (!output || !*output)
        return output ? json_null() : NULL;
    json_t *answer = json_loads(output, JSON_DECODE_ANY, NULL);
    if (!answer)
        error_set(error, ERROR_FAILED, "%s printed something other than JSON", client->start[0]);
    return answer;
}

bool stream_start(Stream *stream, const Client *client, const char *const *words, GError **error) {
    auto_fd_pair ends[2] = {-1, -1};
    auto_fd errors = bounded_file(ERRORS_BYTES_MAX);
    GPid pid = 0;
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
    if (!spawn(client, words, (int[]){ends[1], ends[1], errors}, &pid, error))
        return false;
    *stream = (Stream){client, pid, g_steal_fd(&ends[0]), g_steal_fd(&errors)};
    return true;
}

int stream_open(Stream *stream, const Client *client, const char *const *words, GError **error) {
    if (!stream_start(stream, client, words, error))
        return -1;
    struct pollfd first = {stream->socket, POLLIN, 0};
    if (poll(&first, 1, (int)client->stream_seconds * 1000) <= 0)
        fail_for_silence(client, client->stream_seconds, error);
    else if (recv(stream->socket, &(char){0}, 1, MSG_PEEK) <= 0)
        stream_fail(stream, error);
    else
        return fcntl(stream->socket, F_DUPFD_CLOEXEC, 0);
    return -1;
}

bool stream_fail(Stream *stream, GError **error) {
    const Client *client = stream->client;
    auto_fd errors = g_steal_fd(&stream->errors);
    return fail_as_it_says(client, stream_end(stream), errors, error);
}

int stream_end(Stream *stream) {
    if (!stream->pid)
        return -1;
    shutdown(stream->socket, SHUT_RDWR);
    int status = child_finish(stream->pid, stream->client->grace_milliseconds);
    fd_clear(&stream->socket);
    fd_clear(&stream->errors);
    *stream = (Stream){0};
    return status;
}
