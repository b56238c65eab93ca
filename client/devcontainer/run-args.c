/* What the file asks of Docker itself: runArgs, privileges and the container's own command. */
#include <string.h>

#include "client/devcontainer/parts.h"
#include "common/base/process.h"

#define FOR_PRIVILEGES                                                                             \
    "a workspace gets no privileges; the nearest things are --sudo, for root in the image, and "   \
    "--nesting"
#define FOR_DEVICES "the file cannot pass the host's devices; Cordon's own --device can"

typedef bool TakeFunc(Reader *reader, const char *value, GError **error);

static bool take_capability(Reader *reader, const char *name, GError **error) {
    g_autofree char *upper = g_ascii_strup(name, -1);
    /* Debuggers need none for the programs that they start. */
    if (g_str_has_suffix(upper, "SYS_PTRACE")) {
        if (!reader->is_in_label)
            reader_warn(reader, "%s is not given; a debugger can trace what it starts without it",
                        name);
        return true;
    }
    return refuse(error, "%s: %s", name,
                  strstr(upper, "NET_")
                      ? "a workspace cannot change its network; --allow and --deny "
                        "are its firewall"
                      : FOR_PRIVILEGES);
}

static bool take_security_option(Reader *reader, const char *option, GError **error) {
    return g_str_has_prefix(option, "no-new-privileges") ||
           g_strv_contains(ARGV("label=disable", "label:disable"), option) ||
           refuse(error,
                  "%s: a workspace keeps its system call filter; the nearest thing is --nesting",
                  option);
}

static bool take_network(Reader *reader, const char *name, GError **error) {
    if (g_strv_contains(ARGV("host", "none"), name))
        return spec_set_text(reader->result->spec, KEY_NETWORK_MODE, name, error);
    return g_strv_contains(ARGV("bridge", "default"), name) ||
           refuse(error, "%s: there are no named networks; the members of a stack share one", name);
}

static bool take_user_namespace(Reader *reader, const char *mode, GError **error) {
    return g_str_has_prefix(mode, "keep-id") || refuse(error, "%s: commands run as you", mode);
}

/* A flag with nothing but its names asks for what Cordon does anyway, or for what has no effect. */
typedef struct {
    const char *names[3];
    TakeFunc *take;
    KeyId key; /* or 0 */
    const char *refusal;
    bool has_no_value;
} Flag;

static const Flag flags[] = {
    {{"--env", "-e"}, environment_add},
    {{"--mount"}, mounts_add},
    {{"--volume", "-v"}, mounts_add_short},
    {{"--publish", "-p"}, ports_publish},
    {{"--network", "--net"}, take_network},
    {{"--cap-add"}, take_capability},
    {{"--security-opt"}, take_security_option},
    {{"--userns"}, take_user_namespace},
    {{"--memory", "-m"}, .key = KEY_MEMORY},
    {{"--cpus"}, .key = KEY_CPUS},
    {{"--pids-limit"}, .key = KEY_TASKS},
    {{"--init", "--rm"}, .has_no_value = true},
    {{"--name", "--label"}},
    {{"--cap-drop", "--shm-size"}},
    {{"--privileged"}, .refusal = FOR_PRIVILEGES, .has_no_value = true},
    {{"--device", "--gpus"}, .refusal = FOR_DEVICES},
    {{"--env-file"}, .refusal = "name each variable in containerEnv, or give --pass-env"},
    {{"--add-host"}, .refusal = "the nearest thing is --host-port, for a port of the host"},
    {{"--user", "-u"}, .refusal = "commands run as you; --sudo gives root in the image"},
    {{"--hostname", "-h"}, .refusal = "the workspace's name is its host name"},
    {{"--pid", "--ipc"}, .refusal = "a workspace shares no namespace with the host"},
};

static const Flag *find_flag(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (g_strv_contains(flags[i].names, name))
            return &flags[i];
    return NULL;
}

static bool take_flag(Reader *reader, const Flag *flag, const char *value, GError **error) {
    if (!flag || flag->refusal)
        return refuse(error, "%s",
                      flag ? flag->refusal
                           : "Cordon has nothing like it; cordon run --help lists what it has");
    if (flag->has_no_value)
        return true;
    if (!value || !*value)
        return fail(error, ERROR_INVALID_ARGUMENT, "it needs a value");
    return flag->take ? flag->take(reader, value, error)
                      : !flag->key || spec_set_text(reader->result->spec, flag->key, value, error);
}

/* Reads the flag at `*index`, and moves that to its last word. */
static bool read_flag(Reader *reader, const GPtrArray *words, guint *index, GError **error) {
    reader->has_read_variable = false;
    g_autofree char *word = reader_text(reader, words->pdata[*index], error);
    if (!word)
        return false;
    bool is_short = word[0] == '-' && g_ascii_isalpha(word[1]);
    size_t length = is_short ? 2 : strcspn(word, "=");
    g_autofree char *name = g_strndup(word, length);
    const Flag *flag = find_flag(name);
    const YamlNode *next = *index + 1 < words->len ? words->pdata[*index + 1] : NULL;
    bool takes_next =
        !word[length] && next && (flag ? !flag->has_no_value : next->text && *next->text != '-');
    *index += takes_next;
    g_autofree char *value = takes_next ? reader_text(reader, next, error)
                                        : g_strdup(word + length + (word[length] == '='));
    return (value && take_flag(reader, flag, value, error)) || context(error, "%s", name);
}

bool read_run_args(Reader *reader, const YamlNode *node, GError **error) {
    if (!reader_expect(reader, node, NODE_SEQUENCE, error))
        return false;
    for (guint i = 0; i < node->children->len; i++) {
        GError *failure = NULL;
        read_flag(reader, node->children, &i, &failure);
        if (!reader_settle(reader, failure, error))
            return false;
    }
    return true;
}

bool read_privileged(Reader *reader, const YamlNode *node, GError **error) {
    bool is_wanted = false;
    return reader_switch(reader, node, &is_wanted, error) &&
           (!is_wanted || refuse(error, FOR_PRIVILEGES));
}

static bool read_capability(Reader *reader, const YamlNode *node, GError **error) {
    g_autofree char *name = reader_text(reader, node, error);
    return name && take_capability(reader, name, error);
}

bool read_cap_add(Reader *reader, const YamlNode *node, GError **error) {
    return reader_each(reader, read_capability, node, error);
}

static bool read_security_option(Reader *reader, const YamlNode *node, GError **error) {
    g_autofree char *option = reader_text(reader, node, error);
    return option && take_security_option(reader, option, error);
}

bool read_security_opt(Reader *reader, const YamlNode *node, GError **error) {
    return reader_each(reader, read_security_option, node, error);
}

bool read_entrypoint(Reader *reader, const YamlNode *node, GError **error) {
    return refuse(error, "no entry point is run; the nearest thing is --service-command");
}

bool read_override_command(Reader *reader, const YamlNode *node, GError **error) {
    bool overrides = true;
    return reader_switch(reader, node, &overrides, error) &&
           (overrides ||
            refuse(error,
                   "the image's own command is not run; the nearest thing is --service-command"));
}
