#include "common/base/jsonc.h"
#include "common/base/text-file.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/text.h"

enum { QUOTED_CHARACTERS = 20, REPEATS_NAMED_MAX = 16 };

typedef struct {
    const char *path;
    const char *at; /* in valid UTF-8 that ends with a NUL */
    unsigned line;
    const char *member; /* the name that was read last, or NULL */
    GPtrArray *warnings;
    bool takes_any_escape;
} Parser;

static void advance(Parser *parser, const char *to) {
    for (; parser->at < to; parser->at++)
        parser->line += *parser->at == '\n' || (*parser->at == '\r' && parser->at[1] != '\n');
}

static bool take(Parser *parser, const char *sign) {
    bool is_there = strncmp(parser->at, sign, strlen(sign)) == 0;
    parser->at += is_there ? strlen(sign) : 0;
    return is_there;
}

static bool fail_at(const Parser *parser, const char *problem, GError **error) {
    g_autofree char *rest = g_strndup(parser->at, strcspn(parser->at, "\r\n"));
    g_autofree char *start =
        g_utf8_substring(rest, 0, MIN(g_utf8_strlen(rest, -1), QUOTED_CHARACTERS));
    error_set(error, ERROR_INVALID_ARGUMENT, "not valid JSON: %s, at %s", problem,
              *start        ? start
              : *parser->at ? "the line's end"
                            : "the file's end");
    if (parser->member)
        error_add_context(error, "near \"%s\"", parser->member);
    return (guchar)*parser->at > 0x7f &&
           hint(error, "Look for a curly quote or a no-break space from pasting.");
}

static bool skip_blanks(Parser *parser, GError **error) {
    while (true) {
        advance(parser, parser->at + strspn(parser->at, " \t\r\n"));
        if (take(parser, "//")) {
            parser->at += strcspn(parser->at, "\r\n");
        } else if (take(parser, "/*")) {
            const char *end = strstr(parser->at, "*/");
            if (!end)
                return fail_at(parser, "a comment has no end", error);
            advance(parser, end + strlen("*/"));
        } else {
            return true;
        }
    }
}

/* 0 if there is none. */
static gunichar2 take_code_unit(Parser *parser) {
    enum { DIGITS = 4 };
    char digits[DIGITS + 1] = "";
    if (take(parser, "\\u"))
        memcpy(digits, parser->at, strnlen(parser->at, DIGITS));
    if (strspn(digits, G_CSET_DIGITS "abcdefABCDEF") != DIGITS)
        return 0;
    parser->at += DIGITS;
    return (gunichar2)g_ascii_strtoull(digits, NULL, 16);
}

static bool parse_escape(Parser *parser, GString *text, GError **error) {
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *start = parser->at;
    const char *letter = start[1] ? strchr(letters, start[1]) : NULL;
    if (letter) {
        g_string_append_c(text, meanings[letter - letters]);
        parser->at += 2;
        return true;
    }
    gunichar2 units[3] = {take_code_unit(parser)};
    const char *after_first = parser->at;
    if (g_unichar_type(units[0]) == G_UNICODE_SURROGATE)
        units[1] = take_code_unit(parser);
    g_autofree char *character = units[0] ? g_utf16_to_utf8(units, -1, NULL, NULL, NULL) : NULL;
    if (character)
        return g_string_append(text, character);
    if (parser->takes_any_escape && after_first == start + strlen("\\u0000")) {
        parser->at = after_first;
        return g_string_append(text, "\xef\xbf\xbd");
    }
    parser->at = start;
    return fail_at(parser, "this escape is no character", error) ||
           hint(error, "Write \\\\ for a backslash.");
}

static bool parse_string(Parser *parser, YamlNode *node, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    while (!take(parser, "\"")) {
        if (strchr("\r\n", *parser->at))
            return fail_at(parser, "a string has no closing quote", error);
        if (*parser->at != '\\')
            g_string_append_c(text, *parser->at++);
        else if (!parse_escape(parser, text, error))
            return false;
    }
    node->text = g_strdup(text->str);
    return parser->takes_any_escape || text_is_valid(node->text) ||
           fail_at(parser, "a string holds a Unicode noncharacter", error);
}

