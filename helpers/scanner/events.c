/* Turns what inotify reports into new looks at the entries that have changed. */

#include "helpers/scanner/events.h"

#include <dirent.h>

#include "helpers/scanner/held/holding.h"
#include "helpers/scanner/renames.h"
#include "helpers/scanner/state/covers.h"
#include "helpers/scanner/state/origin.h"
#include "helpers/scanner/state/planted.h"
#include "helpers/scanner/state/watches.h"
#include "helpers/scanner/survey.h"
#include "helpers/scanner/walk.h"

static void handle(const struct inotify_event *event) {
    survey_take_event(event);
    const Watch *known = watch_find(event->wd);
    if (event->mask & IN_Q_OVERFLOW) {
        walk_roots();
        holdings_outdate("");
    }
    if (known && known->folder.role == ROLE_COPY) {
        holdings_outdate(known->folder.path);
        known = NULL;
    }
    if (event->mask & IN_IGNORED)
        watch_forget(event->wd);
    if (!known || (event->mask & IN_IGNORED))
        return;
    /* A root that was closed has no watched parent to tell of its opening. */
    if (!known->name && event->len == 0) {
        if (scan.met_closed &&
            g_strv_contains((const char *const *)scan.rules->roots, known->folder.path))
            walk_roots();
        return;
    }
    /* Copies, since the walk may replace the entry. */
    g_autoptr(GPtrArray) changed = g_ptr_array_new_with_free_func(g_free);
    for (; known; known = known->next)
        g_ptr_array_add(changed,
                        watch_new(&known->folder, event->len > 0 ? event->name : known->name));
    FOR_EACH (Watch, watch, changed) {
        g_autofree char *path = watch_path(watch);
        if ((event->mask & IN_ISDIR) && (event->mask & (IN_DELETE | IN_MOVED_FROM)) &&
            access(path, F_OK) < 0)
            origin_forget(path);
        if (event->mask & IN_MOVED_FROM)
            renames_note_from(path, event->cookie);
        if (event->mask & IN_MOVED_TO)
            renames_note_to(path, event->cookie);
        if (watch->folder.role == ROLE_GIT && strstr(path, "/worktrees"))
            planted_doubt_pointers();
        holdings_outdate(path);
        walk_entry(&watch->folder, watch->name, DT_UNKNOWN);
    }
}

/* A long queue must not keep a secret waiting. */
static void handle_and_cover(const struct inotify_event *event) {
    handle(event);
    covers_flush();
}

void events_catch_up(void) {
    if (watch_take_events(handle_and_cover))
        renames_lift_covers();
}
