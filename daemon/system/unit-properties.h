/* For the files that make transient units. */
#pragma once

#include <linux/capability.h>

#include "common/confine/privilege.h"
#include "daemon/system/systemd.h"

#define PROPERTIES G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(sv)"))
#define put(properties, name, value) g_variant_builder_add(properties, "(sv)", name, value)
#define set(properties, name, ...) put(properties, name, g_variant_new(__VA_ARGS__))

#define ENTER_PROGRAM (LIBEXEC_DIR "/cordon-enter")
/* To make folders for a user, and a user namespace, which for root's files maps uid 0. */
#define ENTER_CAPABILITIES                                                                         \
    (BIT(CAP_CHOWN) | BIT(CAP_SETUID) | BIT(CAP_SETGID) | BIT(CAP_SETPCAP) | BIT(CAP_SETFCAP))

void unit_set_description(GVariantBuilder *properties, const char *what, const char *id);
void unit_add_command(GVariantBuilder *properties, const char *const *argv, bool may_fail);
/* A uid of its own, with the network and little else. */
void unit_confine(GVariantBuilder *properties);
void unit_give_key(GVariantBuilder *properties, const char *id, uid_t owner, const char *secret);
/* `others` may be NULL. */
void unit_start(const char *unit, GVariantBuilder *properties, GVariantBuilder *others,
                DoneFunc done, void *data);
