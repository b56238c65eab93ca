/* Reads untrusted YAML into a bounded tree. */
#pragma once

#include "common/base/cleanup.h"

enum { YAML_FILE_MAX = 1024 * 1024, YAML_DEPTH_MAX = 32, YAML_EXPANDED_MAX = 4 * YAML_FILE_MAX };

typedef enum { NODE_NULL, NODE_SCALAR, NODE_SEQUENCE, NODE_MAPPING } YamlKind;

/* Counted references; an alias is another reference to its anchor's node. */
typedef struct YamlNode {
    YamlKind kind;
    unsigned line;
    char *text;          /* of a scalar, or how a null was spelled */
    bool is_quoted;      /* so it is text, even if it looks like a number or like true */
    bool is_bare;        /* from JSON or TOML: a number, a date, true or false */
    GPtrArray *children; /* of a mapping: key, value, key, value; merges are already applied */
    size_t weight;       /* about its size in bytes with every alias written out */
    unsigned height;
} YamlNode;

/* For the readers of other formats, which give the same tree. A scalar takes `text`. */
YamlNode *yaml_node_new(YamlKind kind, unsigned line);
YamlNode *yaml_scalar_new(char *text, unsigned line);
YamlNode *yaml_node_new(YamlKind kind, unsigned line);
void yaml_node_unref(YamlNode *node);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(YamlNode, yaml_node_unref)

/* An empty file gives a null node. `path` is for messages. */
YamlNode *yaml_parse(const char *path, const char *bytes, size_t size, GError **error);

/* A missing file gives ERROR_NOT_FOUND. */
YamlNode *yaml_load(const char *path, GError **error);

/* The value of a key in a mapping, or NULL. `node` may be NULL, or of another kind. */
YamlNode *yaml_lookup(const YamlNode *node, const char *key);

/* For a reader of another syntax: the first `size` bytes of a regular file, or as many as it
 * has. */
bool yaml_read_bounded(const char *path, char *buffer, size_t *size, GError **error);

/* Strings, av and a{sv}; a null is an empty string. Floating. */
GVariant *yaml_to_variant(const YamlNode *node);

/* Replaces `list` with a sequence's words, or with a single one. */
bool yaml_read_list(const YamlNode *node, GStrv *list, GError **error);
