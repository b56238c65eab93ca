/* What planning needs to know about an owner. */
#pragma once

#include <sys/types.h>

#include "common/base/cleanup.h"

typedef struct {
    uid_t uid;
    gid_t gid;
    char *name;
    char *home;
    GArray *groups; /* of gid_t */
    /* Filled by account_resolve_paths(), with links resolved: */
    char *real_home;
    GStrv mount_roots;
    GStrv private_paths; /* approvals and personal settings */
} Account;

void account_free(Account *account);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Account, account_free)

bool account_is_for_roots_projects(const Account *account);

/* `user` is a name or a uid. These may wait on the network, so the daemon leaves them to a
 * helper program. */
Account *account_lookup(const char *user, GError **error);
Account *account_of(uid_t uid, GError **error);
void account_resolve_paths(Account *account, const char *const *mount_roots);

#define ACCOUNT_VARIANT_TYPE G_VARIANT_TYPE("(uussausasas)")
GVariant *account_to_variant(const Account *account);
Account *account_from_variant(GVariant *variant);
