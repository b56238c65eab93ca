#include "common/base/address.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { V4_OFFSET = 12 };

static Address from_v4(const void *bytes) {
    Address address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(address.s6_addr + V4_OFFSET, bytes, sizeof(struct in_addr));
    return address;
}

bool address_parse(const char *text, Address *address) {
    struct in_addr v4;
    if (inet_pton(AF_INET, text, &v4) != 1)
        return inet_pton(AF_INET6, text, address) == 1;
    *address = from_v4(&v4);
    return true;
}

char *address_format(const Address *address) {
    char text[INET6_ADDRSTRLEN];
    bool v4 = address_is_v4(address);
    return g_strdup(inet_ntop(v4 ? AF_INET : AF_INET6, address->s6_addr + (v4 ? V4_OFFSET : 0),
                              text, sizeof text));
}

bool address_in_range(const Address *address, const Address *range, unsigned bits) {
    unsigned whole = bits / 8;
    return memcmp(address, range, whole) == 0 &&
           (bits % 8 == 0 ||
            (address->s6_addr[whole] ^ range->s6_addr[whole]) >> (8 - bits % 8) == 0);
}

#define V4(a, b, c, bits) {.s6_addr = {[10] = 0xff, 0xff, a, b, c}}, 96 + (bits)
#define V6(bits, ...) {.s6_addr = {__VA_ARGS__}}, bits

/* The first match counts. What matches none, such as multicast, is never a destination. */
static const struct {
    Address range;
    unsigned bits;
    AddressClass class;
} ranges[] = {
    {V4(0, 0, 0, 8), ADDRESS_NEVER},
    {V4(127, 0, 0, 8), ADDRESS_NEVER},
    {V4(224, 0, 0, 4), ADDRESS_NEVER},
    {V4(169, 254, 0, 16), ADDRESS_LINK_LOCAL},
    /* Azure's WireServer, on each machine's own host: see "What is IP address 168.63.129.16?". */
    {V6(128, [10] = 0xff, 0xff, 168, 63, 129, 16), ADDRESS_LINK_LOCAL},
    {V4(10, 0, 0, 8), ADDRESS_PRIVATE},
    {V4(100, 64, 0, 10), ADDRESS_PRIVATE},
    {V4(172, 16, 0, 12), ADDRESS_PRIVATE},
    {V4(192, 0, 0, 24), ADDRESS_PRIVATE},
    {V4(192, 168, 0, 16), ADDRESS_PRIVATE},
    {V4(198, 18, 0, 15), ADDRESS_PRIVATE},
    {V4(240, 0, 0, 4), ADDRESS_PRIVATE},
    {V4(0, 0, 0, 0), ADDRESS_PUBLIC},
    {V6(10, 0xfe, 0x80), ADDRESS_LINK_LOCAL},
    {V6(10, 0xfe, 0xc0), ADDRESS_PRIVATE},
    {V6(7, 0xfc), ADDRESS_PRIVATE},
    {V6(48, 0, 0x64, 0xff, 0x9b, 0, 1), ADDRESS_PRIVATE},
    {V6(3, 0x20), ADDRESS_PUBLIC},
};

Address address_target(const Address *address) {
    static const Address nat64 = {.s6_addr = {0, 0x64, 0xff, 0x9b}};
    static const Address six_to_four = {.s6_addr = {0x20, 0x02}};
    return address_in_range(address, &nat64, 96)         ? from_v4(address->s6_addr + V4_OFFSET)
           : address_in_range(address, &six_to_four, 16) ? from_v4(address->s6_addr + 2)
                                                         : *address;
}

AddressClass address_class(const Address *address) {
    Address target = address_target(address);
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++)
        if (address_in_range(&target, &ranges[i].range, ranges[i].bits))
            return ranges[i].class;
    return ADDRESS_NEVER;
}

socklen_t address_to_socket(const Address *address, unsigned port, SocketAddress *socket) {
    if (!address_is_v4(address)) {
        socket->v6 = (struct sockaddr_in6){AF_INET6, htons(port), .sin6_addr = *address};
        return sizeof socket->v6;
    }
    socket->v4 = (struct sockaddr_in){AF_INET, htons(port), {address->s6_addr32[3]}};
    return sizeof socket->v4;
}

Address address_from_socket(const struct sockaddr *socket, unsigned *port) {
    SocketAddress copy = {.v6 = {0}};
    bool v4 = socket->sa_family == AF_INET;
    memcpy(&copy, socket, v4 ? sizeof copy.v4 : sizeof copy.v6);
    if (port)
        *port = ntohs(v4 ? copy.v4.sin_port : copy.v6.sin6_port);
    return v4 ? from_v4(&copy.v4.sin_addr) : copy.v6.sin6_addr;
}

const Address loopbacks[2] = {{.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}},
                              IN6ADDR_LOOPBACK_INIT};

void socket_reset(int *fd) {
    setsockopt(*fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    fd_clear(fd);
}

int listener_open(const Address *address, unsigned port, int type) {
    SocketAddress own;
    socklen_t length = address_to_socket(address, port, &own);
    auto_fd fd = socket(own.any.sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool stream = type == SOCK_STREAM;
    if (fd < 0 ||
        (stream && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0) ||
        bind(fd, &own.any, length) < 0 || (stream && listen(fd, SOMAXCONN) < 0))
        return -1;
    return g_steal_fd(&fd);
}

static int unix_open(const char *path, int type, bool listens) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const struct sockaddr *generic = (const struct sockaddr *)&address;
    /* An address holds about 100 bytes, and a home's path may take them all. */
    bool is_long = strlen(path) >= sizeof address.sun_path;
    g_autofree char *parent = is_long ? g_path_get_dirname(path) : NULL;
    auto_fd folder = is_long ? open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    g_autofree char *short_path =
        folder >= 0 && strchr(path, '/')
            ? g_strdup_printf("/proc/self/fd/%d%s", folder, strrchr(path, '/'))
            : NULL;
    if (is_long && folder < 0)
        return -1;
    if (!*path || g_strlcpy(address.sun_path, short_path ? short_path : path,
                            sizeof address.sun_path) >= sizeof address.sun_path) {
        errno = *path ? ENAMETOOLONG : ENOENT;
        return -1;
    }
    auto_fd fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    bool is_open = fd >= 0 && (listens ? bind(fd, generic, sizeof address) == 0 &&
                                             (type == SOCK_DGRAM || listen(fd, SOMAXCONN) == 0)
                                       : connect(fd, generic, sizeof address) == 0);
    return is_open ? g_steal_fd(&fd) : -1;
}

int unix_listen(const char *path, int type) {
    return unix_open(path, type, true);
}

int unix_connect(const char *path, int type) {
    return unix_open(path, type, false);
}
