/* A workspace's files are on a claim of its own, and each named volume is another claim. */
#pragma once

#include "daemon/keeper/drivers/kubernetes-manifest.h"

/* Finds or makes them, and sets the pod's `claim`. `job` is a throwaway's, to which its own
 * belongs. That one is made without asking if it `is_new`, and otherwise only if it
 * `may_be_new`. */
bool claims_make(Pod *pod, const json_t *job, bool is_new, bool may_be_new, GError **error);
/* The claim of that name no longer goes with its Job. */
bool claim_keep(const char *name, GError **error);

/* Makes the mount points on them, and sends the read-only copies, which no other container can
 * write. */
bool claims_furnish(const Installer *installer, GError **error);

extern const DriverVolumes claims_as_volumes;
