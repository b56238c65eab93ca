/* Bounds the replies that sd-bus writes by itself, which message_return() never sees. */
#pragma once

#include "common/base/cleanup.h"

/* For a call of manager.caller's, before sd-bus sees it. */
bool reply_size_check(sd_bus_message *call, GError **error);
