#include "client/devcontainer/reader.h"

#include <string.h>

#include "common/base/process.h"
#include "common/base/text.h"

enum { ENTRIES_MAX = 1024, NOTES_MAX = 256 };

void strings_add(GPtrArray *strings, const char *text) {
    if (!g_ptr_array_find_with_equal_func(strings, text, g_str_equal, NULL))
        g_ptr_array_add(strings, g_strdup(text));
}

static char *describe_place(const Reader *reader) {
    return reader->is_in_label
               ? g_strdup_printf("the image's own settings: %s", reader->key)
               : g_strdup_printf("%s:%u: %s", reader->file, reader->line, reader->key);
}

static void add_note(const Reader *reader, GPtrArray *notes, const char *text) {
    g_autofree char *place = describe_place(reader);
    g_autofree char *note = g_strdup_printf("%s: %.*s", place, (int)strcspn(text, "\n"), text);
    if (notes->len < NOTES_MAX)
        strings_add(notes, note);
}

void reader_warn(Reader *reader, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *escaped = text_escape(text);
    add_note(reader, reader->result->warnings, escaped);
}

/* The user cannot edit an image's label, so what is wrong there is only left out. */
bool reader_settle(Reader *reader, GError *failure, GError **error) {
    g_autoptr(GError) owned = failure;
    if (!failure)
        return true;
    if (reader->is_in_label && failure->code != ERROR_LIMIT_EXCEEDED) {
        reader_warn(reader, "left out: %.*s", (int)strcspn(failure->message, "\n"),
                    failure->message);
        return true;
    }
    if (failure->code == ERROR_NOT_SUPPORTED) {
        add_note(reader, reader->result->refusals, failure->message);
        return true;
    }
    g_propagate_error(error, g_steal_pointer(&owned));
    return false;
}

bool reader_call(Reader *reader, ReadFunc *read, const YamlNode *node, GError **error) {
    GError *failure = NULL;
    reader->line = node->line;
    read(reader, node, &failure);
    return reader_settle(reader, failure, error);
}

bool reader_each(Reader *reader, ReadFunc *read, const YamlNode *list, GError **error) {
    if (!reader_expect(reader, list, NODE_SEQUENCE, error))
        return false;
    FOR_EACH (YamlNode, entry, list->children)
        if (!reader_call(reader, read, entry, error))
            return false;
    return true;
}

bool reader_expect(Reader *reader, const YamlNode *node, YamlKind kind, GError **error) {
    static const char *const names[] = {"null", "a string", "an array", "an object"};
    reader->line = node->line;
    if (node->kind != kind)
        return fail(error, ERROR_INVALID_ARGUMENT, "expected %s, not %s", names[kind],
                    node->is_bare ? node->text : names[node->kind]);
    return node->children->len <= ENTRIES_MAX * (kind == NODE_MAPPING ? 2U : 1U) ||
           fail(error, ERROR_LIMIT_EXCEEDED, "more than %d entries", ENTRIES_MAX);
}

bool reader_switch(Reader *reader, const YamlNode *node, bool *value, GError **error) {
    if (node->kind != NODE_SCALAR || !g_strv_contains(ARGV("true", "false"), node->text))
        return fail(error, ERROR_INVALID_ARGUMENT, "expected true or false");
    *value = *node->text == 't';
    return true;
}

bool reader_local_variable(Reader *reader, const char *name, const char **value, GError **error) {
    /* A workspace knows the first three anyway. The last is Windows' HOME, written beside it. */
    if (g_strv_contains(ARGV("HOME", "USER", "LOGNAME"), name)) {
        *value = *name == 'H' ? reader->query->home : reader->query->user;
        return true;
    }
    if (g_str_equal(name, "USERPROFILE"))
        return true;
    if (reader->query->is_for_saving)
        return refuse(error, "a project file cannot refer to your variable $%s", name);
    if (!(*value = g_getenv(name)))
        return true;
    reader->has_read_variable = true;
    strings_add(reader->result->variables_read, name);
    return text_is_valid(*value) ||
           fail(error, ERROR_INVALID_ARGUMENT, "$%s is not UTF-8 text", name);
}

