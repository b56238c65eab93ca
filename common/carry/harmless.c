#include "common/carry/harmless.h"
#include "common/base/text-file.h"

#include <string.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/expression.h"
#include "common/base/file.h"
#include "common/base/git-secrets.h"
#include "common/base/git.h"
#include "common/base/path.h"
#include "common/base/quantity.h"
#include "common/base/text.h"
#include "common/carry/agent-settings.h"
#include "common/carry/key-patterns.h"
#include "common/plan/trust.h"

/* Some registries have the token as a part of the path: a long one, with digits and mixed case, or
 * with only digits and letters. */
#define TOKEN_IN_PATH                                                                              \
    "://\\S*/(?=[\\w-]*\\d)(?:(?=[\\w-]*[a-z])(?=[\\w-]*[A-Z])[\\w-]{16}|[[:alnum:]]{20})"

enum { SETTINGS_BYTES_MAX = 16 * MIB, PROJECTS_BYTES_MAX = MIB / 4 };

typedef struct {
    const Outside *outside;
    Copy *copy;
    bool follows_paths;
} Reading;

bool harmless_key_matches(const char *pattern, const char *key) {
    return settings_key_is_listed((char *[]){(char *)pattern, NULL}, key, false);
}

bool bytes_may_hold_secret(const char *bytes, size_t size) {
    const GRegex *secret =
        expression_get("(?<!ssh)://[^/\\s]*@|/t/[^/\\s]+/|authorization:|"
                       "(token|password|secret|_auth)\"?\\s*[=:]|PRIVATE KEY-----");
    g_autoptr(GError) error = NULL;
    return !bytes || g_regex_match_full(secret, bytes, (gssize)size, 0, 0, NULL, &error) || error;
}

/* NULL if it is a secret. */
static char *without_secrets(const char *key, const char *value, char *const *cuts) {
    g_autofree char *setting = g_strconcat("tool.", key, "\n", value, NULL);
    g_auto(GStrv) kept = git_settings_without_secrets((char *[]){setting, NULL});
    char *clean = kept[0] ? g_strdup(strchr(kept[0], '\n') + 1) : NULL;
    for (; clean && cuts && *cuts && strchr(clean, '/'); cuts++) {
        const GRegex *cut = expression_get(*cuts);
        g_autofree char *before = clean;
        clean = cut ? g_regex_replace_literal(cut, before, -1, 0, "", 0, NULL) : NULL;
    }
    if (clean && strstr(clean, "://") && expression_may_match(TOKEN_IN_PATH, clean))
        g_clear_pointer(&clean, g_free);
    return clean;
}

static void note(GPtrArray *names, const char *key) {
    if (names->len == 0 || !g_str_equal(names->pdata[names->len - 1], key))
        g_ptr_array_add(names, g_strdup(key));
}

/* A relative path, or one that leads nowhere outside either, means the same inside. */
static bool can_follow(const Reading *reading, const char *key, const char *value) {
    const Outside *outside = reading->outside;
    g_autofree char *path = reading->follows_paths ? place_from_value(outside, value) : NULL;
    if (!path || access(path, F_OK) < 0 || outside->reach(path, outside->data))
        return true;
    g_ptr_array_add(
        reading->copy->warnings,
        g_strdup_printf("%s's %s is left out, since %s is not open inside; --ro opens it",
                        reading->copy->row->name, key, path));
    return false;
}

/* Of a pair of keys, only the .pub file opens. ssh-keygen finds it by the private one's name. */
static bool has_public_half(const Reading *reading, const char *key, const char *value) {
    const Outside *outside = reading->outside;
    g_autofree char *path = reading->follows_paths ? place_from_value(outside, value) : NULL;
    g_autofree char *half =
        path ? g_strconcat(path, g_str_has_suffix(path, ".pub") ? "" : ".pub", NULL) : NULL;
    if (!half || (access(half, F_OK) == 0 && outside->reach(half, outside->data)))
        return true;
    g_ptr_array_add(reading->copy->warnings,
                    g_strdup_printf("%s is left out: it needs the public key in %s, which "
                                    "ssh-keygen -y prints",
                                    key, half));
    return false;
}

static bool can_move(const Reading *reading, const char *key, const char *value) {
    char *path = reading->follows_paths ? place_from_value(reading->outside, value) : NULL;
    if (path)
        g_hash_table_replace(reading->copy->moved, settings_key_normal(key, false), path);
    return !path || place_is_inside_too(reading->outside, path);
}

