#include "daemon/initializers.h"

#include <string.h>

#include "common/quantity.h"
#include "common/variant.h"

/* $1 installs and $2 checks. $3 is set if the same initializer has succeeded here before. */
static const char script[] =
    "[[ $3 ]] && /bin/bash -ec \"$2\" >/dev/null 2>&1 && exit\n"
    "/bin/bash -ec \"$1\" || exit\n"
    "/bin/bash -ec \"$2\" || { echo 'it is installed, but not ready'; exit 1; }";

static char *digest_of(const char *install, const char *check) {
    g_autofree char *text = g_strdup_printf("%zu %s%s", strlen(install), install, check);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

static const char *state_of(const Record *record, const char *name, const char *install,
                            const char *check) {
    g_autofree char *digest = digest_of(install, check);
    const char *state = NULL;
    const char *stored = NULL;
    return g_variant_lookup(record->initializers, name, "(&s&s)", &state, &stored) &&
                   g_str_equal(stored, digest)
               ? g_intern_string(state)
               : "pending";
}

/* Those that the plan no longer has are forgotten. */
void initializer_end(Workspace *workspace, guint index, const char *state) {
    const Plan *plan = workspace->plan;
    Record *record = workspace->record;
    g_auto(GVariantDict) states = G_VARIANT_DICT_INIT(NULL);
    for (guint i = 0; plan->initializer_names[i]; i++) {
        const char *name = plan->initializer_names[i];
        g_autofree char *digest =
            digest_of(plan->initializer_installs[i], plan->initializer_checks[i]);
        g_variant_dict_insert(&states, name, "(ss)",
                              i == index ? state
                                         : state_of(record, name, plan->initializer_installs[i],
                                                    plan->initializer_checks[i]),
                              digest);
    }
    g_variant_unref(record->initializers);
    record->initializers = g_variant_ref_sink(g_variant_dict_end(&states));
    /* If this fails, it merely installs again next time. */
    record_save(record, NULL);
}

void initializer_begin(Workspace *workspace, guint index, GVariantBuilder *request,
                       GStrvBuilder *argv) {
    const Plan *plan = workspace->plan;
    const char *install = plan->initializer_installs[index];
    const char *check = plan->initializer_checks[index];
    bool is_done = g_str_equal(
        state_of(workspace->record, plan->initializer_names[index], install, check), "done");
    double seconds = 0;
    parse_seconds(plan->initializer_timeouts[index], &seconds, NULL);
    dict_add(request, "timeout", "t", usec_from_seconds(seconds));
    g_strv_builder_add_many(argv, "/bin/bash", "-lc", script, "cordon", install, check,
                            is_done ? "done" : "", NULL);
    initializer_end(workspace, index, "running");
}

GVariant *initializers_describe(const Workspace *workspace) {
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    FOR_EACH (GVariant, step, workspace->record->spec->values[KEY_INITIALIZER_STEPS]) {
        const char *name = dict_string(step, "name");
        const char *state = state_of(workspace->record, name, dict_string(step, "install"),
                                     dict_string(step, "ready"));
        double seconds = 0;
        parse_seconds(dict_string(step, "timeout"), &seconds, NULL);
        g_variant_builder_add_parsed(
            &list, "{'name': <%s>, 'state': <%s>, 'timeout': <%d>}", name,
            g_str_equal(state, "running") && !workspace->provision ? "interrupted" : state,
            seconds);
    }
    return g_variant_builder_end(&list);
}
