#include "common/base/quantity.h"

#include <string.h>

#include "common/base/error.h"

typedef struct {
    const char *suffixes[6];
    double factor;
} Unit;

static const Unit no_units[] = {{{""}, 1}, {{NULL}, 0}};

/* As Kubernetes counts CPUs. */
static const Unit thousandths[] = {{{""}, 1}, {{"m"}, 0.001}, {{NULL}, 0}};

static const Unit time_units[] = {
    {{"", "s", "sec", "second", "seconds"}, 1},
    {{"ms"}, 0.001},
    {{"m", "min", "minute", "minutes"}, 60},
    {{"h", "hour", "hours"}, 3600},
    {{"d", "day", "days"}, 86400},
    {{NULL}, 0},
};

static const Unit size_units[] = {
    {{"", "b"}, 1},
    {{"k", "kb", "ki", "kib"}, KIB},
    {{"m", "mb", "mi", "mib"}, MIB},
    {{"g", "gb", "gi", "gib"}, GIB},
    {{"t", "tb", "ti", "tib"}, 1024 * GIB},
    {{NULL}, 0},
};

static bool parse_with_unit(const char *text, const Unit *units, double *value) {
    g_autofree char *word = g_strstrip(g_ascii_strdown(text, -1));
    /* No unit starts with an e, and a stored double may print with an exponent. */
    size_t length = g_ascii_isdigit(*word) || *word == '.' ? strspn(word, G_CSET_DIGITS ".e+-") : 0;
    g_autofree char *digits = g_strndup(word, length);
    char *end = NULL;
    double number = g_ascii_strtod(digits, &end);
    if (length == 0 || *end)
        return false;
    const char *suffix = g_strchug(word + length);
    for (; units->suffixes[0]; units++) {
        if (g_strv_contains(units->suffixes, suffix)) {
            *value = number * units->factor;
            return true;
        }
    }
    return false;
}

bool parse_switch(const char *text, bool *value, GError **error) {
    static const char *const yes[] = {"true", "yes", "on", "y", "1", NULL};
    static const char *const no[] = {"false", "no", "off", "n", "0", NULL};
    g_autofree char *word = g_strstrip(g_ascii_strdown(text, -1));
    *value = g_strv_contains(yes, word);
    return *value || g_strv_contains(no, word) ||
           fail(error, ERROR_INVALID_ARGUMENT, "'%s' is neither true nor false", text);
}

bool parse_number(const char *text, double *value, GError **error) {
    return parse_with_unit(text, thousandths, value) ||
           fail(error, ERROR_INVALID_ARGUMENT, "'%s' is not a number such as 2, 0.5 or 500m", text);
}

bool parse_count(const char *text, double *value, GError **error) {
    /* A point is refused outright: 4.000 may mean four or four thousand. */
    return (!strchr(text, '.') && parse_with_unit(text, no_units, value)) ||
           fail(error, ERROR_INVALID_ARGUMENT, "'%s' is not a whole number such as 4096", text);
}

/* As in 1h30m. Each part needs a unit, since 1h30 could mean minutes or seconds, and a smaller one
 * than the last. */
static bool parse_sum_of_times(const char *text, double *value) {
    g_autofree char *word = g_strstrip(g_ascii_strdown(text, -1));
    double sum = 0;
    double last_unit = G_MAXDOUBLE;
    for (const char *at = word; *at;) {
        size_t digits = strspn(at, G_CSET_DIGITS ".");
        size_t length = digits + strspn(at + digits, G_CSET_a_2_z " ");
        g_autofree char *part = g_strndup(at, length);
        g_autofree char *one = g_strconcat("1", part + digits, NULL);
        double amount = 0;
        double unit = 0;
        if (!strpbrk(one, G_CSET_a_2_z) || !parse_with_unit(part, time_units, &amount) ||
            !parse_with_unit(one, time_units, &unit) || unit >= last_unit)
            return false;
        sum += amount;
        last_unit = unit;
        at += length;
    }
    *value = sum;
    return *word != '\0';
}

bool parse_seconds(const char *text, double *value, GError **error) {
    return parse_with_unit(text, time_units, value) || parse_sum_of_times(text, value) ||
           fail(error, ERROR_INVALID_ARGUMENT, "'%s' is not a duration such as 30, 5m or 1h30m",
                text);
}

bool parse_bytes(const char *text, double *value, GError **error) {
    return parse_with_unit(text, size_units, value) ||
           fail(error, ERROR_INVALID_ARGUMENT, "'%s' is not a size such as 512M or 4G", text);
}

char *format_bytes(guint64 bytes) {
    const char *unit = "BKMGT";
    double amount = (double)bytes;
    for (; amount >= 1024 && unit[1]; unit++)
        amount /= 1024;
    return g_strdup_printf("%.*f%c", amount == (double)(guint64)amount ? 0 : 1, amount, *unit);
}