static bool may_stay(const Reading *reading, const char *key, const char *value, bool is_variable) {
    const SettingsRule *rule = reading->copy->rule;
    if (settings_key_is_listed(rule->drop, key, is_variable))
        return false;
    if (settings_key_is_listed(rule->paths, key, is_variable))
        return can_follow(reading, key, value);
    if (settings_key_is_listed(rule->public, key, is_variable))
        return has_public_half(reading, key, value);
    if (settings_key_is_listed(rule->moves, key, is_variable))
        return can_move(reading, key, value);
    return settings_key_is_listed(rule->keep, key, is_variable);
}

static void tell_of_loss(Copy *copy, const char *key, const char *value) {
    bool is_on = true;
    size_t length = strlen(key);
    for (char **says = copy->rule->says; *says; says++)
        if (g_ascii_strncasecmp(*says, key, length) == 0 &&
            g_str_has_prefix(*says + length, ": ") && (!parse_switch(value, &is_on, NULL) || is_on))
            g_ptr_array_add(copy->warnings, g_strdup(*says + length + strlen(": ")));
}

static void warn_of_value(Copy *copy, const char *key, const char *value) {
    for (char **entry = copy->rule->warns; *entry; entry++) {
        g_auto(GStrv) parts = g_strsplit(*entry, ": ", 2);
        g_autofree char *setting = g_strconcat(key, "=", value, NULL);
        const GRegex *expression = parts[0] && parts[1] ? expression_get(parts[0]) : NULL;
        if (expression && g_regex_match(expression, setting, 0, NULL))
            note(copy->warnings, parts[1]);
    }
}

static bool is_passed_over(const Reading *reading, const char *key) {
    const SettingsRule *rule = reading->copy->rule;
    return reading->outside && reading->outside->only_paths && !reading->copy->row->agent[0] &&
           !settings_key_is_listed(rule->paths, key, false) &&
           !settings_key_is_listed(rule->public, key, false) &&
           !settings_key_is_listed(rule->moves, key, false);
}

/* A tool with its own file of CAs trusts no others, and so would not trust the gate. */
static bool gives_way_to_bundle(const Reading *reading, const char *key, const char *value) {
    const Outside *outside = reading->outside;
    if (!outside || !settings_key_is_listed(reading->copy->rule->cas, key, false) ||
        !trust_bundle_is_named(outside->inside))
        return false;
    g_autofree char *path = place_from_value(outside, value);
    return path != NULL;
}

static char *decide(const char *key, const char *value, void *data) {
    const Reading *reading = data;
    Copy *copy = reading->copy;
    if (is_passed_over(reading, key))
        return NULL;
    /* Entries have been sifted, and a deny rule may well spell out what a secret looks like. */
    if ((settings_key_is_listed(copy->rule->rules, key, false) ||
         settings_key_is_listed(copy->rule->entries, key, false)) &&
        !settings_key_is_listed(copy->rule->drop, key, false)) {
        note(copy->kept, key);
        return g_strdup(value);
    }
    g_autofree char *clean = without_secrets(key, value, copy->rule->cut);
    /* A key can be a URL too. */
    g_autofree char *shown =
        strpbrk(key, ":= ") ? without_secrets("name", key, copy->rule->cut) : g_strdup(key);
    if (g_strcmp0(clean, value) != 0 || g_strcmp0(shown, key) != 0 ||
        settings_key_is_listed(copy->rule->logins, key, false))
        note(copy->secrets, shown ? shown : "?");
    bool stays = clean && g_strcmp0(shown, key) == 0 && may_stay(reading, key, clean, false);
    note(stays ? copy->kept : copy->left_out, shown ? shown : "?");
    warn_of_value(copy, key, value);
    if (!stays)
        tell_of_loss(copy, key, value);
    else if (strstr(clean, "://"))
        g_ptr_array_add(copy->urls, g_strconcat(key, "\n", clean, NULL));
    if (stays && gives_way_to_bundle(reading, key, clean))
        return g_strdup(TRUST_BUNDLE);
    return stays ? g_steal_pointer(&clean) : NULL;
}

