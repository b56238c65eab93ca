#include "helpers/gate/tls.h"

#include <gnutls/gnutls.h>
#include <sys/socket.h>

#include "helpers/gate/gate.h"

enum { RECORD_MAX = 16 * 1024, IDENTITY_MAX = 16 * 1024 };
enum { SECURE, PLAIN, SIDE_COUNT };

typedef struct {
    guint8 bytes[RECORD_MAX];
    size_t start, end;
} Buffer;

typedef struct {
    gnutls_session_t session;
    bool is_established;
    int fds[SIDE_COUNT];
    sd_event_source *sources[SIDE_COUNT];
    Buffer unsent[SIDE_COUNT]; /* by the side that it was read from */
} Wrapper;

static gnutls_certificate_credentials_t identity;

void tls_take_identity(int file) {
    guint8 bytes[IDENTITY_MAX];
    ssize_t size = pread(file, bytes, sizeof bytes, 0);
    gnutls_datum_t pem = {bytes, size};
    if (size > 0 &&
        (gnutls_certificate_allocate_credentials(&identity) < 0 ||
         gnutls_certificate_set_x509_key_mem(identity, &pem, &pem, GNUTLS_X509_FMT_PEM) < 0))
        g_error("cannot read the gate's certificate");
}

static void wrapper_free(Wrapper *wrapper) {
    source_clear(&wrapper->sources[SECURE]);
    source_clear(&wrapper->sources[PLAIN]);
    gnutls_deinit(wrapper->session);
    fd_clear_all(wrapper->fds, SIDE_COUNT);
    g_free(wrapper);
}

/* Each step gives how many bytes it has moved, 0 if it must wait, or ENDED. */
enum { ENDED = -1 };

static ssize_t step_of_tls(ssize_t result) {
    return result > 0 ? result : result == GNUTLS_E_AGAIN ? 0 : ENDED;
}

static ssize_t step_of_socket(ssize_t result) {
    return result > 0 ? result : result < 0 && errno == EAGAIN ? 0 : ENDED;
}

/* GnuTLS also says "again" after a message of its own, such as a key update. What has arrived
 * behind that would cause no further event. */
static ssize_t receive_record(const Wrapper *wrapper, guint8 *bytes) {
    ssize_t result = 0;
    do
        result = gnutls_record_recv(wrapper->session, bytes, RECORD_MAX);
    while (result == GNUTLS_E_AGAIN && recv(wrapper->fds[SECURE], &(char){0}, 1, MSG_PEEK) > 0);
    return result;
}

static ssize_t fill(Wrapper *wrapper, int from) {
    Buffer *buffer = &wrapper->unsent[from];
    ssize_t size = from == SECURE
                       ? step_of_tls(receive_record(wrapper, buffer->bytes))
                       : step_of_socket(recv(wrapper->fds[PLAIN], buffer->bytes, RECORD_MAX, 0));
    buffer->start = 0;
    buffer->end = MAX(size, 0);
    return size;
}

static ssize_t drain(Wrapper *wrapper, int from) {
    Buffer *buffer = &wrapper->unsent[from];
    const guint8 *bytes = buffer->bytes + buffer->start;
    size_t left = buffer->end - buffer->start;
    ssize_t size = from == SECURE ? step_of_socket(send(wrapper->fds[PLAIN], bytes, left, 0))
                                  : step_of_tls(gnutls_record_send(wrapper->session, bytes, left));
    /* The server may refuse a request before its end, and that reply must arrive. */
    if (size == ENDED && from == SECURE)
        size = (ssize_t)left;
    buffer->start += MAX(size, 0);
    return size;
}

/* Until it must wait. That is soon, since both peers are on this loop. False at the end. */
static bool move_from(Wrapper *wrapper, int from) {
    const Buffer *buffer = &wrapper->unsent[from];
    ssize_t size = 1;
    while (size > 0)
        size = (buffer->start < buffer->end ? drain : fill)(wrapper, from);
    return size == 0;
}

static int on_ready(sd_event_source *source, int fd, uint32_t events, void *data) {
    Wrapper *wrapper = data;
    int result = wrapper->is_established ? 0 : gnutls_handshake(wrapper->session);
    wrapper->is_established = result == 0;
    if (result == GNUTLS_E_AGAIN ||
        (result == 0 && move_from(wrapper, SECURE) && move_from(wrapper, PLAIN)))
        return 0;
    if (result == 0)
        gnutls_bye(wrapper->session, GNUTLS_SHUT_WR);
    else
        gnutls_alert_send_appropriate(wrapper->session, result);
    wrapper_free(wrapper);
    return 0;
}

static bool start_session(Wrapper *wrapper) {
    static const gnutls_datum_t protocol = {(guint8 *)"http/1.1", sizeof "http/1.1" - 1};
    if (gnutls_init(&wrapper->session, GNUTLS_SERVER | GNUTLS_NONBLOCK) < 0)
        return false;
    gnutls_transport_set_int(wrapper->session, wrapper->fds[SECURE]);
    return gnutls_set_default_priority(wrapper->session) == 0 &&
           gnutls_credentials_set(wrapper->session, GNUTLS_CRD_CERTIFICATE, identity) == 0 &&
           gnutls_alpn_set_protocols(wrapper->session, &protocol, 1, 0) == 0;
}

static bool watch(Wrapper *wrapper, int side) {
    return sd_event_add_io(gate.loop, &wrapper->sources[side], wrapper->fds[side],
                           EPOLLIN | EPOLLOUT | EPOLLET, on_ready, wrapper) >= 0;
}

int tls_wrap(int plain) {
    auto_fd_pair ends[2] = {-1, -1};
    bool is_ready = identity && plain >= 0 &&
                    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0;
    Wrapper *wrapper = g_new0(Wrapper, 1);
    wrapper->fds[SECURE] = g_steal_fd(&ends[1]);
    wrapper->fds[PLAIN] = plain;
    if (is_ready && start_session(wrapper) && watch(wrapper, SECURE) && watch(wrapper, PLAIN))
        return g_steal_fd(&ends[0]);
    wrapper_free(wrapper);
    return -1;
}
