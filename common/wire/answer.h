/* How a short-lived helper answers the daemon: one variant on stdout, holding either its result
 * or an error. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "common/base/error.h"

/* Whatever it waits on, a helper ends by itself before a D-Bus client gives up. */
enum { HELPER_SECONDS_MAX = 20 };

/* Returns the exit status. */
static inline int helper_answer(GVariant *result, const GError *error) {
    g_autoptr(GVariant) answer =
        g_variant_ref_sink(g_variant_new_variant(result ? result : error_to_variant(error)));
    size_t written = fwrite(g_variant_get_data(answer), g_variant_get_size(answer), 1, stdout);
    return written == 1 && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