static Copy *copy_new(const CarryRow *row, const SettingsRule *rule) {
    Copy *copy = g_new(Copy, 1);
    *copy = (Copy){row,
                   rule,
                   .text = g_string_new(row->agent[0] ? NULL : rule->add),
                   .kept = g_ptr_array_new_null_terminated(1, g_free, true),
                   .left_out = g_ptr_array_new_null_terminated(1, g_free, true),
                   .secrets = g_ptr_array_new_null_terminated(1, g_free, true),
                   .urls = g_ptr_array_new_with_free_func(g_free),
                   .warnings = g_ptr_array_new_with_free_func(g_free),
                   .moved = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return copy;
}

void copy_free(Copy *copy) {
    place_clear(&copy->place);
    g_string_free(copy->text, true);
    g_ptr_array_unref(copy->kept);
    g_ptr_array_unref(copy->left_out);
    g_ptr_array_unref(copy->secrets);
    g_ptr_array_unref(copy->urls);
    g_ptr_array_unref(copy->warnings);
    g_hash_table_unref(copy->moved);
    g_free(copy);
}

static bool filter_git(Reading *reading, GError **error) {
    char *const *settings = reading->outside->git_settings;
    if (!settings)
        return fail(error, ERROR_FAILED,
                    "git cannot read its configuration; git config --list "
                    "in the project says why");
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (; *settings; settings++) {
        g_autofree char *key = g_strndup(*settings, strcspn(*settings, "\n"));
        if (is_passed_over(reading, key))
            continue;
        /* First, so that a rule for a URL with a login stays, without the login. */
        g_auto(GStrv) clean = git_settings_without_secrets((char *[]){*settings, NULL});
        g_auto(GStrv) pair = g_strsplit(clean[0] ? clean[0] : *settings, "\n", 2);
        g_autofree char *value = decide(pair[0], pair[1] ? pair[1] : "true", reading);
        if (value && clean[0])
            g_strv_builder_add(builder, clean[0]);
    }
    g_auto(GStrv) kept = g_strv_builder_end(builder);
    g_autofree char *text = git_config_text(kept);
    g_string_append(reading->copy->text, text);
    return true;
}

static void sift(YamlNode *root, void *data) {
    const Reading *reading = data;
    agent_settings_sift(reading->outside, reading->copy, root, reading->follows_paths);
}

static bool filter_text(Reading *reading, const char *path, const char *text, GError **error) {
    const Format *format = format_find(reading->copy->rule->format, error);
    text = text_skip_mark(text);
    return !text[strspn(text, " \t\r\n")] ||
           format->filter(format, path, text, (Judge){decide, reading, sift}, reading->copy->text,
                          error);
}

static bool may_hold_secret(const SettingsRule *rule, const char *text) {
    for (char **sign = rule->unless; *sign; sign++) {
        g_autoptr(GError) error = NULL;
        if (!expression_get(*sign) ||
            g_regex_match_full(expression_get(*sign), text, -1, 0, 0, NULL, &error) || error)
            return true;
    }
    return false;
}

static bool filter_file(Reading *reading, GError **error) {
    const char *path = reading->copy->place.outside;
    const char *project = reading->outside->project;
    g_autofree char *home = path_resolve(reading->outside->home);
    g_autofree char *real = path_resolve_outside(path, project);
    if (!real || (!reading->copy->row->is_optional && path_holds_keys(home, real)))
        return fail(error, ERROR_REFUSED, "%s leads %s", path,
                    real ? "to where your keys are" : "through a link in the project");
    size_t size = 0;
    g_autofree char *text = file_read_plain(real, SETTINGS_BYTES_MAX, &size);
    if (!text)
        return fail(error, ERROR_FAILED, "%s cannot be read, or has over 16 MiB", path);
    if (strlen(text) != size)
        return fail(error, ERROR_INVALID_ARGUMENT, "%s is not UTF-8 text", path);
    if (may_hold_secret(reading->copy->rule, text)) {
        g_ptr_array_add(reading->copy->warnings,
                        g_strdup_printf("%s is not carried, since it may hold a secret", path));
        return true;
    }
    /* A workspace may have written it, to have one of the user's files opened. */
    reading->follows_paths = !project || !path_is_within(real, project);
    return filter_text(reading, path, text, error);
}

/* Where the row's first cache is inside, if the user has it; or NULL. */
static char *first_cache(const Outside *outside, const CarryRow *row, GHashTable *moved) {
    g_auto(Place) place = place_find(outside, row->caches[0] ? row->caches[0] : "", moved);
    return place.inside && g_file_test(place.outside, G_FILE_TEST_IS_DIR)
               ? g_steal_pointer(&place.inside)
               : NULL;
}

static void add_cache_line(const Outside *outside, Copy *copy) {
    const char *start = copy->rule->cache_line;
    g_autofree char *key = g_strndup(start, strcspn(start, "=: "));
    g_autofree char *cache = first_cache(outside, copy->row, copy->moved);
    if (cache && !strpbrk(cache, "\"\\\n") &&
        !g_ptr_array_find_with_equal_func(copy->kept, key, g_str_equal, NULL))
        g_string_append_printf(copy->text, "%s\"%s\"\n", start, cache);
}

/* Takes `place`. */
static void add_copy(const Outside *outside, Copy *copy, Place place, GPtrArray *copies) {
    Reading reading = {outside, copy, true};
    g_autoptr(GError) error = NULL;
    copy->place = place;
    g_ptr_array_add(copies, copy);
    if (g_str_equal(copy->rule->format, GIT_FORMAT))
        filter_git(&reading, &error);
    else if (g_file_test(place.outside, G_FILE_TEST_IS_REGULAR))
        filter_file(&reading, &error);
    if (copy->rule->cache_line)
        add_cache_line(outside, copy);
    copy->is_unreadable = error != NULL;
    if (error)
        g_ptr_array_add(copy->warnings,
                        g_strdup_printf("%s's settings are not carried: %.*s", copy->row->name,
                                        (int)strcspn(error->message, "\n"), error->message));
    if (error && copy->rule->rules[0])
        g_ptr_array_add(copy->warnings,
                        g_strdup_printf("YOUR DENY RULES FOR %s MAY NOT APPLY: it has only those "
                                        "of an earlier start, if any, until you mend %s",
                                        copy->row->name, place.outside));
}

/* For a place whose last part has wildcards. */
static void add_matching(const Outside *outside, const CarryRow *row, const SettingsRule *rule,
                         const Place *place, GPtrArray *copies) {
    g_autofree char *folder = g_path_get_dirname(place->outside);
    g_autofree char *inside = g_path_get_dirname(place->inside);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name = NULL; entries && (name = g_dir_read_name(entries));)
        if (text_is_valid(name) && g_pattern_match_simple(strrchr(place->inside, '/') + 1, name))
            add_copy(
                outside, copy_new(row, rule),
                (Place){g_build_filename(folder, name, NULL), g_build_filename(inside, name, NULL)},
                copies);
}

