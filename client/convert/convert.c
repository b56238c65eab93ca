#include "client/convert/convert.h"

#include "client/convert/devcontainer.h"
#include "client/convert/formats.h"
#include "client/convert/project-text.h"
#include "client/project/project-file.h"
#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/jsonc.h"
#include "common/base/text-file.h"
#include "common/base/toml.h"
#include "common/carry/table.h"
#include "common/plan/policy.h"

#define KNOWN_FORMATS                                                                              \
    "It converts the settings of Claude Code, sandbox-runtime, Codex and Clarvis, and a "          \
    "devcontainer.json."

typedef struct {
    const char *tool;
    bool is_toml; /* or else JSON */
    bool (*recognise)(const YamlNode *root);
    void (*convert)(Conversion *conversion, Setting root);
} Format;

/* The first that recognises a file takes it. */
static const Format formats[] = {
    {"Clarvis", false, clarvis_recognise, clarvis_convert},
    {"Claude Code", false, claude_code_recognise, claude_code_convert},
    {"sandbox-runtime", false, sandbox_runtime_recognise, sandbox_runtime_convert},
    {"Codex", true, codex_recognise, codex_convert},
};

static const char *const note_labels[NOTE_KIND_COUNT] = {
    [NOTE_WIDER] = "wider than the original",
    [NOTE_LEFT_OUT] = "not carried over",
};

/* A name that says neither, such as that of a backup, leaves it to the first character. */
static bool is_toml(const char *path, const char *bytes, size_t size) {
    g_autofree char *name = g_ascii_strdown(path, -1);
    if (g_str_has_suffix(name, ".toml") || g_str_has_suffix(name, ".json"))
        return g_str_has_suffix(name, ".toml");
    g_autofree char *text = g_strndup(bytes, size);
    const char *start = text ? text_skip_mark(text) : NULL;
    return !start || !strchr("{/", start[strspn(start, " \t\r\n")]);
}

static const Format *recognise(const YamlNode *root, bool toml) {
    for (const Format *format = formats; format < formats + G_N_ELEMENTS(formats); format++)
        if (format->is_toml == toml && root->kind == NODE_MAPPING && format->recognise(root))
            return format;
    return NULL;
}

static int by_line(const void *a, const void *b) {
    return (int)(*(const Note *const *)a)->line - (int)(*(const Note *const *)b)->line;
}

static char *compose(const Conversion *conversion, const Format *format) {
    GString *text = g_string_new(NULL);
    g_string_append_printf(text, "# From %s's settings. cordon explain shows the result.\n",
                           format->tool);
    project_text_append(text, conversion->spec);
    for (NoteKind kind = 0; kind < NOTE_KIND_COUNT; kind++) {
        unsigned count = 0;
        FOR_EACH (Note, note, conversion->notes) {
            if (note->kind != kind)
                continue;
            if (count++ == 0)
                g_string_append_printf(text, "\n# What is %s:\n", note_labels[kind]);
            project_text_append_comment(text, note->text);
        }
    }
    return g_string_free(text, false);
}

/* Nothing is written that the next command would refuse. */
static bool check_result(const ConvertRequest *request, const char *text, GError **error) {
    g_autofree char *path = g_build_filename(request->folder, PROJECT_FILE, NULL);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(YamlNode) root = yaml_parse(path, text, strlen(text), error);
    g_autoptr(Spec) spec = root ? project_file_parse(path, root, warnings, NULL, error) : NULL;
    return spec || context(error, "%s would give a faulty project file", request->path);
}

static bool is_empty(const Spec *spec) {
    for (KeyId id = 0; id < KEY_COUNT; id++)
        if (spec_has(spec, id))
            return false;
    return true;
}

static char *convert(const ConvertRequest *request, const Format *format, const YamlNode *root,
                     GError **error) {
    g_autoptr(Conversion) conversion =
        conversion_new(request->path, request->folder, request->owner, request->tools);
    format->convert(conversion, (Setting){root, "", ""});
    if (conversion->error) {
        g_propagate_error(error, g_steal_pointer(&conversion->error));
        return NULL;
    }
    g_ptr_array_sort(conversion->notes, by_line);
    FOR_EACH (Note, note, conversion->notes)
        g_ptr_array_add(request->warnings, g_strdup_printf("%s: %s:%u: %s", note_labels[note->kind],
                                                           request->path, note->line, note->text));
    if (is_empty(conversion->spec)) {
        error_set(error, ERROR_NOT_SUPPORTED, "%s: nothing in these settings of %s carries over",
                  request->path, format->tool);
        error_add_hint(error, "Name the file that describes the sandbox, or leave out --from.");
        return NULL;
    }
    g_autofree char *text = compose(conversion, format);
    return check_result(request, text, error) ? g_steal_pointer(&text) : NULL;
}

char *convert_bytes(const ConvertRequest *request, const char *bytes, size_t size, GError **error) {
    bool toml = is_toml(request->path, bytes, size);
    g_autoptr(YamlNode) root =
        toml ? toml_parse(request->path, bytes, size, error)
             : jsonc_parse(request->path, bytes, size, request->warnings, error);
    const Format *format = root ? recognise(root, toml) : NULL;
    if (format)
        return convert(request, format, root, error);
    if (root && !toml && devcontainer_recognise(request->path, root)) {
        g_autofree char *text = devcontainer_convert(request, root, error);
        return text && check_result(request, text, error) ? g_steal_pointer(&text) : NULL;
    }
    if (root)
        error_set(error, ERROR_NOT_SUPPORTED, "%s holds no sandbox's settings that Cordon knows",
                  request->path);
    if (root || (toml && !g_str_has_suffix(request->path, ".toml")))
        error_add_hint(error, KNOWN_FORMATS);
    return NULL;
}

/* The administrator's file may name files that only root can read; its defaults then do. */
static Account *find_owner(GError **error) {
    Account *owner = account_of(geteuid(), error);
    g_autoptr(Policy) policy = policy_load(POLICY_FILE, NULL);
    if (!policy)
        policy = policy_new_default();
    if (owner) {
        g_free(owner->home);
        owner->home = g_strdup(g_get_home_dir());
        account_resolve_paths(owner, (const char *const *)policy->mount_roots);
    }
    return owner;
}

char *convert_file(const char *path, const char *folder, GError **error) {
    size_t size = YAML_FILE_MAX + 1;
    g_autofree char *bytes = g_malloc(size);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Account) owner =
        yaml_read_bounded(path, bytes, &size, error) ? find_owner(error) : NULL;
    g_autoptr(GPtrArray) tools = owner ? carry_table_load(owner->home, error) : NULL;
    ConvertRequest request = {path, folder, owner, tools, warnings};
    char *text = tools ? convert_bytes(&request, bytes, size, error) : NULL;
    FOR_EACH (char, warning, warnings)
        warning_print("%s", warning);
    return text;
}
