#include "common/base/toml.h"
#include "common/base/text-file.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/text.h"

#define WORD G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"

typedef struct {
    const char *at;
    unsigned line;
    GHashTable *children; /* by "PARENT KEY", so that a large table stays quick */
    GHashTable *headed;   /* the tables that a [header] has opened */
} Parser;

static bool refuse(GError **error, const char *problem) {
    return fail(error, ERROR_INVALID_ARGUMENT, "not valid TOML: %s", problem);
}

static bool take(Parser *parser, const char *text) {
    if (strncmp(parser->at, text, strlen(text)) != 0)
        return false;
    parser->at += strlen(text);
    return true;
}

static bool take_newline(Parser *parser) {
    bool found = take(parser, "\n") || take(parser, "\r\n");
    parser->line += found;
    return found;
}

static void skip_spaces(Parser *parser) {
    parser->at += strspn(parser->at, " \t");
}

/* Spaces and a comment, on this line or on all that follow. */
static void skip_blank(Parser *parser, bool across_lines) {
    do {
        skip_spaces(parser);
        if (*parser->at == '#')
            parser->at += strcspn(parser->at, "\r\n");
    } while (across_lines && take_newline(parser));
}

static bool read_escape(Parser *parser, GString *text, GError **error) {
    static const char letters[] = "btnfre\"\\";
    static const char meanings[] = "\b\t\n\f\r\033\"\\";
    const char *letter = *parser->at ? strchr(letters, *parser->at) : NULL;
    if (letter) {
        parser->at++;
        g_string_append_c(text, meanings[letter - letters]);
        return true;
    }
    int digits = take(parser, "u") ? 4 : take(parser, "U") ? 8 : take(parser, "x") ? 2 : 0;
    gunichar character = 0;
    for (; digits > 0 && g_ascii_isxdigit(*parser->at); digits--)
        character = character * 16 + (gunichar)g_ascii_xdigit_value(*parser->at++);
    if (digits > 0 || character == 0 || !g_unichar_validate(character))
        return refuse(error, "a string has an unknown escape") ||
               hint(error, "Write a backslash twice, or use single quotes.");
    g_string_append_unichar(text, character);
    return true;
}

/* In a long string, a backslash at a line's end joins the next word to it. */
static bool skip_line_break(Parser *parser) {
    const char *end = parser->at + strspn(parser->at, " \t");
    if (*end != '\n' && *end != '\r')
        return false;
    do
        skip_spaces(parser);
    while (take_newline(parser));
    return true;
}

static char *read_string(Parser *parser, GError **error) {
    char quote = *parser->at;
    const char triple[] = {quote, quote, quote, '\0'};
    bool is_long = take(parser, triple);
    if (is_long)
        take_newline(parser);
    else
        parser->at++;
    g_autoptr(GString) text = g_string_new(NULL);
    /* The last three of a run of quotes end a long one. */
    while (is_long ? strncmp(parser->at, triple, 3) != 0 || parser->at[3] == quote
                   : *parser->at != quote) {
        if (is_long && take_newline(parser)) {
            g_string_append_c(text, '\n');
        } else if (strchr("\r\n", *parser->at)) {
            refuse(error, "a string does not end");
            return NULL;
        } else if (quote != '"' || !take(parser, "\\")) {
            g_string_append_c(text, *parser->at++);
        } else if (!(is_long && skip_line_break(parser)) && !read_escape(parser, text, error)) {
            return NULL;
        }
    }
    parser->at += is_long ? strlen(triple) : 1;
    return text_is_valid(text->str) || refuse(error, "a string holds a Unicode noncharacter")
               ? g_strdup(text->str)
               : NULL;
}

static bool is_at_string(const Parser *parser) {
    return *parser->at == '"' || *parser->at == '\'';
}

static char *read_name(Parser *parser, GError **error) {
    skip_spaces(parser);
    size_t length = strspn(parser->at, WORD);
    char *name = is_at_string(parser)                              ? read_string(parser, error)
                 : length > 0 || refuse(error, "a key is missing") ? g_strndup(parser->at, length)
                                                                   : NULL;
    parser->at += length;
    skip_spaces(parser);
    return name;
}

static YamlNode *append(const Parser *parser, YamlNode *parent, YamlKind kind, GError **error) {
    /* Here `height` counts from the root. */
    if (parent->height >= YAML_DEPTH_MAX) {
        error_set(error, ERROR_LIMIT_EXCEEDED, "nested too deep: over %d levels", YAML_DEPTH_MAX);
        return NULL;
    }
    YamlNode *node = yaml_node_new(kind, parser->line);
    node->height = parent->height + 1;
    g_ptr_array_add(parent->children, node);
    return node;
}

/* One that is new is a null. */
static YamlNode *find_or_add(Parser *parser, YamlNode *table, const char *name, GError **error) {
    g_autofree char *id = g_strdup_printf("%p %s", (void *)table, name);
    YamlNode *node = g_hash_table_lookup(parser->children, id);
    if (node)
        return node;
    g_ptr_array_add(table->children, yaml_scalar_new(g_strdup(name), parser->line));
    if ((node = append(parser, table, NODE_NULL, error)))
        g_hash_table_insert(parser->children, g_steal_pointer(&id), node);
    return node;
}

static YamlNode *refuse_repeat(GError **error, const char *name) {
    error_set(error, ERROR_INVALID_ARGUMENT, "'%s' is given twice", name);
    error_add_hint(error, "Keep one, or join the two.");
    return NULL;
}