/* NULL if it names a variable that is not set inside. */
static char *expand_variables(const Outside *outside, const char *text) {
    g_autoptr(GString) expanded = g_string_new(NULL);
    for (const char *start = NULL; (start = strstr(text, "${")) && strchr(start, '}');
         text = strchr(start, '}') + 1) {
        g_autofree char *name = g_strndup(start + 2, strcspn(start + 2, "}"));
        char *ending = strchr(name, '%');
        if (ending)
            *ending++ = '\0';
        const char *value = g_environ_getenv((char **)outside->inside, name);
        if (!value)
            return NULL;
        g_string_append(g_string_append_len(expanded, text, start - text), value);
        if (ending && g_str_has_suffix(value, ending))
            g_string_truncate(expanded, expanded->len - strlen(ending));
    }
    return g_strconcat(expanded->str, text, NULL);
}

static bool are_all_set(const Outside *outside, char *const *names) {
    for (; *names; names++)
        if (!g_environ_getenv((char **)outside->inside, *names))
            return false;
    return true;
}

void copies_add_profiles_own(const Outside *outside, const CarryRow *row, GPtrArray *copies) {
    FOR_EACH (SettingsRule, rule, row->settings) {
        g_autofree char *text = rule->add ? expand_variables(outside, rule->add) : NULL;
        g_auto(Place) place = place_find(outside, rule->file, NULL);
        if (!text || !are_all_set(outside, rule->if_set) ||
            (rule->if_there && !g_file_test(place.outside, G_FILE_TEST_IS_REGULAR)))
            continue;
        Copy *copy = copy_new(row, rule);
        copy->place = (Place){g_steal_pointer(&place.outside), g_steal_pointer(&place.inside)};
        copy->is_cordons = true;
        g_string_append(copy->text, text);
        g_ptr_array_insert(copies, rule->yields ? 0 : -1, copy);
    }
}

bool row_suits_git(const Outside *outside, const CarryRow *row) {
    for (char **condition = row->when; *condition; condition++) {
        size_t length = strcspn(*condition, "=");
        const char *value = "";
        for (char *const *each = outside->git_settings; each && *each; each++)
            if (strncmp(*each, *condition, length) == 0 && (*each)[length] == '\n')
                value = *each + length + 1;
        if (g_str_equal(value, *condition + length + 1))
            return true;
    }
    return !row->when[0];
}

