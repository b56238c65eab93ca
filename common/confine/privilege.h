/* The ways down from root. A user's engine has only its user's ids and groups, so there these
 * change nothing but capabilities. */
#pragma once

#include "common/base/account.h"

/* In a set of capabilities. */
#define BIT(capability) (1ULL << (capability))

/* Becomes the owner, keeping only the capabilities that mounting and changing ids need. None of
 * them overrides a file's permissions, so from here the kernel checks every path as the owner's. */
bool privilege_keep_mounting(const Account *owner, GError **error);

/* Becomes the account with no capabilities, no way to gain any, and closed to tracing. */
bool privilege_drop(const Account *account, GError **error);

/* Before entering a user namespace, which may not have them. */
bool privilege_take_groups(const Account *account, GError **error);

typedef enum {
    RIGHTS_NONE,
    RIGHTS_BY_SUDO,    /* none, but a set-uid program gets what a package manager needs */
    RIGHTS_ANY_ACCESS, /* to the files whose owners the namespace has, whatever their modes */
    RIGHTS_ANY_OWNER,  /* and to give them any of those owners, and any mode */
    RIGHTS_TO_ENTER,   /* to join namespaces, and then to drop every capability */
} Rights;

/* In a user namespace: becomes the account, with those rights there. All but sudo's outlast
 * exec. */
bool privilege_drop_within(const Account *account, Rights rights, GError **error);

/* For the keeper, between two turns of its loop: it takes other ids and keeps its capabilities,
 * none of which overrides a file's permissions. A failure ends the program. */
void privilege_act_as(const Account *account);
void privilege_return(void);
