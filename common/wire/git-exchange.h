/* A git step has two halves. cordon-tool, inside, has the repository and no key; cordon-git, in a
 * unit of its own, has the key and a copy. Each sends the other one header and then one pack:
 *   inside:  url, branch, commit and shallow
 *   outside: error; or refs, as lines of "ID NAME", and head */
#pragma once

#include "common/base/cleanup.h"

/* `header` is a builder of a{sv}, which this ends. */
bool git_exchange_send(int socket, GVariantBuilder *header);
/* It reads no further than the header. NULL if none came. */
GVariant *git_exchange_receive(int socket);
