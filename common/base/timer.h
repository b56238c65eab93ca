#pragma once

#include "common/base/cleanup.h"

/* Sets a one-shot timer on the default loop, in place of whatever `source` held. */
static inline void timer_set(sd_event_source **source, guint64 delay_usec,
                             sd_event_time_handler_t handler, void *data) {
    g_autoptr(sd_event) loop = NULL;
    source_clear(source);
    /* Only a lack of memory can fail here, and GLib ends the program on that too. */
    if (sd_event_default(&loop) < 0 ||
        sd_event_add_time_relative(loop, source, CLOCK_MONOTONIC, delay_usec, 1000, handler, data) <
            0)
        g_error("cannot set a timer");
}