static bool parse_word(Parser *parser, YamlNode *node, GError **error) {
    size_t length = strspn(parser->at, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+-.");
    const char *word = node->text = g_strndup(parser->at, length);
    char *end = NULL;
    g_ascii_strtod(word, &end);
    bool is_number = length > 0 && !*end && !word[strspn(word, G_CSET_DIGITS "+-.eE")];
    node->kind = g_str_equal(word, "null") ? NODE_NULL : NODE_SCALAR;
    node->is_bare = true;
    if (!is_number && node->kind != NODE_NULL && !g_str_equal(word, "true") &&
        !g_str_equal(word, "false"))
        return fail_at(parser, "expected a value", error);
    parser->at += length;
    return true;
}

static bool parse_value(Parser *parser, unsigned depth, GPtrArray *siblings, GError **error);

static bool parse_name(Parser *parser, unsigned depth, YamlNode *object, GError **error) {
    if (*parser->at != '"')
        return fail_at(parser, "expected a name in double quotes", error);
    if (!parse_value(parser, depth, object->children, error))
        return false;
    parser->member = ((YamlNode *)object->children->pdata[object->children->len - 1])->text;
    return take(parser, ":") || fail_at(parser, "expected ':'", error);
}

static bool parse_children(Parser *parser, unsigned depth, YamlNode *node, GError **error) {
    bool is_object = node->kind == NODE_MAPPING;
    const char *end = is_object ? "}" : "]";
    while (skip_blanks(parser, error)) {
        if (take(parser, end))
            return true;
        if ((is_object && !parse_name(parser, depth, node, error)) ||
            !parse_value(parser, depth, node->children, error))
            return false;
        if (!take(parser, ",") && *parser->at != *end)
            return fail_at(parser, is_object ? "expected ',' or '}'" : "expected ',' or ']'",
                           error);
    }
    return false;
}

/* With the blanks around it. */
static bool parse_value(Parser *parser, unsigned depth, GPtrArray *siblings, GError **error) {
    if (!skip_blanks(parser, error))
        return false;
    if (depth > YAML_DEPTH_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED, "nested too deep: over %d levels", YAML_DEPTH_MAX);
    YamlKind kind = take(parser, "{")   ? NODE_MAPPING
                    : take(parser, "[") ? NODE_SEQUENCE
                                        : NODE_SCALAR;
    YamlNode *node = yaml_node_new(kind, parser->line);
    g_ptr_array_add(siblings, node);
    return (kind != NODE_SCALAR  ? parse_children(parser, depth + 1, node, error)
            : take(parser, "\"") ? parse_string(parser, node, error)
                                 : parse_word(parser, node, error)) &&
           skip_blanks(parser, error);
}

static void drop_repeated_members(const Parser *parser, YamlNode *node) {
    FOR_EACH (YamlNode, child, node->children)
        drop_repeated_members(parser, child);
    if (node->kind != NODE_MAPPING)
        return;
    g_autoptr(GPtrArray) written = node->children;
    YamlNode **pairs = (YamlNode **)written->pdata;
    g_autoptr(GHashTable) last = g_hash_table_new(g_str_hash, g_str_equal);
    node->children = g_ptr_array_new_with_free_func((GDestroyNotify)yaml_node_unref);
    for (guint i = 0; i < written->len; i += 2)
        g_hash_table_insert(last, pairs[i]->text, pairs[i]);
    for (guint i = 0; i < written->len; i += 2) {
        const YamlNode *kept = g_hash_table_lookup(last, pairs[i]->text);
        if (kept == pairs[i]) {
            g_ptr_array_add(node->children, g_rc_box_acquire(pairs[i]));
            g_ptr_array_add(node->children, g_rc_box_acquire(pairs[i + 1]));
        } else if (parser->warnings->len < REPEATS_NAMED_MAX) {
            g_ptr_array_add(parser->warnings,
                            g_strdup_printf("%s:%u: '%s' is given twice; the one on line %u counts",
                                            parser->path, pairs[i]->line, kept->text, kept->line));
        }
    }
}

static bool parse_file(Parser *parser, size_t size, GPtrArray *roots, GError **error) {
    const char *end = NULL;
    if (!g_utf8_validate_len(parser->at, size, &end)) {
        advance(parser, end);
        return fail(error, ERROR_INVALID_ARGUMENT, "not UTF-8 text") ||
               hint(error, "Save the file as UTF-8.");
    }
    parser->at = text_skip_mark(parser->at);
    return skip_blanks(parser, error) && (!*parser->at || parse_value(parser, 0, roots, error)) &&
           (!*parser->at || fail_at(parser, "expected the file's end", error));
}

static YamlNode *parse(Parser *parser, size_t size, GError **error) {
    g_autoptr(GPtrArray) roots = g_ptr_array_new_with_free_func((GDestroyNotify)yaml_node_unref);
    if (!parse_file(parser, size, roots, error)) {
        error_add_context(error, "%s:%u", parser->path, parser->line);
        return NULL;
    }
    YamlNode *root = roots->len ? g_rc_box_acquire(roots->pdata[0]) : yaml_node_new(NODE_NULL, 1);
    drop_repeated_members(parser, root);
    return root;
}

YamlNode *jsonc_parse(const char *path, const char *bytes, size_t size, GPtrArray *warnings,
                      GError **error) {
    if (size > YAML_FILE_MAX) {
        error_set(error, ERROR_LIMIT_EXCEEDED, "%s: the file is larger than 1 MiB", path);
        return NULL;
    }
    g_autoptr(GString) text = g_string_new_len(bytes, (gssize)size);
    return parse(&(Parser){path, text->str, .line = 1, .warnings = warnings}, size, error);
}

YamlNode *jsonc_parse_state(const char *path, const char *text, GError **error) {
    g_autoptr(GPtrArray) repeats = g_ptr_array_new_with_free_func(g_free);
    return parse(&(Parser){path, text, .line = 1, .warnings = repeats, .takes_any_escape = true},
                 strlen(text), error);
}

YamlNode *jsonc_load(const char *path, GError **error) {
    size_t size = YAML_FILE_MAX + 1;
    g_autofree char *bytes = g_malloc(size);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    YamlNode *root = yaml_read_bounded(path, bytes, &size, error)
                         ? jsonc_parse(path, bytes, size, warnings, error)
                         : NULL;
    FOR_EACH (char, warning, warnings)
        warning_print("%s", warning);
    return root;
}

const YamlNode *jsonc_member(const YamlNode *object, const char *name) {
    for (guint i = 0; object && object->kind == NODE_MAPPING && i < object->children->len; i += 2) {
        YamlNode **pair = (YamlNode **)object->children->pdata + i;
        if (g_str_equal(pair[0]->text, name) && pair[1]->kind != NODE_NULL)
            return pair[1];
    }
    return NULL;
}

void jsonc_append_string(GString *json, const char *text) {
    g_string_append_c(json, '"');
    for (; *text; text++)
        if (g_ascii_iscntrl(*text) || strchr("\"\\", *text))
            g_string_append_printf(json, "\\u%04x", (unsigned)*text);
        else
            g_string_append_c(json, *text);
    g_string_append_c(json, '"');
}
