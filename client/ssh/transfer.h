/* Sends a project's changes to its copy on the other machine, or pulls them from there. */
#pragma once

#include "client/connect/ssh.h"

bool transfer(const Connection *connection, Copy *copy, bool pulls, GError **error);
