/* A plan's network: an a{sv}, since it travels on to the gate and is replaced while running. */
#pragma once

#include "common/plan/policy.h"
#include "common/spec/spec.h"

/* Inside a gated workspace: the source of its connections, and its name server. The first two are
 * set aside for such uses, and the third is unique-local, so that IPv4 is tried first. */
#define INSIDE_ADDRESS_V4 "192.0.0.8"
#define INSIDE_NAME_SERVER "192.0.0.53"
#define INSIDE_ADDRESS_V6 "fd63:6f72:646f::8"
#define INSIDE_CA_BUNDLE "/etc/cordon-ca-bundle.pem"

/* Returns a full reference. */
GVariant *network_plan(const Spec *spec, const Policy *policy, GError **error);

/* The mode, which `allow` may imply. */
const char *network_mode_of(const Spec *spec);

bool network_is_private(GVariant *network);
/* Whether the workspace's connections lead to the gate. */
bool network_is_gated(GVariant *network);

/* Whether a running workspace can change from the one to the other. */
bool network_can_become(GVariant *running, GVariant *wanted);

/* Adds what programs need to find the credentials and the administrator's CAs. */
GStrv network_add_variables(GVariant *network, GStrv environment);

/* The name of a credential's key among the gate's systemd credentials. */
char *credential_id(GVariant *credential);
