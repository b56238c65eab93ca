/* image, build and features. A build runs outside the boundary, so it gets only the project. */
#include <string.h>

#include "client/devcontainer/parts.h"
#include "client/project/resolve.h"
#include "common/base/names.h"
#include "common/base/path.h"

bool read_image(Reader *reader, const YamlNode *node, GError **error) {
    enum { REFERENCE_MAX = 512 };
    const char *text = reader->result->recipe.reference = reader_text(reader, node, error);
    if (!text)
        return false;
    size_t length = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-/:@");
    return (g_ascii_isalnum(*text) && !text[length] && length <= REFERENCE_MAX &&
            !strstr(text, ":/")) ||
           fail(error, ERROR_INVALID_ARGUMENT, "'%s' is not the name of an image", text) ||
           hint(error, "Write one such as docker.io/library/debian:12.");
}

static char *resolve_in_project(const Reader *reader, const char *written, GError **error) {
    g_autofree char *base = g_path_get_dirname(reader->query->path);
    g_autofree char *path = source_resolve(written, reader->query->home, base);
    /* Programs differ on whether ".." or a link comes first, so both ways must lead to one
     * place. */
    g_autofree char *as_text = path_expand(written, reader->query->home, base);
    g_autofree char *other = path_resolve(as_text);
    if (path_is_within(path, reader->query->project) && g_str_equal(path, other))
        return g_steal_pointer(&path);
    if (g_str_equal(path, other))
        error_set(error, ERROR_REFUSED, "%s is outside the project", path);
    else
        error_set(error, ERROR_REFUSED, "with its links, '%s' could mean %s or %s", written, path,
                  other);
    error_add_hint(error, "Build the image yourself, import it, and name it as the file's image.");
    return NULL;
}

static bool read_path(Reader *reader, const YamlNode *node, char **path, GError **error) {
    g_autofree char *written = reader_text(reader, node, error);
    if (written && *path)
        return fail(error, ERROR_INVALID_ARGUMENT, "it is given both in build and outside it");
    return written && (*path = resolve_in_project(reader, written, error));
}

bool read_dockerfile(Reader *reader, const YamlNode *node, GError **error) {
    return read_path(reader, node, &reader->result->recipe.dockerfile, error);
}

bool read_context(Reader *reader, const YamlNode *node, GError **error) {
    return read_path(reader, node, &reader->result->recipe.context, error);
}

/* The devcontainer program fills these in by itself. Doing so here too shows which of the user's
 * variables it will read. A saved file leaves the whole build to that program. */
static bool note_inputs(Reader *reader, const YamlNode *node, GError **error) {
    if (reader->query->is_for_saving)
        return true;
    g_autofree char *text =
        node->kind == NODE_SCALAR ? reader_text(reader, node, error) : g_strdup("");
    if (!text)
        return false;
    jsonc_append_string(reader->result->recipe.inputs, text);
    FOR_EACH (YamlNode, child, node->children)
        if (!note_inputs(reader, child, error))
            return false;
    return true;
}

static bool read_arguments(Reader *reader, const YamlNode *node, GError **error) {
    if (!reader_expect(reader, node, NODE_MAPPING, error))
        return false;
    FOR_EACH_MEMBER(pair, node) {
        g_autofree char *value = reader_text(reader, pair[1], error);
        if (!value)
            return false;
        /* The engine would take a name with a star, or one with no value, from its own
         * variables. */
        if (!*pair[0]->text || strpbrk(pair[0]->text, "*="))
            return variable_name_check(pair[0]->text, error);
        g_ptr_array_add(reader->result->recipe.arguments,
                        g_strconcat(pair[0]->text, "=", value, NULL));
    }
    return true;
}

static bool read_build_member(Reader *reader, const char *name, const YamlNode *value,
                              GError **error) {
    if (g_str_equal(name, "dockerfile"))
        return read_dockerfile(reader, value, error);
    if (g_str_equal(name, "context"))
        return read_context(reader, value, error);
    if (g_str_equal(name, "target"))
        return (reader->result->recipe.target = reader_text(reader, value, error));
    if (g_str_equal(name, "args"))
        return reader->query->is_for_saving || read_arguments(reader, value, error);
    if (g_str_equal(name, "cacheFrom"))
        return note_inputs(reader, value, error);
    if (!g_str_equal(name, "options"))
        return fail(error, ERROR_INVALID_ARGUMENT, "unknown key") ||
               hint(error, "The keys are dockerfile, context, args, target and cacheFrom.");
    return reader_expect(reader, value, NODE_SEQUENCE, error) &&
           (value->children->len == 0 ||
            refuse(error, "they could open the host to the build; build the image yourself, import "
                          "it, and name it as the file's image"));
}

bool read_build(Reader *reader, const YamlNode *node, GError **error) {
    if (!reader_expect(reader, node, NODE_MAPPING, error))
        return false;
    FOR_EACH_MEMBER(pair, node) {
        GError *failure = NULL;
        reader->line = pair[0]->line;
        if (pair[1]->kind != NODE_NULL &&
            !read_build_member(reader, pair[0]->text, pair[1], &failure))
            error_add_context(&failure, "%s", pair[0]->text);
        if (!reader_settle(reader, failure, error))
            return false;
    }
    return true;
}

bool read_features(Reader *reader, const YamlNode *node, GError **error) {
    if (!reader_expect(reader, node, NODE_MAPPING, error))
        return false;
    FOR_EACH_MEMBER(pair, node) {
        const char *id = pair[0]->text;
        bool is_local = *id == '.' || *id == '/';
        reader->line = pair[0]->line;
        char *feature = is_local ? resolve_in_project(reader, id, error) : g_strdup(id);
        if (!feature)
            return false;
        g_ptr_array_add(reader->result->recipe.features, feature);
    }
    return note_inputs(reader, node, error);
}

bool read_feature_order(Reader *reader, const YamlNode *node, GError **error) {
    return note_inputs(reader, node, error);
}

/* Without it there is nothing left to use, so this ends the reading. */
bool read_compose(Reader *reader, const YamlNode *node, GError **error) {
    return fail(error, ERROR_REFUSED, "Cordon does not run Docker Compose") ||
           hint(error,
                "The nearest thing is a stack: list the services under sandboxes in .cordon.yaml.");
}
