/* The keeper's side of the scanner: see scan-protocol.h. Without its scanner a workspace could see
 * the next secret that the host writes, so the two end together. If there is nothing to scan, no
 * scanner runs, and these do nothing. */
#pragma once

#include "common/wire/channel.h"
#include "daemon/keeper/native/namespaces.h"
#include "daemon/keeper/native/sources.h"
#include "daemon/keeper/notices.h"

typedef struct Scanner Scanner;

Scanner *scanner_new(const Keeper *keeper, Sources *sources, Notices *notices);
/* As soon as it has its view. It looks at nothing until the owner's view has been checked. */
bool scanner_start(Scanner *scanner, Namespaces *namespaces, GError **error);
/* Or ahead of its run. It then only surveys, until it is told to begin, and meanwhile its channel
 * is readable only if it has ended. To drop it gives the process that was killed, if any. */
bool scanner_spawn_ahead(Scanner *scanner, GError **error);
void scanner_begin(const Scanner *scanner);
int scanner_channel(const Scanner *scanner);
pid_t scanner_drop(Scanner *scanner);
/* Once all views are built: covers what its first scan found, and listens for more. */
bool scanner_watch(Scanner *scanner, GError **error);
/* One untrusted message. The workspace must end if this fails. */
bool scanner_handle(Scanner *scanner, const Message *message, GError **error);
/* Calls `done`, perhaps at once, when every change that the host has made so far is covered; or
 * with an error when that has taken too long. It may be NULL. */
typedef void (*SettledFunc)(void *data, const GError *error);
void scanner_settle(Scanner *scanner, ScanRequest request, SettledFunc done, void *data);
/* Once the loop has ended. It waits. */
bool scanner_finish(Scanner *scanner, GError **error);
/* While the service runs, each request says that the workspace is busy. */
void scanner_set_service_running(Scanner *scanner, bool is_running);

/* From its last report: an aa{sv} and a sentence. Either may be NULL. */
GVariant *scanner_covers(const Scanner *scanner);
const char *scanner_warning(const Scanner *scanner);
