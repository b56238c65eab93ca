/* The input is a project file, taken as far as a plan. */
#include "client/project/project-file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(YamlNode) root = yaml_parse("file", (const char *)data, size, &error);
    g_autoptr(GPtrArray) entries = stack_entries_new();
    g_autoptr(Spec) spec =
        root ? project_file_parse("file", root, warnings, entries, &error) : NULL;
    assert_explained(spec != NULL, error);
    if (!spec)
        return 0;
    assert_spec_survives(spec);
    FOR_EACH (StackEntry, entry, entries)
        assert_spec_survives(entry->spec);
    g_autoptr(Policy) policy = policy_new_default();
    g_autoptr(Plan) plan = plan_for_ana(spec, policy, &error);
    assert_explained(plan != NULL, error);
    if (plan) {
        g_autoptr(GVariant) shown = g_variant_ref_sink(plan_describe(plan));
        g_autofree char *text = g_variant_print(shown, false);
        g_assert_true(text_is_valid(text));
    }
    return 0;
}
