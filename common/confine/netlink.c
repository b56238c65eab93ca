#include "common/confine/netlink.h"

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

typedef void (*AnswerFunc)(const void *answer, void *data);

/* The kernel answers within send(), so this never waits. */
static void ask(int protocol, struct nlmsghdr *request, AnswerFunc func, void *data) {
    auto_fd fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol);
    if (fd < 0 || send(fd, request, request->nlmsg_len, 0) < 0)
        return;
    struct nlmsghdr buffer[1024];
    for (ssize_t size = 0; (size = recv(fd, buffer, sizeof buffer, 0)) > 0;) {
        for (struct nlmsghdr *answer = buffer; NLMSG_OK(answer, size);
             answer = NLMSG_NEXT(answer, size)) {
            if (answer->nlmsg_type < NLMSG_MIN_TYPE)
                return;
            func(NLMSG_DATA(answer), data);
        }
    }
}

static size_t copy_address(void *to, const Address *address) {
    size_t size = address_is_v4(address) ? sizeof(struct in_addr) : sizeof *address;
    memcpy(to, address->s6_addr + sizeof *address - size, size);
    return size;
}

static void on_route(const void *answer, void *route) {
    unsigned type = ((const struct rtmsg *)answer)->rtm_type;
    *(Route *)route = type == RTN_UNICAST ? ROUTE_ELSEWHERE : ROUTE_LOCAL;
}

Route netlink_route_to(const Address *address) {
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr attribute;
        Address destination;
    } request = {{.nlmsg_type = RTM_GETROUTE, .nlmsg_flags = NLM_F_REQUEST}};
    size_t size = copy_address(&request.destination, address);
    request.header.nlmsg_len = sizeof request - sizeof *address + size;
    request.route = (struct rtmsg){address_is_v4(address) ? AF_INET : AF_INET6, size * 8};
    request.attribute = (struct rtattr){RTA_LENGTH(size), RTA_DST};
    Route route = ROUTE_NONE;
    ask(NETLINK_ROUTE, &request.header, on_route, &route);
    return route;
}

typedef struct {
    struct nlmsghdr header;
    struct inet_diag_req_v2 query;
} SocketQuery;

static SocketQuery socket_query(int family, unsigned flags, unsigned states) {
    return (SocketQuery){{sizeof(SocketQuery), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | flags},
                         {family, IPPROTO_TCP, .idiag_states = states,
                          .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
}

static void on_peer(const void *answer, void *uid) {
    const struct inet_diag_msg *found = answer;
    /* If the peer has gone, the kernel offers a listener on its port, or a socket with no owner. */
    if (found->idiag_state != TCP_LISTEN && found->idiag_inode != 0)
        *(uid_t *)uid = found->idiag_uid;
}

uid_t netlink_peer_uid(int connection) {
    SocketAddress near = {.v6 = {0}};
    SocketAddress far = {.v6 = {0}};
    uid_t uid = (uid_t)-1;
    if (getsockname(connection, &near.any, &(socklen_t){sizeof near}) < 0 ||
        getpeername(connection, &far.any, &(socklen_t){sizeof far}) < 0)
        return uid;
    unsigned near_port = 0;
    unsigned far_port = 0;
    Address near_address = address_from_socket(&near.any, &near_port);
    Address far_address = address_from_socket(&far.any, &far_port);
    SocketQuery request = socket_query(address_is_v4(&far_address) ? AF_INET : AF_INET6, 0, ~0U);
    request.query.id.idiag_sport = htons(far_port);
    request.query.id.idiag_dport = htons(near_port);
    copy_address(request.query.id.idiag_src, &far_address);
    copy_address(request.query.id.idiag_dst, &near_address);
    ask(NETLINK_SOCK_DIAG, &request.header, on_peer, &uid);
    return uid;
}

typedef struct {
    uid_t uid;
    GHashTable *ports;
} Listeners;

static void on_listener(const void *answer, void *data) {
    const struct inet_diag_msg *found = answer;
    const Listeners *listeners = data;
    if (found->idiag_uid == listeners->uid)
        g_hash_table_add(listeners->ports, GUINT_TO_POINTER(ntohs(found->id.idiag_sport)));
}

void netlink_listening_ports(uid_t uid, GHashTable *ports) {
    static const int families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        SocketQuery request = socket_query(families[i], NLM_F_DUMP, 1U << TCP_LISTEN);
        ask(NETLINK_SOCK_DIAG, &request.header, on_listener, &(Listeners){uid, ports});
    }
}

typedef struct {
    guint32 inode;
    bool answered, found;
} SocketSearch;

static void on_unix_socket(const void *answer, void *data) {
    SocketSearch *search = data;
    const struct nlmsghdr *header = (const struct nlmsghdr *)answer - 1;
    int size = (int)NLMSG_PAYLOAD(header, sizeof(struct unix_diag_msg));
    search->answered = true;
    for (const struct rtattr *attribute =
             (const struct rtattr *)((const struct unix_diag_msg *)answer + 1);
         RTA_OK(attribute, size); attribute = RTA_NEXT(attribute, size))
        if (attribute->rta_type == UNIX_DIAG_VFS)
            search->found |=
                ((const struct unix_diag_vfs *)RTA_DATA(attribute))->udiag_vfs_ino == search->inode;
}

bool netlink_socket_is_foreign(guint64 inode) {
    struct {
        struct nlmsghdr header;
        struct unix_diag_req query;
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
                 {AF_UNIX, .udiag_states = ~0U, .udiag_show = UDIAG_SHOW_VFS}};
    SocketSearch search = {(guint32)inode};
    ask(NETLINK_SOCK_DIAG, &request.header, on_unix_socket, &search);
    return search.answered && !search.found;
}
