/* secret set, ls and rm */
#include <string.h>

#include "client/connect/daemon.h"
#include "client/connect/places.h"
#include "client/ui/flags.h"
#include "client/ui/table.h"
#include "client/ui/verbs.h"
#include "common/base/names.h"
#include "common/base/text-file.h"
#include "common/spec/net-rule.h"
#include "common/wire/bus-names.h"
#include "common/wire/options.h"

static char *read_value(void) {
    /* More than the daemon takes, so that it refuses a long one and none is cut short. */
    static char bytes[16384];
    if (isatty(STDIN_FILENO))
        return getpass("Secret: ");
    size_t size = fread(bytes, 1, sizeof bytes - 1, stdin);
    return strlen(bytes) == size ? bytes : NULL;
}

static GVariant *set(sd_bus *bus, const char *name, const char *url, GError **error) {
    g_autofree char *upstream = url ? upstream_normalize(url, error) : g_strdup("");
    if (!upstream)
        return NULL;
    char *typed = read_value();
    const char *value = typed ? text_skip_mark(g_strstrip(typed)) : "";
    GVariant *options = secret_options_pack(&(SecretOptions){.upstream = upstream});
    return daemon_call(bus, BUS_ROOT, INTERFACE_MANAGER, "SetSecret",
                       g_variant_new("(s^ay@a{sv})", name, value, options), error);
}

static int by_name(const void *a, const void *b) {
    return strcmp(**(char **const *)a, **(char **const *)b);
}

static GVariant *list(sd_bus *bus, GError **error) {
    GVariant *reply =
        daemon_call(bus, BUS_ROOT, INTERFACE_MANAGER, "ListSecrets", NO_OPTIONS, error);
    if (!reply)
        return NULL;
    g_autoptr(GVariant) rows = g_variant_get_child_value(reply, 0);
    g_autoptr(GPtrArray) table = table_new();
    FOR_EACH_CHILD (row, rows) {
        const char *cells[3] = {NULL};
        g_variant_get(row, "(&s&s)", &cells[0], &cells[1]);
        table_add(table, cells);
    }
    g_ptr_array_sort(table, by_name);
    table_print(table);
    return reply;
}

int verb_secret(int argc, char **argv) {
    g_autofree char *upstream = NULL;
    g_autofree char *backend = NULL;
    const GOptionEntry flags[] = {
        FLAG_BACKEND(&backend),
        FLAG_TEXT("upstream", &upstream, "URL",
                  "For set: the one https address that it may be sent to"),
        {0}};
    g_autoptr(GOptionContext) parser = flags_new("secret", flags);
    flags_parse(parser, &argc, &argv);
    bool is_set = argc == 3 && g_str_equal(argv[1], "set");
    bool is_list = argc == 2 && g_str_equal(argv[1], "ls");
    if (!is_set && (upstream || !(is_list || (argc == 3 && g_str_equal(argv[1], "rm")))))
        flags_fail(
            "secret",
            "write set NAME [--upstream URL], ls or rm NAME; set reads the secret from stdin");

    g_autoptr(GError) error = NULL;
    g_autoptr(sd_bus) bus =
        is_list || name_check("secret", argv[2], &error) ? backend_connect(backend, &error) : NULL;
    GVariant *reply = !bus      ? NULL
                      : is_list ? list(bus, &error)
                      : is_set  ? set(bus, argv[2], upstream, &error)
                                : daemon_call(bus, BUS_ROOT, INTERFACE_MANAGER, "RemoveSecret",
                                              g_variant_new("(sa{sv})", argv[2], NULL), &error);
    g_clear_pointer(&reply, g_variant_unref);
    return verb_result(error);
}
