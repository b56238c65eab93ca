#pragma once

#include "common/base/content.h"
#include "helpers/scanner/state/scan.h"

void origin_load(void);
void origin_save(void);
/* A file that the workspace wrote stays its own until its content changes in another way. It brings
 * `found` up to date, and is false if the file has gone. */
bool origin_find(Found *found, Origin *origin);
/* Without remembering the answer. */
Origin origin_ask(const Found *found);
/* Keeps a file of unknown origin so, across restarts, until its content changes. */
void origin_keep_doubt(const Found *found);
/* What has been decided about a file of the workspace's. The ledger stores these characters. */
typedef enum {
    VERDICT_NONE = 0,
    VERDICT_HOSTS = '=', /* it counts as the host's from now on */
    VERDICT_HARMLESS = '+',
    VERDICT_REPORTED = '!',
} Verdict;
/* It stands until the content changes. */
void origin_keep(const char *path, const Content *content, Verdict verdict);
Verdict origin_find_verdict(const char *path, const Content *content);
/* By the ledger alone; a file in doubt counts. */
bool origin_is_own(const char *path);
bool origin_has_own_within(const char *folder);
/* The path, and all below it. */
void origin_forget(const char *path);
