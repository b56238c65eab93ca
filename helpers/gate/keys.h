/* The HTTP server behind each credential's loopback URL. systemd decrypts the keys for this unit.
 */
#pragma once

#include "common/wire/channel.h"

void keys_serve(Message *message);
