#include "client/sources.h"

#include "common/error.h"
#include "common/path.h"
#include "common/text.h"

/* Links are resolved before "..", as the kernel does it. */
char *source_resolve(const char *source, const char *home, const char *base) {
    const char *in_home = path_below(source, "~");
    g_autofree char *absolute = in_home          ? g_build_filename(home, in_home, NULL)
                                : *source == '/' ? g_strdup(source)
                                                 : g_build_filename(base, source, NULL);
    return path_resolve(absolute);
}

static bool resolve_list(Spec *spec, KeyId id, const char *home, const char *base, GError **error) {
    if (!spec_has(spec, id))
        return true;
    g_autoptr(GVariant) written = g_variant_ref_sink(spec_value(spec, id));
    spec_unset(spec, id);
    FOR_EACH_CHILD (entry, written) {
        SpecEntry parts = spec_entry(entry);
        g_autofree char *source = source_resolve(parts.source, home, base);
        if (!text_is_valid(source))
            return fail(error, ERROR_INVALID_ARGUMENT, "%s: the path %s is not UTF-8",
                        keys[id].name, source);
        if (!spec_set(spec, keys[id].name,
                      g_variant_new("(sss)", source, parts.destination, parts.options), error))
            return false;
    }
    return true;
}

bool sources_resolve(Spec *spec, const char *home, const char *base, GError **error) {
    return resolve_list(spec, KEY_MOUNTS, home, base, error) &&
           resolve_list(spec, KEY_COPY, home, base, error);
}
