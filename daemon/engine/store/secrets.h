/* Each user's secrets, encrypted by systemd-creds. The daemon can store one, but never reads it
 * back: only systemd decrypts it, for a gate. For a user's engine, see daemon/user/keys.h. */
#pragma once

#include "common/base/dict-type.h"
#include "daemon/engine/core/host.h"

/* What is stored beside the encrypted value. The upstream is "" if the secret is tied to none. */
#define SECRET_RECORD_FIELDS(F)                                                                    \
    F(UINT32, version, "version")                                                                  \
    F(TEXT, name, "name")                                                                          \
    F(TEXT, upstream, "upstream")
DICT_TYPE(SecretRecord, secret_record, SECRET_RECORD_FIELDS)

typedef struct {
    const char *name;
    const char *upstream;
    const char *value; /* one line, with no NUL at its end */
    size_t size;
} Secret;

/* It holds a digest of the name, since it shows in a unit's public properties. */
char *secret_key_path(uid_t owner, const char *name);

/* That each of the spec's credentials names a secret which is tied to its upstream. */
bool secrets_check(uid_t owner, const Spec *spec, GError **error);

/* Of each one's SecretRecord, packed. */
GPtrArray *secrets_list(uid_t owner, GError **error);

/* Each is done once no gate has the old value any more. */
void secret_store(uid_t owner, const Secret *secret, DoneFunc done, void *data);
void secret_remove(uid_t owner, const char *name, DoneFunc done, void *data);

/* At the engine's start: what a secret_store() that was cut short has left. */
void secrets_clear_leftovers(void);
