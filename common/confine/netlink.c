#include "common/confine/netlink.h"

#include <libmnl/libmnl.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/error.h"

typedef union {
    struct nlmsghdr header;
    char space[256];
} Request;

/* Gives the zeroed space for the query. */
static void *request_begin(Request *request, uint16_t type, uint16_t flags, size_t query_size) {
    struct nlmsghdr *header = mnl_nlmsg_put_header(request);
    header->nlmsg_type = type;
    header->nlmsg_flags = NLM_F_REQUEST | flags;
    return mnl_nlmsg_put_extra_header(header, query_size);
}

/* Both kinds of last message begin with an error number. libmnl would ignore that of a dump. */
static int on_end(const struct nlmsghdr *end, void *data) {
    errno = mnl_nlmsg_get_payload_len(end) < sizeof(int)
                ? EBADMSG
                : -*(const int *)mnl_nlmsg_get_payload(end);
    return errno ? MNL_CB_ERROR : MNL_CB_STOP;
}

/* The request has NLM_F_ACK or NLM_F_DUMP, so that the answers have an end. The kernel answers
 * within each call, so this never waits. False, with errno, unless all of the answers came. */
static bool ask(int protocol, const Request *request, mnl_cb_t on_answer, void *data) {
    static mnl_cb_t ends[] = {[NLMSG_ERROR] = on_end, [NLMSG_DONE] = on_end};
    struct mnl_socket *netlink = mnl_socket_open2(protocol, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (!netlink)
        return false;
    int result = mnl_socket_sendto(netlink, request, request->header.nlmsg_len) < 0 ? MNL_CB_ERROR
                                                                                    : MNL_CB_OK;
    while (result == MNL_CB_OK) {
        struct nlmsghdr buffer[1024];
        ssize_t size = mnl_socket_recvfrom(netlink, buffer, sizeof buffer);
        result = size <= 0
                     ? MNL_CB_ERROR
                     : mnl_cb_run2(buffer, size, 0, 0, on_answer, data, ends, G_N_ELEMENTS(ends));
    }
    int failure = errno;
    mnl_socket_close(netlink);
    errno = failure;
    return result == MNL_CB_STOP;
}

static size_t copy_address(void *to, const Address *address) {
    size_t size = address_is_v4(address) ? sizeof(struct in_addr) : sizeof *address;
    memcpy(to, address->s6_addr + sizeof *address - size, size);
    return size;
}

static int on_route(const struct nlmsghdr *answer, void *route) {
    const struct rtmsg *found = mnl_nlmsg_get_payload(answer);
    *(Route *)route = found->rtm_type == RTN_UNICAST ? ROUTE_ELSEWHERE : ROUTE_LOCAL;
    return MNL_CB_OK;
}

/* In turn: no route; one that is unreachable, prohibited or a black hole; and no IPv6 at all. */
static bool means_no_route(int failure) {
    return failure == ENETUNREACH || failure == EHOSTUNREACH || failure == EACCES ||
           failure == EINVAL || failure == EOPNOTSUPP;
}

Route netlink_route_to(const Address *address) {
    Address destination;
    size_t size = copy_address(&destination, address);
    Request request;
    struct rtmsg *query = request_begin(&request, RTM_GETROUTE, NLM_F_ACK, sizeof *query);
    *query = (struct rtmsg){address_is_v4(address) ? AF_INET : AF_INET6, size * 8};
    mnl_attr_put(&request.header, RTA_DST, size, &destination);
    Route route = ROUTE_LOCAL;
    if (!ask(NETLINK_ROUTE, &request, on_route, &route))
        return means_no_route(errno) ? ROUTE_NONE : ROUTE_LOCAL;
    return route;
}

static struct inet_diag_req_v2 *begin_tcp_query(Request *request, int family, uint16_t flags,
                                                unsigned states) {
    struct inet_diag_req_v2 *query =
        request_begin(request, SOCK_DIAG_BY_FAMILY, flags, sizeof *query);
    *query = (struct inet_diag_req_v2){family, IPPROTO_TCP, .idiag_states = states,
                                       .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    return query;
}

static int on_peer(const struct nlmsghdr *answer, void *uid) {
    const struct inet_diag_msg *found = mnl_nlmsg_get_payload(answer);
    /* If the peer has gone, the kernel offers a listener on its port, or a socket with no owner. */
    if (found->idiag_state != TCP_LISTEN && found->idiag_inode != 0)
        *(uid_t *)uid = found->idiag_uid;
    return MNL_CB_OK;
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
    Request request;
    struct inet_diag_req_v2 *query =
        begin_tcp_query(&request, address_is_v4(&far_address) ? AF_INET : AF_INET6, NLM_F_ACK, ~0U);
    query->id.idiag_sport = htons(far_port);
    query->id.idiag_dport = htons(near_port);
    copy_address(query->id.idiag_src, &far_address);
    copy_address(query->id.idiag_dst, &near_address);
    return ask(NETLINK_SOCK_DIAG, &request, on_peer, &uid) ? uid : (uid_t)-1;
}

typedef struct {
    uid_t uid;
    GHashTable *ports;
} Listeners;

static int on_listener(const struct nlmsghdr *answer, void *data) {
    const struct inet_diag_msg *found = mnl_nlmsg_get_payload(answer);
    const Listeners *listeners = data;
    if (found->idiag_uid == listeners->uid)
        g_hash_table_add(listeners->ports, GUINT_TO_POINTER(ntohs(found->id.idiag_sport)));
    return MNL_CB_OK;
}

GHashTable *netlink_listening_ports(uid_t uid, GError **error) {
    static const int families[] = {AF_INET, AF_INET6};
    g_autoptr(GHashTable) ports = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        Request request;
        begin_tcp_query(&request, families[i], NLM_F_DUMP, 1U << TCP_LISTEN);
        if (!ask(NETLINK_SOCK_DIAG, &request, on_listener, &(Listeners){uid, ports})) {
            error_set_errno(error, "the kernel does not list the ports that are open");
            return NULL;
        }
    }
    return g_steal_pointer(&ports);
}

typedef struct {
    guint32 inode;
    bool found;
} SocketSearch;

static int on_unix_attribute(const struct nlattr *attribute, void *data) {
    SocketSearch *search = data;
    if (mnl_attr_get_type(attribute) == UNIX_DIAG_VFS) {
        const struct unix_diag_vfs *file = mnl_attr_get_payload(attribute);
        search->found |= file->udiag_vfs_ino == search->inode;
    }
    return MNL_CB_OK;
}

static int on_unix_socket(const struct nlmsghdr *answer, void *search) {
    return mnl_attr_parse(answer, sizeof(struct unix_diag_msg), on_unix_attribute, search);
}

bool netlink_socket_is_foreign(guint64 inode) {
    Request request;
    struct unix_diag_req *query =
        request_begin(&request, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, sizeof *query);
    *query = (struct unix_diag_req){AF_UNIX, .udiag_states = ~0U, .udiag_show = UDIAG_SHOW_VFS};
    SocketSearch search = {(guint32)inode};
    return !(ask(NETLINK_SOCK_DIAG, &request, on_unix_socket, &search) && search.found);
}