/* The files of a row that points variables are those that the variables lead to. */
static bool has_set_variables(const Outside *outside, const CarryRow *row) {
    g_autofree char *name =
        row->points[0] ? g_strndup(*row->points, strcspn(*row->points, "=")) : NULL;
    return !name || g_environ_getenv((char **)outside->variables, name);
}

static bool is_kept_in(const GPtrArray *copies, const char *file, const char *key, size_t length) {
    FOR_EACH (Copy, copy, copies)
        FOR_EACH (char, kept, copy->kept)
            if (g_ascii_strncasecmp(kept, key, length) == 0 && !kept[length] &&
                g_strcmp0(copy->place.inside, file) == 0)
                return true;
    return false;
}

void copies_forget_losses(GPtrArray *copies) {
    FOR_EACH (Copy, copy, copies)
        for (char **says = copy->rule->says; *says; says++) {
            const char *text = strstr(*says, ": ");
            guint index = 0;
            while (
                text &&
                g_ptr_array_find_with_equal_func(copy->warnings, text + 2, g_str_equal, &index) &&
                is_kept_in(copies, copy->place.inside, *says, text - *says))
                g_ptr_array_remove_index(copy->warnings, index);
        }
}

static bool can_name_no_path(const CarryRow *row, const SettingsRule *rule) {
    return !row->agent[0] && !rule->paths[0] && !rule->public[0] && !rule->moves[0];
}

void copies_make(const Outside *outside, const CarryRow *row, GPtrArray *copies) {
    if (!row_suits_git(outside, row) || !has_set_variables(outside, row))
        return;
    FOR_EACH (SettingsRule, rule, row->settings) {
        if (outside->only_paths && can_name_no_path(row, rule))
            continue;
        g_auto(Place) place = place_find(outside, rule->file, NULL);
        if (row->agent[0] && rule->add && !rule->keep[0] && !g_str_equal(rule->format, "copy"))
            continue;
        if (strchr(rule->file, '*'))
            add_matching(outside, row, rule, &place, copies);
        else if ((rule->add && !row->agent[0]) || rule->cache_line ||
                 g_str_equal(rule->format, GIT_FORMAT) ||
                 g_file_test(place.outside, G_FILE_TEST_IS_REGULAR))
            add_copy(outside, copy_new(row, rule),
                     (Place){g_steal_pointer(&place.outside), g_steal_pointer(&place.inside)},
                     copies);
    }
}

Copy *harmless_part_of(const GPtrArray *table, const char *path) {
    g_autofree char *ending = g_strconcat("~", strrchr(path, '/'), NULL);
    FOR_EACH (CarryRow, row, table)
        FOR_EACH (SettingsRule, rule, row->settings) {
            if (!rule->keep[0] || row->is_optional || row->agent[0] ||
                !g_str_has_suffix(rule->file, ending))
                continue;
            g_autofree char *text = file_read_plain(path, PROJECTS_BYTES_MAX, NULL);
            g_autoptr(Copy) copy = copy_new(row, rule);
            g_string_truncate(copy->text, 0);
            copy->place.outside = g_strdup(path);
            return text && filter_text(&(Reading){.copy = copy}, path, text, NULL)
                       ? g_steal_pointer(&copy)
                       : NULL;
        }
    return NULL;
}

static bool is_named(char *const *patterns, const char *name) {
    for (; *patterns; patterns++)
        if (**patterns == *name && g_pattern_match_simple(*patterns, name))
            return true;
    return false;
}

static bool can_follow_all(const Outside *outside, const char *list) {
    g_auto(GStrv) values = g_strsplit(list, ":", -1);
    for (char **value = values; *value; value++) {
        g_autofree char *path = place_from_value(outside, *value);
        if (path && access(path, F_OK) == 0 && !outside->reach(path, outside->data))
            return false;
    }
    return true;
}

char *harmless_variable(const Outside *outside, const CarryRow *row, const char *name,
                        const char *value) {
    if (is_named(row->paths, name))
        return can_follow_all(outside, value) ? g_strdup(value) : NULL;
    if (is_named(row->variables, name))
        return without_secrets(name, value, NULL);
    FOR_EACH (SettingsRule, rule, row->settings) {
        if (!rule->prefix || g_ascii_strncasecmp(name, rule->prefix, strlen(rule->prefix)) != 0)
            continue;
        g_autoptr(Copy) copy = copy_new(row, rule);
        if (may_stay(&(Reading){outside, copy, true}, name + strlen(rule->prefix), value, true))
            return without_secrets(name, value, rule->cut);
    }
    return NULL;
}
