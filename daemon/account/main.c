/* cordon-account USER ROOT...: looks up a user for the daemon, which must not wait on a directory
 * server or a home on the network. It resolves paths as that user. */
#include <sys/prctl.h>

#include "common/account.h"
#include "daemon/support/answer.h"

int main(int argc, char **argv) {
    if (argc < 2)
        return EXIT_USAGE;
    alarm(HELPER_SECONDS_MAX);
    g_autoptr(GError) error = NULL;
    g_autoptr(Account) account = account_lookup(argv[1], &error);
    if (!account || !account_become(account, &error))
        return helper_answer(NULL, error);
    prctl(PR_SET_DUMPABLE, 0);
    account_resolve_paths(account, (const char *const *)argv + 2);
    return helper_answer(account_to_variant(account), NULL);
}
