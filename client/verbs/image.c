/* image import, ls and rm */

#include <string.h>

#include "client/connect/follow.h"
#include "client/connect/remote.h"
#include "client/ui/flags.h"
#include "client/ui/json.h"
#include "client/ui/table.h"
#include "client/ui/verbs.h"
#include "common/base/names.h"
#include "common/base/quantity.h"
#include "common/base/text.h"
#include "common/wire/bus-names.h"
#include "common/wire/rows.h"

static int by_name(const void *a, const void *b) {
    g_auto(ImageRow) one = image_row_read(*(GVariant *const *)a);
    g_auto(ImageRow) other = image_row_read(*(GVariant *const *)b);
    return strcmp(one.name, other.name);
}

static void list(sd_bus *bus, bool json, GError **error) {
    g_autoptr(GPtrArray) rows =
        daemon_call_for_rows(bus, BUS_ROOT, "ListImages", NO_OPTIONS, by_name, error);
    g_autoptr(GPtrArray) table = table_new();
    table_row(table, "IMAGE", "SIZE", "IMPORTED");
    FOR_EACH (GVariant, each, rows) {
        g_auto(ImageRow) row = image_row_read(each);
        g_autofree char *size = format_bytes(row.size);
        g_autofree char *when = log_format_time(row.time);
        table_row(table, row.name, size, when, row.is_allowed ? "" : "not in allowed-images");
    }
    if (rows)
        (json ? json_print_list : table_print)(json ? rows : table);
}

/* A path, one of skopeo's references, or else a name in a registry. */
static char *resolve_source(const char *written) {
    static const char *const local[] = {"oci:", "oci-archive:", "docker-archive:"};
    if (access(written, F_OK) == 0 || strchr("./", *written))
        return g_canonicalize_filename(written, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(local); i++) {
        g_autofree char *path = g_str_has_prefix(written, local[i])
                                    ? g_canonicalize_filename(written + strlen(local[i]), NULL)
                                    : NULL;
        if (path)
            return g_strconcat(local[i], path, NULL);
    }
    return g_strconcat(strstr(written, "://") ? "" : "docker://", written, NULL);
}

int verb_image(int argc, char **argv) {
    gboolean json = false;
    g_autoptr(GOptionContext) parser = flags_new(
        "image", (const GOptionEntry[]){FLAG_SWITCH("json", 0, &json, "For ls: print JSON"), {0}});
    flags_parse_counted(parser, &argc, &argv, 1, 3);
    const char *const actions[] = {"ls", "rm", "import"};
    g_autofree char *source = argc == 4 ? resolve_source(argv[3]) : NULL;
    if (!g_str_equal(argv[1], actions[argc - 2]) || (json && argc > 2) ||
        (source && !text_is_valid(source)))
        flags_fail("image", "write import IMAGE SOURCE, ls [--json] or rm IMAGE");
    g_autoptr(GError) error = NULL;
    g_autoptr(sd_bus) bus =
        argc == 2 || name_check("image", argv[2], &error) ? daemon_connect(&error) : NULL;
    if (bus && argc == 2)
        list(bus, json, &error);
    else if (bus && source)
        job_run(bus, BUS_ROOT, "ImportImage", g_variant_new("(ssa{sv})", argv[2], source, NULL),
                &error);
    else if (bus)
        job_run(bus, BUS_ROOT, "RemoveImage", g_variant_new("(sa{sv})", argv[2], NULL), &error);
    return verb_result(error);
}
