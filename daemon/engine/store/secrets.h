/* Each user's secrets, encrypted by systemd-creds. The daemon can store one, but never reads it
 * back: only systemd decrypts it, for a gate. */
#pragma once

#include <sys/types.h>

#include "common/spec/spec.h"

/* It holds a digest of the name, since it shows in a unit's public properties. */
char *secret_key_path(uid_t owner, const char *name);

/* That each of the spec's credentials names a secret which is tied to its upstream. */
bool secrets_check(uid_t owner, const Spec *spec, GError **error);

int method_set_secret(sd_bus_message *message, void *data, sd_bus_error *unused);
int method_list_secrets(sd_bus_message *message, void *data, sd_bus_error *unused);
int method_remove_secret(sd_bus_message *message, void *data, sd_bus_error *unused);
