/* The ways down from root. */
#pragma once

#include "common/account.h"

/* Becomes the owner, keeping only the capabilities that mounting and changing ids need. None of
 * them overrides a file's permissions, so from here the kernel judges every path as the owner's. */
bool privilege_keep_mounting(const Account *owner, GError **error);

/* Becomes the account with no capabilities, no way to gain any, and closed to tracing. */
bool privilege_drop(const Account *account, GError **error);

/* For the keeper, between two turns of its loop: it takes other ids and keeps its capabilities,
 * none of which overrides a file's permissions. A failure ends the program. */
void privilege_visit(const Account *account);
void privilege_return(void);
