/* ssh-config, and ssh-proxy, which that makes ssh run in place of a network connection. */

#include <signal.h>
#include <stdlib.h>

#include "client/connect/remote.h"
#include "client/connect/ssh-config.h"
#include "client/connect/ssh-names.h"
#include "client/connect/ssh.h"
#include "client/create/command.h"
#include "client/ui/verbs.h"
#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/text.h"
#include "common/plan/tool-request.h"
#include "common/wire/exec.h"

static bool install(GError **error) {
    const char *url = host_is_remote() ? g_getenv(HOST_VARIABLE) : NULL;
    static Connection connection;
    if ((url && !connection_open(&connection, url, error)) || !ssh_config_install(error))
        return false;
    if (url)
        connection_refresh(&connection);
    g_autofree char *name = ssh_name_of("NAME", url);
    printf("ssh %s now enters a workspace.\n", name);
    return true;
}

int verb_ssh_config(int argc, char **argv) {
    gboolean installs = false;
    const GOptionEntry flags[] = {
        FLAG_SWITCH("install", 0, &installs, "Save it, and include it from ~/.ssh/config"), {0}};
    g_autoptr(GOptionContext) parser = flags_new("ssh-config", flags);
    flags_parse_counted(parser, &argc, &argv, 0, 0);
    g_autoptr(GError) error = NULL;
    g_autofree char *block = ssh_config_block();
    if (installs)
        install(&error);
    else
        fputs(block, stdout);
    return verb_result(error);
}

/* Returns only on failure. */
static void proxy_there(const SshTarget *target, GError **error) {
    static Connection connection;
    g_autofree char *name = g_strconcat(target->workspace, SSH_SUFFIX, NULL);
    g_autofree char *url = text_escape(target->url);
    if (target->is_implied)
        fprintf(stderr, "cordon: %s is on %s\n", target->workspace, url);
    if (!connection_open(&connection, target->url, error))
        return;
    if (connection.is_new)
        connection_refresh(&connection);
    g_autofree char *script = remote_script(NULL, (char *[]){"ssh-proxy", name, NULL});
    exec_command(connection_command(&connection, ARGV("-T"), script), environ);
}

static GStrv server_command(const char *name, GError **error) {
    g_auto(Remote) workspace = {0};
    g_autoptr(GVariant) backend =
        remote_open(&workspace, name, error) ? remote_property(&workspace, "Backend", error) : NULL;
    if (!backend)
        return NULL;
    const char *root = g_str_equal(g_variant_get_string(backend, NULL), "local") ? "" : HOST_DIR;
    const char *installed = LIBEXEC_DIR "/cordon-sshd";
    g_autofree char *program = g_strconcat(root, *root ? installed : own_path(installed), NULL);
    g_auto(GStrv) loader = host_loader(root);
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_strv_builder_addv(argv, (const char **)loader);
    g_strv_builder_add_many(argv, program, root, NULL);
    g_strv_builder_addv(argv, (const char **)loader);
    return g_strv_builder_end(argv);
}

static int proxy_here(const char *name, GError **error) {
    g_auto(GStrv) argv = server_command(name, error);
    if (!argv)
        return EXIT_FAILURE;
    /* These end ssh, which closes the input. What Cordon has to say comes after that. */
    signal(SIGHUP, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    int status = command_try(&(Command){name, argv, "/", .raw = true, .detaches = true}, error);
    if (status == EXIT_NOT_FOUND)
        error_set(error, ERROR_NOT_SUPPORTED,
                  "ssh needs this machine's /usr, which the workspace does not have");
    return status;
}

int verb_ssh_proxy(int argc, char **argv) {
    g_autoptr(GOptionContext) parser = flags_new("ssh-proxy", NULL);
    flags_parse_counted(parser, &argc, &argv, 1, 1);
    if (isatty(STDIN_FILENO))
        flags_fail("ssh-proxy", "this is for ssh to run; see cordon ssh-config");
    g_autoptr(GError) error = NULL;
    g_auto(SshTarget) target = {0};
    if (!ssh_name_resolve(argv[1], &target, &error))
        return verb_result(error);
    int status = EXIT_FAILURE;
    if (target.url)
        proxy_there(&target, &error);
    else
        status = proxy_here(target.workspace, &error);
    return error ? verb_result(error) : status;
}
