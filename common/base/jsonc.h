/* Reads untrusted JSON, with comments and trailing commas, into the bounded tree that YAML gets.
 * jansson has neither those nor a value's line, and libyaml refuses some JSON and takes much
 * else. */
#pragma once

#include "common/base/yaml-tree.h"

/* An empty file gives a null node. Of two members with one name the last counts, as in JavaScript,
 * and `warnings` gets a string. `path` is for messages. */
YamlNode *jsonc_parse(const char *path, const char *bytes, size_t size, GPtrArray *warnings,
                      GError **error);

/* For a file that a program keeps its state in. The caller bounds its size, and an escape that is
 * no character, as where a text was cut in the middle of one, gives U+FFFD. */
YamlNode *jsonc_parse_state(const char *path, const char *text, GError **error);

/* Prints its warnings. A missing file gives ERROR_NOT_FOUND. */
YamlNode *jsonc_load(const char *path, GError **error);

/* NULL if `object` is NULL, is no object, or has no such member other than a null. */
const YamlNode *jsonc_member(const YamlNode *object, const char *name);

void jsonc_append_string(GString *json, const char *text);
