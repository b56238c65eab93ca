#include "client/connect/daemon.h"
#include "client/connect/places.h"
#include "client/ui/flags.h"
#include "client/ui/table.h"
#include "client/ui/verbs.h"
#include "common/base/quantity.h"
#include "common/base/variant.h"

typedef struct {
    GPtrArray *list; /* of each workspace's properties */
    gint64 taken_at;
} Sample;

/* How much a figure of the usage has grown each second; -1 if that is not known. */
static double rate_of(GVariant *properties, const char *key, const Sample *before,
                      const Sample *now) {
    g_autoptr(GVariant) usage = g_variant_lookup_value(properties, "Usage", NULL);
    FOR_EACH (GVariant, earlier, before->list) {
        g_autoptr(GVariant) old = g_variant_lookup_value(earlier, "Usage", NULL);
        if (g_str_equal(dict_string(earlier, "Id"), dict_string(properties, "Id")) &&
            dict_has(usage, key) && dict_has(old, key))
            return MAX(dict_number(usage, key) - dict_number(old, key), 0) * G_USEC_PER_SEC /
                   (double)(now->taken_at - before->taken_at);
    }
    return -1;
}

static char *format_amount(double amount, bool is_bytes) {
    if (amount < 0)
        return g_strdup("-");
    return is_bytes ? format_bytes((guint64)amount)
                    : g_strdup_printf("%.*f", amount == (double)(guint64)amount ? 0 : 2, amount);
}

static char *format_pair(double first, const char *between, double second, bool is_bytes) {
    g_autofree char *one = format_amount(first, is_bytes);
    g_autofree char *other = format_amount(second, is_bytes);
    return g_strconcat(one, between, other, NULL);
}

static void print_frame(const Sample *before, const Sample *now) {
    g_autoptr(GPtrArray) table = table_new();
    table_row(table, "NAME", "STATE", "HEALTH", "CPUS", "MEMORY", "TASKS", "IN, OUT /s");
    FOR_EACH (GVariant, properties, now->list) {
        g_autoptr(GVariant) usage = g_variant_lookup_value(properties, "Usage", NULL);
        g_autoptr(GVariant) limits = g_variant_lookup_value(properties, "Limits", NULL);
        g_autofree char *name = daemon_name_of(properties);
        g_autofree char *cpus =
            format_pair(rate_of(properties, "cpu-usec", before, now) / G_USEC_PER_SEC, " of ",
                        dict_number(limits, "cpus"), false);
        g_autofree char *memory =
            format_pair(dict_has(usage, "memory") ? dict_number(usage, "memory") : -1, " of ",
                        dict_number(limits, "memory"), true);
        g_autofree char *tasks =
            format_pair(dict_has(usage, "tasks") ? dict_number(usage, "tasks") : -1, " of ",
                        dict_number(limits, "tasks"), false);
        g_autofree char *network =
            format_pair(rate_of(properties, "network-received", before, now), ", ",
                        rate_of(properties, "network-sent", before, now), true);
        table_row(table, name, dict_string(properties, "State"), dict_string(properties, "Health"),
                  cpus, memory, tasks, network);
    }
    table_print(table);
}

static bool take(Sample *sample, GError **error) {
    g_clear_pointer(&sample->list, g_ptr_array_unref);
    /* A second try outlasts a restart of the daemon. */
    if (!(sample->list = workspaces_list(false, NULL)))
        sample->list = workspaces_list(false, error);
    sample->taken_at = g_get_monotonic_time();
    return sample->list != NULL;
}

int verb_top(int argc, char **argv) {
    gboolean once = false;
    g_autoptr(GOptionContext) parser = flags_new(
        "top",
        (const GOptionEntry[]){
            FLAG_SWITCH("once", 0, &once, "Print one table, as it does with no terminal"), {0}});
    flags_parse_counted(parser, &argc, &argv, 0, 0);
    bool live = !once && isatty(STDOUT_FILENO);
    g_autoptr(GError) error = NULL;
    static Sample samples[2];
    for (unsigned turn = 0; take(&samples[turn % 2], &error); turn++) {
        if (live)
            fputs("\033[H\033[J", stdout);
        if (live || turn > 0)
            print_frame(&samples[(turn + 1) % 2], &samples[turn % 2]);
        if (fflush(stdout) != 0 || (!live && turn > 0))
            break;
        g_usleep(G_USEC_PER_SEC);
    }
    return verb_result(error);
}
