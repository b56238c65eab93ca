/* cordon-account USER ROOT...: looks up a user for the daemon, which must not wait on a directory
 * server or a home on the network. It resolves paths as that user. */
#include <grp.h>

#include "common/base/account.h"
#include "common/wire/answer.h"

/* The real uid stays root's, so that the user can neither stop nor trace this process. */
static bool act_as(const Account *account, GError **error) {
    return (setgroups(account->groups->len, (const gid_t *)account->groups->data) == 0 &&
            setegid(account->gid) == 0 && seteuid(account->uid) == 0) ||
           fail_errno(error, "cannot act as user %s", account->name);
}

int main(int argc, char **argv) {
    if (argc < 2)
        return EXIT_USAGE;
    alarm(HELPER_SECONDS_MAX);
    g_autoptr(GError) error = NULL;
    g_autoptr(Account) account = account_lookup(argv[1], &error);
    if (!account || !(account_is_for_roots_projects(account) || act_as(account, &error)))
        return helper_answer(NULL, error);
    account_resolve_paths(account, (const char *const *)argv + 2);
    return helper_answer(account_to_variant(account), NULL);
}
