/* Walks a YAML tree as dotted keys, for the project file and the administrator's file. */
#pragma once

#include "common/base/yaml-tree.h"

/* `key` is one of the known keys. An error gains the file and line from the walk, which `line`
 * lets the function refine. */
typedef bool (*SettingFunc)(const char *key, const YamlNode *value, unsigned *line, void *data,
                            GError **error);

/* Calls `func` for each setting. Letter case and '_' for '-' do not matter in keys; an unknown or
 * repeated one is an error. One that starts with x- is passed by, so that it can hold anchors.
 * A word in place of a section is that section's mode, as in `network: none`. */
bool settings_walk(const char *path, const YamlNode *root, const char *const *known_keys,
                   SettingFunc func, void *data, GError **error);

char *key_normalize(const char *key);
