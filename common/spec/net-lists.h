/* Named lists of rules: files with one rule a line, and # for comments. */
#pragma once

#include "common/base/cleanup.h"

#define SYSTEM_LISTS_DIR "/etc/cordon/lists"
#define SHIPPED_LISTS_DIR DATA_DIR "/lists"

/* Of each list's text, by "@name". Of two with one name, the later folder's counts. */
GHashTable *lists_load(const char *const *folders, GError **error);

/* Adds `rule` to `rules`, or if it names one of `lists`, that list's rules. A list that is not
 * there is an error if `must_exist`, and is otherwise added as it is. */
bool lists_expand(GHashTable *lists, const char *rule, bool must_exist, GStrvBuilder *rules,
                  GError **error);
