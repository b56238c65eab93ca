/* When a service that has ended runs again, on any back end. */
#pragma once

static inline const char *service_state_after(const char *restart, int exit_code) {
    if (g_str_equal(restart, "always"))
        return "restarting";
    if (exit_code == 0)
        return "exited";
    return g_str_equal(restart, "never") ? "failed" : "restarting";
}

/* From half a second up to thirty. */
static inline guint64 service_pause_usec(unsigned quick_exits) {
    return quick_exits
               ? MIN((G_USEC_PER_SEC / 2ULL) << MIN(quick_exits - 1, 16), 30ULL * G_USEC_PER_SEC)
               : 0;
}