static bool container_variable(Reader *reader, const char *name, const char **value,
                               GError **error) {
    *value = g_environ_getenv(reader->environment, name);
    if (!*value && reader->query->is_for_saving)
        return refuse(error, "a project file cannot refer to the image's $%s", name);
    if (*value && g_str_equal(name, "PATH") && !reader->result->image_path)
        reader->result->image_path = g_strdup(*value);
    reader->has_read_variable |=
        g_ptr_array_find_with_equal_func(reader->result->variables_fed, name, g_str_equal, NULL);
    return true;
}

static const char *last_part(const char *path) {
    return path && strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static const char *plain_variable(const Reader *reader, const char *name) {
    const char *const values[][2] = {
        {"localWorkspaceFolder", reader->result->folder},
        {"localWorkspaceFolderBasename", last_part(reader->result->folder)},
        {"containerWorkspaceFolder", reader->start_in},
        {"containerWorkspaceFolderBasename", last_part(reader->start_in)},
        {"devcontainerId", reader->result->id},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        if (g_str_equal(values[i][0], name))
            return values[i][1];
    return NULL;
}

/* `written` is what stands between the braces. An unknown one stays, since it may be the
 * shell's. */
static bool append_variable(Reader *reader, GString *text, const char *written, GError **error) {
    g_auto(GStrv) parts = g_strsplit(written, ":", 3);
    const char *kind = parts[0] ? parts[0] : "";
    bool is_local = g_strv_contains(ARGV("localEnv", "env"), kind);
    const char *value = plain_variable(reader, kind);
    if (is_local || (reader->knows_environment && g_str_equal(kind, "containerEnv"))) {
        if (!parts[1])
            return fail(error, ERROR_INVALID_ARGUMENT, "${%s} names no variable", written) ||
                   hint(error, "Write ${%s:NAME}.", kind);
        if (reader->query->is_for_saving && parts[2] && is_local)
            reader_warn(reader, "'%s' is used, whatever your $%s is", parts[2], parts[1]);
        else if (!(is_local ? reader_local_variable : container_variable)(reader, parts[1], &value,
                                                                          error))
            return false;
        value = value ? value : parts[2] ? parts[2] : "";
    }
    if (value)
        g_string_append(text, value);
    else
        g_string_append_printf(text, "${%s}", written);
    return true;
}

char *reader_text(Reader *reader, const YamlNode *node, GError **error) {
    if (!reader_expect(reader, node, NODE_SCALAR, error))
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    const char *rest = node->text;
    for (const char *start = NULL; (start = strstr(rest, "${"));) {
        const char *end = start + strcspn(start, "}\r\n");
        g_autofree char *written = g_strndup(start + 2, end - start - 2);
        size_t before = text->len;
        g_string_append_len(text, rest, (*end == '}' ? start : end) - rest);
        if (*end == '}' && !append_variable(reader, text, written, error))
            return NULL;
        if ((reader->expanded += text->len - before) > YAML_EXPANDED_MAX) {
            error_set(error, ERROR_LIMIT_EXCEEDED,
                      "with its variables filled in, it is over 4 MiB");
            return NULL;
        }
        rest = end + (*end == '}');
    }
    return g_strconcat(text->str, rest, NULL);
}

GStrv reader_words(Reader *reader, const YamlNode *list, GError **error) {
    if (!reader_expect(reader, list, NODE_SEQUENCE, error))
        return NULL;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    FOR_EACH (YamlNode, entry, list->children) {
        g_autofree char *word = reader_text(reader, entry, error);
        if (!word)
            return NULL;
        g_strv_builder_add(words, word);
    }
    return g_strv_builder_end(words);
}
