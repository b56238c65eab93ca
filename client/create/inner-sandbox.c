#include "client/create/inner-sandbox.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/quantity.h"
#include "common/carry/table.h"
#include "common/plan/remedy.h"
#include "common/spec/spec-entry.h"

#define ARGUMENTS "arguments"

static char *read_source(const Draft *draft, char *const *argv, const char *source) {
    if (g_str_equal(source, ARGUMENTS))
        return argv ? g_strjoinv("\n", (char **)argv + 1) : NULL;
    if (*source == '$') {
        FOR_EACH (GVariant, entry, draft->spec->values[KEY_ENV])
            if (g_str_equal(spec_entry(entry).source, source + 1))
                return g_strdup(spec_entry(entry).destination);
        return NULL;
    }
    const char *project = draft->project.folder;
    g_autofree char *path = path_expand(source, draft->owner->home, project ? project : "/");
    return file_read_plain(path, MIB, NULL);
}

static void warn_of_row(const Draft *draft, char *const *argv, const CarryRow *row) {
    for (char **sign = row->inner_sandbox; *sign; sign++) {
        g_auto(GStrv) parts = g_strsplit(*sign, ": ", 2);
        g_autofree char *text = parts[0] && parts[1] ? read_source(draft, argv, parts[0]) : NULL;
        if (!text || !g_regex_match_simple(parts[1], text, G_REGEX_RAW | G_REGEX_MULTILINE, 0))
            continue;
        g_autofree char *remedy = remedy_by_flags(draft->program ? NULL : draft->name, "--nesting");
        warning_print(
            "%s turns on %s's own sandbox, which cannot start inside. Take that out, since "
            "Cordon confines the agent already. It would need sandbox.nesting, which weakens "
            "hidden and protected files; %s",
            g_str_equal(parts[0], ARGUMENTS) ? "an argument" : parts[0], row->name, remedy);
        return;
    }
}

void inner_sandbox_warn(const Draft *draft, char *const *argv) {
    g_autofree const char **names = spec_strings(draft->spec, KEY_AGENTS);
    for (const char **name = names; *name && !spec_switch(draft->spec, KEY_NESTING); name++) {
        const CarryRow *row = carry_profile_find(draft->table, *name);
        if (row)
            warn_of_row(draft, argv, row);
    }
}
