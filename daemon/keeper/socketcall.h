/* Sockets for 32-bit x86 programs. Their libc makes one through socketcall(), whose arguments are
 * in memory, where the filter cannot see the family. To read them and let the call go on would not
 * do, since another thread could change them in between. So the keeper makes the socket that it has
 * read of, as the owner, and hands it in. */
#pragma once

#include <linux/seccomp.h>

#include "daemon/keeper/native/core.h"

/* False if it is refused, and still needs that answer. `family` is then set, if it could be
 * read. */
bool socketcall_answer(const Keeper *keeper, int listener, const struct seccomp_notif *question,
                       guint64 *family);
