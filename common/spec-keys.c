#include "common/spec-keys.h"

#include "common/quantity.h"

#define A_YEAR (365 * 86400)

/* clang-format off */
const Key keys[KEY_COUNT] = {
    [KEY_USER] = {"user", KIND_TEXT, .not_in_file = true,
        .flag = "user", .placeholder = "USER", .help = "The owner, when it is not the caller"},
    [KEY_PROJECT] = {"project", KIND_TEXT, .not_in_file = true,
        .flag = "project", .placeholder = "DIR", .help = "The folder to mount at mount-at"},
    [KEY_THROWAWAY] = {"throwaway", KIND_SWITCH, "false", .not_in_file = true},
    [KEY_KEPT_HOME] = {"kept-home", KIND_TEXT, .not_in_file = true},
    [KEY_GIT_NAME] = {"git-name", KIND_TEXT, .not_in_file = true},
    [KEY_GIT_EMAIL] = {"git-email", KIND_TEXT, .not_in_file = true},
    [KEY_TOOLCHAIN_MOUNTS] = {"toolchain-mounts", KIND_COPIES, .maximum = 256, .not_in_file = true,
        .placeholder = "SRC:DEST"},
    [KEY_TOOLCHAIN_LINKS] = {"toolchain-links", KIND_COPIES, .maximum = 256, .not_in_file = true,
        .placeholder = "TARGET:NAME"},
    [KEY_TOOLCHAIN_PATH] = {"toolchain-path", KIND_PATHS, .maximum = 256, .not_in_file = true},
    [KEY_IMAGE] = {"workspace.image", KIND_TEXT,
        .flag = "image", .placeholder = "NAME", .help = "The system inside; host is this machine's"},
    [KEY_SERVICE_COMMAND] = {"workspace.service-command", KIND_TEXT,
        .flag = "service-command", .placeholder = "TEXT", .help = "Shell text that the agent keeps running"},
    [KEY_RESTART] = {"workspace.restart", KIND_CHOICE, "on-failure",
        .choices = {"on-failure", "always", "unhealthy", "never"},
        .flag = "restart", .placeholder = "WHEN", .help = "on-failure, always, unhealthy or never"},
    [KEY_HEALTH_CHECK] = {"workspace.health-check", KIND_TEXT,
        .flag = "health-check", .placeholder = "TEXT", .help = "Shell text that exits 0 when all is well"},
    [KEY_HEALTH_INTERVAL] = {"workspace.health-interval", KIND_SECONDS, "30",
        .minimum = 0.1, .maximum = A_YEAR,
        .flag = "health-interval", .placeholder = "TIME", .help = "The pause between checks"},
    [KEY_HEALTH_TIMEOUT] = {"workspace.health-timeout", KIND_SECONDS, "10",
        .minimum = 0.1, .maximum = A_YEAR,
        .flag = "health-timeout", .placeholder = "TIME", .help = "How long one check may take"},
    [KEY_HEALTH_GRACE] = {"workspace.health-grace", KIND_SECONDS, "30", .maximum = A_YEAR,
        .flag = "health-grace", .placeholder = "TIME", .help = "How long a new service may fail its checks"},
    [KEY_AUTO_START] = {"workspace.auto-start", KIND_SWITCH, "false", .live = true,
        .approval = APPROVAL_WHEN_WIDE, .wide = "true", .action = "org.cordon.auto-start",
        .flag = "auto-start", .help = "Start at boot"},
    [KEY_IDLE_TIMEOUT] = {"workspace.idle-timeout", KIND_SECONDS, "0", .maximum = A_YEAR, .live = true,
        .flag = "idle-timeout", .placeholder = "TIME", .help = "Stop after this long with nothing running; 0 for never"},
    [KEY_MOUNT_AT] = {"sandbox.mount-at", KIND_DESTINATION, "~/work",
        .flag = "mount-at", .placeholder = "PATH", .help = "Where the project appears"},
    [KEY_SETUP] = {"sandbox.setup", KIND_TEXT,
        .flag = "setup", .placeholder = "SCRIPT", .help = "A script, with arguments, to run once"},
    [KEY_SETUP_TIMEOUT] = {"sandbox.setup-timeout", KIND_SECONDS, "300", .maximum = A_YEAR,
        .flag = "setup-timeout", .placeholder = "TIME", .help = "How long setup may take; 0 for no limit"},
    [KEY_FILESYSTEM] = {"sandbox.filesystem", KIND_CHOICE, "workspace-write",
        .choices = {"workspace-write", "workspace-read-only", "review"},
        .flag = "filesystem", .placeholder = "MODE", .help = "workspace-write, workspace-read-only or review"},
    [KEY_TOOLCHAINS] = {"sandbox.toolchains", KIND_WORDS, "auto", .maximum = 64,
        .flag = "toolchains", .placeholder = "LIST", .help = "auto, none, or such as node,python"},
    [KEY_PASS_ENV] = {"sandbox.pass-env", KIND_VARIABLE_NAMES, .maximum = 256, .approval = APPROVAL_EACH,
        .flag = "pass-env", .placeholder = "NAME", .help = "Let one of your variables cross"},
    [KEY_NESTING] = {"sandbox.nesting", KIND_SWITCH, "false",
        .approval = APPROVAL_WHEN_WIDE, .wide = "true",
        .flag = "nesting", .help = "Let programs make sandboxes; weakens hidden and protected files"},
    [KEY_CPUS] = {"limits.cpus", KIND_NUMBER, "2", .minimum = 0.01, .maximum = 4096, .live = true,
        .approval = APPROVAL_ABOVE_DEFAULT,
        .flag = "cpus", .placeholder = "N", .help = "CPU time, in CPUs"},
    [KEY_MEMORY] = {"limits.memory", KIND_BYTES, "4G", .minimum = 16 * MIB, .maximum = 65536 * GIB, .live = true,
        .approval = APPROVAL_ABOVE_DEFAULT,
        .flag = "memory", .placeholder = "SIZE", .help = "Memory, /tmp included"},
    [KEY_TASKS] = {"limits.tasks", KIND_COUNT, "4096", .minimum = 16, .maximum = 4194304, .live = true,
        .approval = APPROVAL_ABOVE_DEFAULT,
        .flag = "tasks", .placeholder = "N", .help = "Processes and threads"},
    [KEY_COMMAND_TIMEOUT] = {"limits.command-timeout", KIND_SECONDS, "600", .maximum = A_YEAR, .live = true,
        .flag = "command-timeout", .placeholder = "TIME", .help = "The limit for Workspace.Run; 0 for none"},
    [KEY_NETWORK_MODE] = {"network.mode", KIND_CHOICE, "internet", .live = true,
        .choices = {"internet", "allowlist", "none", "host"},
        .approval = APPROVAL_WHEN_WIDE, .wide = "host", .action = "org.cordon.host-network",
        .flag = "network", .placeholder = "MODE", .help = "internet, allowlist, none or host"},
    [KEY_ALLOW] = {"network.allow", KIND_RULES, .maximum = 1024, .approval = APPROVAL_UNLESS_WILDCARD, .live = true,
        .flag = "allow", .placeholder = "RULE", .help = "Allow a host, *.host, .host, CIDR or @list"},
    [KEY_DENY] = {"network.deny", KIND_RULES, .maximum = 1024, .live = true,
        .flag = "deny", .placeholder = "RULE", .help = "Refuse one, whatever allows it"},
    [KEY_PUBLISH] = {"network.publish", KIND_PUBLICATIONS, .maximum = 128, .approval = APPROVAL_EACH, .live = true,
        .flag = "publish", .placeholder = "[HOST_PORT:]PORT", .help = "Show a server on the host's loopback; or auto"},
    [KEY_HOST_PORTS] = {"network.host-ports", KIND_PORTS, .maximum = 128, .approval = APPROVAL_EACH, .live = true,
        .flag = "host-port", .placeholder = "PORT", .help = "Let it reach a port of the host's loopback"},
    [KEY_CREDENTIALS] = {"credentials", KIND_CREDENTIALS, .maximum = 16, .approval = APPROVAL_EACH},
    [KEY_COPY] = {"copy", KIND_COPIES, .maximum = 256, .approval = APPROVAL_OUTSIDE_PROJECT,
        .flag = "copy", .placeholder = "SRC:DEST", .help = "Copy a file or folder in, once"},
    [KEY_MOUNTS] = {"mounts", KIND_MOUNTS, .maximum = 256, .approval = APPROVAL_OUTSIDE_PROJECT,
        .flag = "mount", .placeholder = "SRC:DEST[:OPTS]", .help = "Mount a file or folder; ro, rw, owner, shared"},
    [KEY_VOLUMES] = {"volumes", KIND_VOLUMES, .maximum = 256, .approval = APPROVAL_EACH,
        .flag = "volume", .placeholder = "NAME:DEST[:OPTS]", .help = "Mount a named volume"},
    [KEY_ENV] = {"env", KIND_ENV, .maximum = 1024,
        .flag = "env", .placeholder = "NAME[=VALUE]", .help = "Set a variable, or let yours cross"},
    [KEY_SOCKETS] = {"sockets", KIND_PATHS, .maximum = 64, .approval = APPROVAL_EACH,
        .flag = "socket", .placeholder = "PATH", .help = "Open one of the host's UNIX sockets"},
    [KEY_HIDE] = {"secrets.hide", KIND_PATTERNS, .maximum = 256,
        .flag = "hide", .placeholder = "PATTERN", .help = "Hide more files, as .gitignore names them"},
    [KEY_SHOW] = {"secrets.show", KIND_PATTERNS, .maximum = 256, .approval = APPROVAL_EACH,
        .flag = "show", .placeholder = "PATTERN", .help = "Show a file that would be hidden"},
    [KEY_PROTECT] = {"secrets.protect", KIND_PATTERNS, .maximum = 256, .approval = APPROVAL_WHEN_NEGATED,
        .flag = "protect", .placeholder = "PATTERN", .help = "Protect more files from writing; !PATTERN lifts one"},
    [KEY_GUARD_MODE] = {"guard.mode", KIND_CHOICE, "off", .choices = {"off", "on"}, .live = true,
        .flag = "guard", .placeholder = "on|off", .help = "Judge each command of a tool"},
    [KEY_GUARD_ALLOW] = {"guard.allow", KIND_COMMANDS, .maximum = 256, .live = true,
        .approval = APPROVAL_BEYOND_OWN,
        .flag = "guard-allow", .placeholder = "COMMAND", .help = "Let this run unasked"},
    [KEY_GUARD_DENY] = {"guard.deny", KIND_COMMANDS, .maximum = 256, .live = true,
        .flag = "guard-deny", .placeholder = "COMMAND", .help = "Never let this run"},
    [KEY_GUARD_TIMEOUT] = {"guard.timeout", KIND_SECONDS, "120", .minimum = 0.1, .maximum = 86400,
        .live = true,
        .flag = "guard-timeout", .placeholder = "TIME", .help = "How long a question waits"},
    [KEY_GUARD_REMEMBERED] = {"guard.remembered", KIND_COMMANDS, .maximum = 1024, .live = true,
        .not_in_file = true},
    [KEY_GIT] = {"git", KIND_GIT_KEYS, .maximum = 16, .live = true, .approval = APPROVAL_EACH},
    [KEY_TOOLS] = {"tools", KIND_TOOLS, "all", .maximum = 32, .live = true,
        .approval = APPROVAL_BEYOND_OWN,
        .flag = "tool", .placeholder = "NAME", .help = "Offer an agent only the tools so named"},
    [KEY_SUDO] = {"sandbox.sudo", KIND_SWITCH, "false",
        .approval = APPROVAL_WHEN_WIDE, .wide = "true", .action = "org.cordon.sudo",
        .flag = "sudo", .help = "Let sudo work in an image"},
    [KEY_SUDO_IF_ALLOWED] = {"sudo-if-allowed", KIND_SWITCH, "false", .not_in_file = true,
        .wide = "true", .action = "org.cordon.sudo"},
    [KEY_INITIALIZERS] = {"initializers", KIND_NAMES, .maximum = 64,
        .flag = "initializer", .placeholder = "NAME", .help = "Install this before setup"},
    [KEY_INITIALIZER_STEPS] = {"initializer-steps", KIND_STEPS, .maximum = 64, .not_in_file = true},
};
/* clang-format on */

static const ReservedKey reserved_keys[] = {

    {"sandbox.backend", "systemd"},
    {"sandbox.availability", "required"},

    {"sandboxes", NULL},
};

const Key *key_find(const char *name) {
    for (size_t i = 0; i < KEY_COUNT; i++)
        if (g_str_equal(keys[i].name, name))
            return &keys[i];
    return NULL;
}

const ReservedKey *reserved_key_find(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(reserved_keys); i++)
        if (g_str_equal(reserved_keys[i].name, name))
            return &reserved_keys[i];
    return NULL;
}

GStrv key_names(bool file_only) {
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (size_t i = 0; i < KEY_COUNT; i++)
        if (!file_only || !keys[i].not_in_file)
            g_strv_builder_add(names, keys[i].name);
    for (size_t i = 0; i < G_N_ELEMENTS(reserved_keys); i++)
        g_strv_builder_add(names, reserved_keys[i].name);
    return g_strv_builder_end(names);
}
