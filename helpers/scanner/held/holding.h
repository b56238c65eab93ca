/* The held files and folders that this workspace has mounted: see common/wire/held.h. */
#pragma once

#include "common/wire/held.h"
#include "helpers/scanner/held/reconcile.h"
#include "helpers/scanner/state/scan.h"

/* The one whose top is the path, or a folder above it; or NULL. */
Holding *holding_around(const char *path);
/* Compares its sides at once, and has the copy mounted. NULL if there can be no copy. */
Holding *holding_add(const char *top, HeldKind kind, const char *rule);
void holding_remove(const char *top);
void holding_update(Holding *holding, Moment moment);
Held *holding_open(const Holding *holding);

/* With a private copy where it can, and otherwise by making it read-only. */
void holding_protect(const char *path, const char *rule, mode_t type);
/* Once the index has been read. */
void holding_take_hidden(const char *path, const char *rule, bool is_tracked);
/* If the hidden file has a private copy, this mounts that again. */
bool holding_keeps_hidden(const char *path);
/* After a change at, above or below that path of the host's. */
void holdings_outdate(const char *path);
void holdings_outdate_pending(void);
/* For git's shim, while no git is running. Gives whether they have changed. */
bool holdings_publish_twins(void);
/* Gives whether something waits for a calmer moment. */
bool holdings_update(Moment moment);
/* For a command's start: also those that the host has no file for. */
void holdings_show_pending(void);
