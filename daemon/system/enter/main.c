/* cordon-enter ROLE UID [FOLDER...] -- PROGRAM...: makes each folder for that user, gives up root,
 * and runs a program that works on stored files. The roles:
 *   user    the user, as at a login
 *   own     with access to the user's and an image's files whatever their modes
 *   keep    and able to keep their owners; never for a program that the user can configure
 *   image   as an image's root */

#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/inside.h"
#include "common/confine/privilege.h"
#include "common/confine/user-namespace.h"
#include "common/wire/work.h"

/* An account may be gone while its files are still to be deleted. */
static Account *account_for(const char *uid) {
    Account *account = account_lookup(uid, NULL);
    if (account)
        return account;
    account = g_new(Account, 1);
    *account = (Account){(uid_t)g_ascii_strtoull(uid, NULL, 10), NOBODY, g_strdup(uid),
                         g_strdup("/"), g_array_new(false, false, sizeof(gid_t))};
    g_array_append_val(account->groups, account->gid);
    return account;
}

static bool enter(const char *role, Account *account, GError **error) {
    if (g_str_equal(role, "user"))
        return account->uid == 0 || privilege_drop(account, error);
    bool is_image = g_str_equal(role, "image");
    bool is_own = g_str_equal(role, "own");
    auto_fd namespace = -1;
    if (is_image) {
        account->uid = account->gid = 0;
        g_array_set_size(account->groups, 0);
    }
    return user_namespace_make(is_image ? MAP_IMAGE
                               : is_own ? MAP_OWN_FILES
                                        : MAP_OWN_GROUPS,
                               is_image ? NULL : account, &namespace, error) &&
           privilege_take_groups(account, error) &&
           (setns(namespace, CLONE_NEWUSER) == 0 ||
            fail_errno(error, "cannot enter a user namespace")) &&
           privilege_drop_within(account, is_own ? RIGHTS_ANY_ACCESS : RIGHTS_ANY_OWNER, error);
}

static bool run(char **argv, GError **error) {
    g_autoptr(Account) account = account_for(argv[2]);
    bool is_image = g_str_equal(argv[1], "image");
    char **folder = argv + 3;
    for (; *folder && !g_str_equal(*folder, "--"); folder++)
        if (mkdir(*folder, is_image || g_str_equal(argv[1], "user") ? 0755 : 0700) < 0 ||
            chown(*folder, is_image ? IMAGE_FIRST_ID : account->uid,
                  is_image ? IMAGE_FIRST_ID : account->gid) < 0)
            return fail_errno(error, "cannot make %s", *folder);
    if (!folder[0] || !folder[1] || !enter(argv[1], account, error))
        return false;
    g_setenv("HOME", is_image ? "/" : account->home, true);
    execvp(folder[1], folder + 1);
    return fail_errno(error, "cannot run %s", folder[1]);
}

int main(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    if (argc >= 5 && getuid() == 0)
        run(argv, &error);
    if (error)
        work_finish(NULL, error);
    message_print(error ? error->message : "cordon-enter is started by cordond, not by hand");
    return EXIT_FAILURE;
}
