#include "daemon/support/privilege.h"

#include <grp.h>
#include <linux/securebits.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include "common/error.h"

static bool become(const Account *account, GError **error) {
    if (setgroups(account->groups->len, (const gid_t *)account->groups->data) < 0 ||
        setresgid(account->gid, account->gid, account->gid) < 0 ||
        setresuid(account->uid, account->uid, account->uid) < 0)
        return fail_errno(error, "cannot become user %s", account->name);
    return true;
}

static bool set_capabilities(const cap_value_t *kept, int count, GError **error) {
    cap_t set = cap_init();
    bool done = set &&
                (count == 0 || (cap_set_flag(set, CAP_PERMITTED, count, kept, CAP_SET) == 0 &&
                                cap_set_flag(set, CAP_EFFECTIVE, count, kept, CAP_SET) == 0)) &&
                cap_set_proc(set) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0;
    if (!done)
        error_set_errno(error, "cannot drop capabilities");
    cap_free(set);
    return done;
}

bool privilege_keep_mounting(const Account *owner, GError **error) {
    static const cap_value_t kept[] = {CAP_SYS_ADMIN, CAP_SYS_CHROOT, CAP_SETUID, CAP_SETGID,
                                       CAP_SETPCAP};
    if (prctl(PR_SET_KEEPCAPS, 1) < 0)
        return fail_errno(error, "cannot keep capabilities");
    return become(owner, error) && set_capabilities(kept, G_N_ELEMENTS(kept), error);
}

bool privilege_drop(const Account *account, GError **error) {
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(error, "cannot set no_new_privs");
    for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
        if (cap_get_bound(capability) > 0 && cap_drop_bound(capability) < 0)
            return fail_errno(error, "cannot drop capability %d", capability);
    return become(account, error) && set_capabilities(NULL, 0, error);
}

void privilege_visit(const Account *account) {
    g_autoptr(GError) error = NULL;
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0 || !become(account, &error))
        g_error("cannot take the ids of %s", account->name);
}

void privilege_return(void) {
    if (setresuid(0, 0, 0) < 0 || setresgid(0, 0, 0) < 0 || setgroups(0, NULL) < 0 ||
        prctl(PR_SET_SECUREBITS, 0) < 0)
        g_error("cannot become root again");
}
