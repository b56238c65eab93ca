#include "daemon/keeper/drivers/door-stack.h"

#include <libmnl/libmnl.h>
#include <linux/nsfs.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/process.h"
#include "common/wire/channel.h"
#include "common/wire/keeper-messages.h"
#include "daemon/keeper/drivers/door.h"
#include "daemon/keeper/drivers/drivers.h"
#include "daemon/keeper/native/stack.h"

/* The descriptors of a request to the child. */
enum { PEERS_NETWORK, OWN_NETLINK, REQUEST_FD_COUNT };

static int child = -1;

static bool is_own_users(int users) {
    struct stat given;
    struct stat own;
    return fstat(users, &given) == 0 && stat("/proc/self/ns/user", &own) == 0 &&
           given.st_ino == own.st_ino;
}

static bool work_at(const StackEnd *end, DoorWork *work, GError **error) {
    auto_fd users = ioctl(end->network, NS_GET_USERNS);
    if (users < 0)
        return fail_errno(error, "cannot find the owner of its network");
    return door_work_finish(door_work_begin(is_own_users(users) ? -1 : users, work, end), error);
}

static bool clear(const void *end, GError **error) {
    return stack_end_clear(end, error);
}

static bool configure(const void *end, GError **error) {
    return stack_end_configure(end, error);
}

/* ip cannot do this: it would have to be in one of the networks, and so behind that door. The
 * keeper's socket says which network is meant. If a message names its address, the kernel asks only
 * for the sender's rights, and not also for those of whoever opened the socket. */
static bool add_pair(int netlink, const StackPair *pair, GError **error) {
    struct nlmsghdr space[64];
    struct nlmsghdr *message = mnl_nlmsg_put_header(space);
    message->nlmsg_type = RTM_NEWLINK;
    message->nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE | NLM_F_EXCL | NLM_F_ACK;
    mnl_nlmsg_put_extra_header(message, sizeof(struct ifinfomsg));
    mnl_attr_put_strz(message, IFLA_IFNAME, pair->here.device);
    struct nlattr *link = mnl_attr_nest_start(message, IFLA_LINKINFO);
    mnl_attr_put_strz(message, IFLA_INFO_KIND, "veth");
    struct nlattr *data = mnl_attr_nest_start(message, IFLA_INFO_DATA);
    struct nlattr *peer = mnl_attr_nest_start(message, VETH_INFO_PEER);
    mnl_nlmsg_put_extra_header(message, sizeof(struct ifinfomsg));
    mnl_attr_put_strz(message, IFLA_IFNAME, pair->there.device);
    mnl_attr_put_u32(message, IFLA_NET_NS_FD, pair->there.network);
    mnl_attr_nest_end(message, peer);
    mnl_attr_nest_end(message, data);
    mnl_attr_nest_end(message, link);
    const struct sockaddr_nl kernel = {AF_NETLINK};
    bool is_sent = sendto(netlink, message, message->nlmsg_len, 0, (const struct sockaddr *)&kernel,
                          sizeof kernel) > 0;
    ssize_t size = is_sent ? recv(netlink, space, sizeof space, 0) : -1;
    return (size > 0 && mnl_cb_run(space, size, 0, 0, NULL, NULL) != MNL_CB_ERROR) ||
           fail_errno(error, "cannot make a pair of veth devices");
}

static bool answer(const Plan *plan, const Message *request, GError **error) {
    g_auto(KeeperLink) link = keeper_link_read(request->body);
    g_auto(StackPair) pair = stack_pair(plan->name, -1, link.peers[0], request->fds[PEERS_NETWORK]);
    return work_at(&pair.there, clear, error) &&
           add_pair(request->fds[OWN_NETLINK], &pair, error) &&
           work_at(&pair.there, configure, error);
}

static void serve(const void *plan) {
    while (true) {
        g_auto(Message) request = {0};
        g_autoptr(GError) error = NULL;
        if (!channel_receive(STDIN_FILENO, &request) || request.fd_count != REQUEST_FD_COUNT)
            return;
        KeeperAnswer reply = {answer(plan, &request, &error) ? NULL : error_to_variant(error)};
        if (!channel_send_dict(STDIN_FILENO, KEEPER_ANSWER, keeper_answer_pack(&reply), NULL, 0,
                               NULL))
            return;
    }
}

bool door_stack_leave_child(const Plan *plan, GError **error) {
    if (!plan->peers[0])
        return true;
    child = child_leave_behind("cordon-stack", serve, plan);
    return child >= 0 || fail_errno(error, "cannot start a process for the stack's network");
}

static bool ask_child(const char *peer, int network, GError **error) {
    auto_fd netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (netlink < 0)
        return fail_errno(error, "cannot make a socket");
    const int fds[REQUEST_FD_COUNT] = {[PEERS_NETWORK] = network, [OWN_NETLINK] = netlink};
    g_auto(Message) message = {0};
    if (!channel_send_dict(child, KEEPER_LINK, keeper_link_pack(&(KeeperLink){ARGV(peer)}), fds,
                           REQUEST_FD_COUNT, NULL) ||
        !channel_receive(child, &message))
        return fail(error, ERROR_FAILED, "the process for the stack's network has ended");
    g_auto(KeeperAnswer) reply = keeper_answer_read(message.body);
    if (reply.error)
        error_from_variant(error, reply.error);
    return !reply.error;
}

bool door_stack_link(Site *site, const char *peer, int network, GError **error) {
    const Keeper *keeper = site->keeper;
    g_auto(StackPair) pair =
        stack_pair(keeper->plan->name, keeper->sandbox[SANDBOX_NET], peer, network);
    return ask_child(peer, network, error) && stack_end_configure(&pair.here, error);
}
