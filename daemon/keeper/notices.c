/* The scanner's warnings, as untrusted text. Each is logged when it comes, and shown at a command's
 * end only if it still stands. */

#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/wire/exec.h"
#include "daemon/keeper/keeper.h"

static void notice_free(void *data) {
    g_autofree Notice *notice = data;
    g_free(notice->text);
    g_free(notice->key);
}

static void add(Keeper *keeper, const GPtrArray *old, Notice notice) {
    enum { TEXT_BYTES_MAX = 2400 };
    g_autofree char *cut = g_strndup(notice.text, TEXT_BYTES_MAX);
    notice.text = text_escape(cut);
    notice.key = g_strndup(notice.key, NAME_MAX);
    FOR_EACH (Notice, known, old) {
        if (g_str_equal(known->key, notice.key)) {
            notice.number = known->number;
            notice.is_shown = known->is_shown;
            notice.is_reminder = known->is_reminder;
        }
    }
    if (notice.number == 0 && !notice.is_reminder) {
        notice.number = ++keeper->scanner.notice_count;
        event_log(EVENT_FILE_PLANTED, keeper_subject(keeper), NULL, "%s", notice.text);
    }
    g_ptr_array_add(keeper->scanner.notices, g_memdup2(&notice, sizeof notice));
}

void notices_take(Keeper *keeper, GVariant *report) {
    g_autoptr(GVariant) list =
        g_variant_lookup_value(report, "notices", G_VARIANT_TYPE("a" NOTICE_FORMAT));
    if (!list)
        return;
    g_autoptr(GPtrArray) old = keeper->scanner.notices;
    keeper->scanner.notices = g_ptr_array_new_with_free_func(notice_free);
    for (size_t i = 0; i < MIN(g_variant_n_children(list), NOTICES_MAX); i++) {
        Notice notice = {0};
        gboolean is_told = false;
        gboolean is_held = false;
        g_variant_get_child(list, i, "(&s&sbb)", &notice.text, &notice.key, &is_told, &is_held);
        notice.is_shown = notice.is_reminder = is_told;
        notice.is_of_held_change = is_held;
        add(keeper, old, notice);
    }
    if (dict_bool(report, "more-notices"))
        add(keeper, old,
            (Notice){"more files have been planted than can be listed; trust none of the project's",
                     ""});
}

void notices_show(Keeper *keeper, guint64 known, GString *notes) {
    bool has_held_change = false;
    FOR_EACH (Notice, notice, keeper->scanner.notices) {
        if (notice->is_shown && notice->number <= known)
            continue;
        exec_add_note(notes, notice->text);
        notice->is_shown = notice->is_reminder = true;
        has_held_change |= notice->is_of_held_change;
    }
    if (has_held_change)
        g_string_prepend(notes, EXEC_HELD_LINE "\n");
}