/* Follows a dotted key from `table`, and gives its node and its last part. */
static YamlNode *read_key(Parser *parser, YamlNode *table, char **name, GError **error) {
    for (;;) {
        g_free(*name);
        YamlNode *node =
            (*name = read_name(parser, error)) ? find_or_add(parser, table, *name, error) : NULL;
        if (!node || !take(parser, "."))
            return node;
        if (node->kind == NODE_NULL)
            node->kind = NODE_MAPPING;
        bool has_last = node->kind == NODE_SEQUENCE && node->children->len > 0;
        table = has_last ? node->children->pdata[node->children->len - 1] : node;
        if (table->kind != NODE_MAPPING)
            return refuse_repeat(error, *name);
    }
}

static bool read_value(Parser *parser, YamlNode *node, GError **error);

static bool read_pair(Parser *parser, YamlNode *table, GError **error) {
    g_autofree char *name = NULL;
    YamlNode *node = read_key(parser, table, &name, error);
    if (!node || (node->kind != NODE_NULL && !refuse_repeat(error, name)))
        return false;
    if (!take(parser, "="))
        return refuse(error, "an '=' is missing") || context(error, "%s", name);
    skip_spaces(parser);
    return read_value(parser, node, error) || context(error, "%s", name);
}

static bool read_items(Parser *parser, YamlNode *node, const char *end, GError **error) {
    for (skip_blank(parser, true); !take(parser, end); skip_blank(parser, true)) {
        YamlNode *item = NULL;
        if (node->kind == NODE_MAPPING ? !read_pair(parser, node, error)
                                       : !(item = append(parser, node, NODE_NULL, error)) ||
                                             !read_value(parser, item, error))
            return false;
        skip_blank(parser, true);
        if (!take(parser, ",") && *parser->at != *end)
            return refuse(error, "a comma or a closing bracket is missing");
    }
    return true;
}

static bool read_bare_value(Parser *parser, YamlNode *node, GError **error) {
    static const char *const words[] = {"true", "false", "inf", "nan", NULL};
    const char *start = parser->at;
    parser->at += strspn(start, WORD "+.:");
    /* A date and its time may have a space between them. */
    if (parser->at - start == sizeof "2000-01-01" - 1 && parser->at[0] == ' ' &&
        g_ascii_isdigit(parser->at[1]))
        parser->at += 1 + strspn(parser->at + 1, WORD "+.:");
    node->text = g_strndup(start, parser->at - start);
    const char *unsigned_text = node->text + strspn(node->text, "+-");
    return g_ascii_isdigit(*unsigned_text) || g_strv_contains(words, unsigned_text) ||
           refuse(error, "a value is missing, or is text without quotes");
}

static bool read_value(Parser *parser, YamlNode *node, GError **error) {
    node->kind = take(parser, "[") ? NODE_SEQUENCE : take(parser, "{") ? NODE_MAPPING : NODE_SCALAR;
    if (node->kind != NODE_SCALAR)
        return read_items(parser, node, node->kind == NODE_SEQUENCE ? "]" : "}", error);
    node->is_quoted = is_at_string(parser);
    node->is_bare = !node->is_quoted;
    return node->is_quoted ? (node->text = read_string(parser, error)) != NULL
                           : read_bare_value(parser, node, error);
}

/* After its first bracket. Gives the table that the next lines fill. */
static YamlNode *read_header(Parser *parser, YamlNode *root, GError **error) {
    YamlKind kind = take(parser, "[") ? NODE_SEQUENCE : NODE_MAPPING;
    g_autofree char *name = NULL;
    YamlNode *node = read_key(parser, root, &name, error);
    if (!node || !(take(parser, kind == NODE_SEQUENCE ? "]]" : "]") ||
                   refuse(error, "a header does not end")))
        return NULL;
    if (node->kind == NODE_NULL)
        node->kind = kind;
    if (node->kind != kind || (kind == NODE_MAPPING && !g_hash_table_add(parser->headed, node)))
        return refuse_repeat(error, name);
    return kind == NODE_SEQUENCE ? append(parser, node, NODE_MAPPING, error) : node;
}

static bool read_lines(Parser *parser, YamlNode *root, GError **error) {
    YamlNode *table = root;
    for (skip_blank(parser, true); *parser->at; skip_blank(parser, true)) {
        if (take(parser, "[") ? !(table = read_header(parser, root, error))
                              : !read_pair(parser, table, error))
            return false;
        skip_blank(parser, false);
        if (*parser->at && !take_newline(parser))
            return refuse(error, "the line goes on after its end");
    }
    return true;
}

YamlNode *toml_parse(const char *path, const char *bytes, size_t size, GError **error) {
    if (size > YAML_FILE_MAX) {
        error_set(error, ERROR_LIMIT_EXCEEDED, "%s: the file is larger than 1 MiB", path);
        return NULL;
    }
    g_autofree char *text = g_strndup(size ? bytes : "", size);
    if (strlen(text) != size || !text_is_valid(text)) {
        error_set(error, ERROR_INVALID_ARGUMENT, "%s: not text", path);
        error_add_hint(error, "Save the file as UTF-8.");
        return NULL;
    }
    g_autoptr(GHashTable) children = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) headed = g_hash_table_new(NULL, NULL);
    g_autoptr(YamlNode) root = yaml_node_new(NODE_MAPPING, 1);
    Parser parser = {text_skip_mark(text), 1, children, headed};
    if (read_lines(&parser, root, error))
        return g_steal_pointer(&root);
    if (parser.at[0] == '\r' && parser.at[1] != '\n')
        error_add_hint(error, "A line ends with CR alone. Save the file with LF or CRLF.");
    else if (g_str_has_prefix(parser.at, "\u00a0"))
        error_add_hint(error, "There is a no-break space. Type a plain one.");
    error_add_context(error, "%s:%u", path, parser.line);
    return NULL;
}
