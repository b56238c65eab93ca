#pragma once

#include "common/base/account.h"

/* The kernel never kills root's keeper for memory. A child whose size the owner's files decide must
 * not inherit that. */
void owners_program_drop_oom_immunity(void);

/* In a child of the keeper: becomes one of Cordon's programs, with only the owner's rights.
 * `argument` may be NULL. `fds` become its descriptors, from 0. It is killed after `seconds`. The
 * owner can also stop it, so wait for it with WUNTRACED. */
G_NORETURN void owners_program_exec(const Account *owner, const char *installed,
                                    const char *argument, const int *fds, int count,
                                    unsigned seconds);
