/* The system calls that a workspace cannot make. Most of what is left out needs a capability that
 * no workspace has; these need none, or are where kernel bugs gather. */
#include "common/confine/filter.h"

#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/host-paths.h"

static const int refused_calls[] = {

    SCMP_SYS(add_key),           SCMP_SYS(keyctl),
    SCMP_SYS(request_key),       SCMP_SYS(bpf),
    SCMP_SYS(perf_event_open),   SCMP_SYS(io_uring_setup),
    SCMP_SYS(io_uring_enter),    SCMP_SYS(io_uring_register),
    SCMP_SYS(userfaultfd),       SCMP_SYS(syslog),
    SCMP_SYS(open_by_handle_at),

};

static const unsigned namespace_flags[] = {
    CLONE_NEWUSER, CLONE_NEWNS,  CLONE_NEWPID,    CLONE_NEWNET,
    CLONE_NEWIPC,  CLONE_NEWUTS, CLONE_NEWCGROUP, CLONE_NEWTIME,
};

#define HAS_BITS(argument, mask, bits) SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, mask, bits)

/* Each of these gives libseccomp's results or-ed together: zero if all went well. */

static int refuse_namespaces(scmp_filter_ctx filter) {
    /* clone3's flags are out of a filter's reach; on ENOSYS, libc falls back to clone. */
    int result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    result |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(setns), 0);
    result |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(open_tree), 0);
    /* A newer filter's listener would be asked first, and could allow what follows. The kernel
     * refuses one only while ours is open. */
    result |= seccomp_rule_add(
        filter, SCMP_ACT_ERRNO(EBUSY), SCMP_SYS(seccomp), 1,
        HAS_BITS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER, SECCOMP_FILTER_FLAG_NEW_LISTENER));
    /* The keeper refuses these itself, so that it can name the setting: see its calls.c. */
    for (size_t i = 0; i < G_N_ELEMENTS(namespace_flags); i++) {
        struct scmp_arg_cmp has_flag = HAS_BITS(0, namespace_flags[i], namespace_flags[i]);
        result |= seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(unshare), 1, has_flag);
        result |= seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(clone), 1, has_flag);
    }
    return result;
}

bool filter_allows_socket(unsigned family, unsigned protocol) {
    return family == AF_UNIX || family == AF_INET || family == AF_INET6 ||
           (family == AF_NETLINK && protocol == NETLINK_ROUTE);
}

static int refuse_families(scmp_filter_ctx filter, int call) {
    const unsigned refusal = SCMP_ACT_ERRNO(EAFNOSUPPORT);
    int result = seccomp_rule_add(filter, refusal, call, 1, SCMP_A0(SCMP_CMP_GT, AF_NETLINK, 0));
    for (unsigned family = 0; family < AF_NETLINK; family++)
        if (!filter_allows_socket(family, 0))
            result |= seccomp_rule_add(filter, refusal, call, 1, SCMP_A0(SCMP_CMP_EQ, family, 0));
    return result | seccomp_rule_add(filter, refusal, call, 2, SCMP_A0(SCMP_CMP_EQ, AF_NETLINK, 0),
                                     SCMP_A2(SCMP_CMP_NE, NETLINK_ROUTE, 0));
}

/* Through an ID-mapped mount, such a file would be root's. */
static int refuse_set_id_modes(scmp_filter_ctx filter) {
    static const struct {
        int call;
        unsigned mode_argument;
    } calls[] = {
        {SCMP_SYS(chmod), 1}, {SCMP_SYS(fchmod), 1},  {SCMP_SYS(fchmodat), 2},
        {SCMP_SYS(creat), 1}, {SCMP_SYS(open), 2},    {SCMP_SYS(openat), 3},
        {SCMP_SYS(mknod), 1}, {SCMP_SYS(mknodat), 2},
    };
    int result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(openat2), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
        for (unsigned bit = S_ISGID; bit <= S_ISUID; bit <<= 1)
            result |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), calls[i].call, 1,
                                       HAS_BITS(calls[i].mode_argument, bit, bit));
    return result;
}

/* With these, a file's owner can change which project quota counts it. */
static int refuse_leaving_quota(scmp_filter_ctx filter) {
    static const unsigned requests[] = {FS_IOC_FSSETXATTR, FS_IOC_SETFLAGS, FS_IOC32_SETFLAGS};
    int result = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++)
        result |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1,
                                   HAS_BITS(1, UINT32_MAX, requests[i]));
    return result;
}

/* The rules that follow then hold for 32-bit programs too. On i386, socketcall() has its arguments
 * in memory, so libseccomp makes a rule about a socket's family refuse every family there. The
 * keeper makes up for that: see its socketcall.h. */
static int add_32_bit_calls(scmp_filter_ctx filter) {
    uint32_t native = seccomp_arch_native();
    return native == SCMP_ARCH_X86_64    ? seccomp_arch_add(filter, SCMP_ARCH_X86)
           : native == SCMP_ARCH_AARCH64 ? seccomp_arch_add(filter, SCMP_ARCH_ARM)
                                         : 0;
}

static int add_rules(scmp_filter_ctx filter, const Plan *plan) {
    /* A calling convention that is not filtered, such as x32, is not let through. */
    int result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    result |= add_32_bit_calls(filter);
    result |= seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2);
    for (size_t i = 0; i < G_N_ELEMENTS(refused_calls); i++)
        result |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), refused_calls[i], 0);
    /* The kernel reads only the low half of a request. */
    result |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1,
                               HAS_BITS(1, UINT32_MAX, TIOCSTI));
    result |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1,
                               HAS_BITS(1, UINT32_MAX, TIOCLINUX));
    if (!plan->nesting)
        result |= refuse_namespaces(filter);
    if (account_is_for_roots_projects(plan->owner))
        result |= refuse_set_id_modes(filter);
    result |= refuse_families(filter, SCMP_SYS(socket));
    return result | refuse_families(filter, SCMP_SYS(socketpair));
}

/* libseccomp finds a call's 32-bit number by its name, and may not know a recent one's. Those have
 * one number everywhere, so they are checked ahead of its program. To the caller, the kernel is too
 * old for them. */
enum { FCHMODAT2 = 452, FILE_SETATTR = 469 };

static bool write_refusal(int file, unsigned recent_call) {
    const struct sock_filter check[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, recent_call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
    };
    return file_write_all(file, check, sizeof check);
}

static bool refuse_recent_calls(int file, const Plan *plan, bool has_quotas) {
    return (!account_is_for_roots_projects(plan->owner) || write_refusal(file, FCHMODAT2)) &&
           (!has_quotas || write_refusal(file, FILE_SETATTR));
}

bool filter_tells_of_writes(const Plan *plan) {
    FOR_EACH (PlanMount, mount, plan->mounts)
        if (mount->kind == MOUNT_HOST && !mount->read_only && !plan_reviews(plan, mount))
            return engine_is_users();
    return false;
}

int filter_compile(const Plan *plan, bool has_quotas, GError **error) {
    auto_fd file = memfd_create("cordon-filter", MFD_CLOEXEC);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    bool done = file >= 0 && filter && add_rules(filter, plan) == 0 &&
                (!has_quotas || refuse_leaving_quota(filter) == 0) &&
                refuse_recent_calls(file, plan, has_quotas) &&
                seccomp_export_bpf(filter, file) == 0;
    seccomp_release(filter);
    if (done)
        return g_steal_fd(&file);
    error_set(error, ERROR_FAILED, "cannot build the seccomp filter");
    return -1;
}
