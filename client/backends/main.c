/* cordon-backends, with a client's connection on stdin. It ends with that connection, and so do
 * the calls in progress and the throwaway workspaces. */

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "client/backends/instance.h"
#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/process.h"
#include "common/base/variant.h"
#include "common/wire/bus-message.h"
#include "common/wire/options.h"

typedef struct {
    sd_bus_message *message;
    char *id; /* the caller's, for CancelCall */
    pid_t pid;
    int answer;
} Pending;

static GPtrArray *pending;

static GVariant *read_arguments(sd_bus_message *message, int *fds, GError **error) {
    g_auto(GVariantBuilder) values = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_TUPLE);
    char type = 0;
    for (size_t count = 0; sd_bus_message_peek_type(message, &type, NULL) > 0;) {
        if (type == 'h' && count <= EXEC_SESSION &&
            sd_bus_message_read(message, "h", &fds[count++]) > 0)
            continue;
        g_autoptr(GVariant) value = variant_read(message, error);
        if (!value)
            return NULL;
        g_variant_builder_add_value(&values, value);
    }
    return g_variant_ref_sink(g_variant_builder_end(&values));
}

static void reply(sd_bus_message *message, GVariant *values, const GError *error) {
    int result = error ? message_fail(message, error) : message_return(message, values);
    if (result < 0)
        sd_bus_reply_method_errno(message, result, NULL);
}

static int on_answered(sd_event_source *source, const siginfo_t *info, void *data) {
    g_autofree Pending *call = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) wrapped =
        info->si_status == 0 ? variant_from_file(call->answer, G_VARIANT_TYPE_VARIANT) : NULL;
    g_autoptr(GVariant) values = wrapped ? g_variant_get_variant(wrapped) : NULL;
    if (!values)
        error_set(&error, info->si_status == SIGTERM ? ERROR_CANCELLED : ERROR_FAILED,
                  "it was interrupted");
    else if (g_variant_is_of_type(values, ERROR_VARIANT_TYPE))
        error_from_variant(&error, values);
    reply(call->message, values, error);

    g_ptr_array_remove(pending, call);
    sd_bus_message_unref(call->message);
    fd_clear(&call->answer);
    g_free(call->id);
    return 0;
}

G_NORETURN static void answer(const Request *request, int file) {
    GError *error = NULL;
    signals_unblock_all();
    GVariant *values = request_answer(request, &error);
    GVariant *wrapped =
        g_variant_ref_sink(g_variant_new_variant(values ? values : error_to_variant(error)));
    _exit(file_write_all(file, g_variant_get_data(wrapped), g_variant_get_size(wrapped))
              ? EXIT_SUCCESS
              : EXIT_FAILURE);
}

static char *id_of(const Request *request) {
    size_t count = g_variant_n_children(request->arguments);
    g_autoptr(GVariant) last =
        count ? g_variant_get_child_value(request->arguments, count - 1) : NULL;
    if (last && g_variant_is_of_type(last, G_VARIANT_TYPE_VARDICT)) {
        g_auto(ToolOptions) options = tool_options_read(last);
        return g_strdup(options.call_id);
    }
    return g_strdup(g_str_equal(request->member, "Read") ? request->path : "");
}

/* Only commands are cut short: a start or a removal is let finish. */
static void cancel(const char *id) {
    FOR_EACH (Pending, call, pending)
        if (*call->id && (!id || g_str_equal(call->id, id)))
            kill(call->pid, SIGTERM);
}

static int on_message(sd_bus_message *message, void *loop, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    Request request = {sd_bus_message_get_member(message),
                       NULL,
                       {-1, -1, -1, -1, -1, -1},
                       sd_bus_message_get_path(message),
                       getpid()};
    if (sd_bus_message_is_method_call(message, NULL, NULL) <= 0)
        return 0;
    g_autoptr(GVariant) arguments = request.arguments =
        read_arguments(message, request.fds, &error);
    if (!arguments || g_str_has_prefix(request.member, "Cancel")) {
        const char *id = request.path;
        if (arguments && g_variant_n_children(arguments) > 0)
            g_variant_get_child(arguments, 0, "&s", &id);
        cancel(id);
        reply(message, NULL, error);
        return 1;
    }

    Pending call = {.answer = file_in_memory("", 0)};
    if (call.answer < 0 || (call.pid = fork()) < 0)
        return -errno;
    if (call.pid == 0)
        answer(&request, call.answer);
    call.message = sd_bus_message_ref(message);
    call.id = id_of(&request);
    g_ptr_array_add(pending, g_memdup2(&call, sizeof call));
    int result = sd_event_add_child(loop, NULL, call.pid, WEXITED, on_answered,
                                    pending->pdata[pending->len - 1]);
    return result < 0 ? result : 1;
}

static bool open_connection(sd_bus **bus, GError **error) {
    sd_id128_t id;
    return succeeded(sd_id128_randomize(&id), "make an id", error) &&
           succeeded(sd_bus_new(bus), "serve", error) &&
           succeeded(sd_bus_set_fd(*bus, STDIN_FILENO, STDIN_FILENO), "serve", error) &&
           succeeded(sd_bus_set_server(*bus, true, id), "serve", error);
}

static bool attach_connection(sd_bus *bus, sd_event *loop, GError **error) {
    return succeeded(sd_bus_add_filter(bus, NULL, on_message, loop), "serve", error) &&
           succeeded(sd_bus_attach_event(bus, loop, 0), "serve", error) &&
           succeeded(sd_bus_set_exit_on_disconnect(bus, true), "serve", error) &&
           succeeded(sd_bus_start(bus), "serve", error);
}

static bool serve(GError **error) {
    g_autoptr(sd_event) loop = NULL;
    g_autoptr(sd_bus) bus = NULL;
    signals_unblock_all();
    signals_block(SIGCHLD);
    return succeeded(sd_event_new(&loop), "make an event loop", error) &&
           open_connection(&bus, error) && attach_connection(bus, loop, error) &&
           succeeded(sd_event_loop(loop), "serve", error);
}

static void clean_up(void) {
    cancel(NULL);
    while (wait(NULL) > 0)
        continue;
    /* The connection's number must not go to a pipe, and nobody waits for this output. */
    int nothing = open("/dev/null", O_RDWR);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    g_autoptr(GPtrArray) all = instances_load();
    FOR_EACH (Instance, instance, all) {
        g_autoptr(GError) ignored = NULL;
        if (instance->holder == getpid() || (instance->holder && kill(instance->holder, 0) < 0))
            instance_remove(instance, &ignored);
    }
}

int main(void) {
    g_autoptr(GError) error = NULL;
    /* Out of the terminal's reach, so that it can clean up after a Ctrl-C. */
    setsid();
    umask(022);
    for (int number = 1; number < NSIG; number++)
        signal(number, number == SIGPIPE ? SIG_IGN : SIG_DFL);
    close_range(STDERR_FILENO + 1, ~0U, 0);
    pending = g_ptr_array_new();
    if (!serve(&error))
        message_print("cordon-backends is started by cordon, not by hand");
    clean_up();
    return error ? EXIT_USAGE : EXIT_SUCCESS;
}
