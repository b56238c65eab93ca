/* Answers the workspace's DNS questions, by policy. No byte of a question goes upstream but the
 * name and the type. */
#pragma once

#include "common/base/cleanup.h"

void dns_serve_datagram(int socket);
/* Takes the connection. */
void dns_serve_stream(int connection);
