/* The scanner's warnings, as untrusted text. Each is logged when it comes, and shown at a command's
 * end only if it still stands. */
#pragma once

#include "common/wire/scan-protocol.h"
#include "daemon/keeper/native/core.h"

typedef struct Notices Notices;

Notices *notices_new(const Keeper *keeper);
void notices_take(Notices *notices, const ScanReport *report);
/* How many have come so far. */
guint64 notices_count(const Notices *notices);
/* The workspace's start shows those that stand now. */
void notices_mark_shown(Notices *notices);
/* Adds those that nobody has been shown, or that came after the `known` first. */
void notices_show(Notices *notices, guint64 known, GString *notes);
/* Adds the text of each that stands, or only of each that the user has already had. */
void notices_list(const Notices *notices, bool only_reminders, GStrvBuilder *texts);
