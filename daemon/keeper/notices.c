#include "daemon/keeper/notices.h"

#include "common/base/text.h"
#include "common/wire/exec.h"

typedef struct {
    char *text;
    char *key;
    guint64 number;
    bool is_of_held_change;
    bool is_shown;    /* by the start, or by a command's end */
    bool is_reminder; /* not even a start shows it again */
} Notice;

struct Notices {
    const Keeper *keeper;
    GPtrArray *standing; /* of Notice; NULL before the first scan has ended */
    guint64 count;
};

Notices *notices_new(const Keeper *keeper) {
    Notices *notices = g_new(Notices, 1);
    *notices = (Notices){keeper};
    return notices;
}

static void notice_free(void *data) {
    g_autofree Notice *notice = data;
    g_free(notice->text);
    g_free(notice->key);
}

static void add(Notices *notices, const GPtrArray *old, Notice notice) {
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
        notice.number = ++notices->count;
        event_log(EVENT_FILE_PLANTED, keeper_subject(notices->keeper), NULL, "%s", notice.text);
    }
    g_ptr_array_add(notices->standing, g_memdup2(&notice, sizeof notice));
}

void notices_take(Notices *notices, const ScanReport *report) {
    GVariant *list = report->notices;
    if (!list)
        return;
    g_autoptr(GPtrArray) old = notices->standing;
    notices->standing = g_ptr_array_new_with_free_func(notice_free);
    for (size_t i = 0; i < MIN(g_variant_n_children(list), NOTICES_MAX); i++) {
        Notice notice = {0};
        gboolean is_told = false;
        gboolean is_held = false;
        g_variant_get_child(list, i, "(&s&sbb)", &notice.text, &notice.key, &is_told, &is_held);
        notice.is_shown = notice.is_reminder = is_told;
        notice.is_of_held_change = is_held;
        add(notices, old, notice);
    }
    if (report->more_notices)
        add(notices, old,
            (Notice){"more files have been planted than can be listed; trust none of the project's",
                     ""});
}

guint64 notices_count(const Notices *notices) {
    return notices->count;
}

void notices_mark_shown(Notices *notices) {
    FOR_EACH (Notice, notice, notices->standing)
        notice->is_shown = true;
}

void notices_show(Notices *notices, guint64 known, GString *notes) {
    bool has_held_change = false;
    FOR_EACH (Notice, notice, notices->standing) {
        if (notice->is_shown && notice->number <= known)
            continue;
        exec_add_note(notes, notice->text);
        notice->is_shown = notice->is_reminder = true;
        has_held_change |= notice->is_of_held_change;
    }
    if (has_held_change)
        g_string_prepend(notes, EXEC_HELD_LINE "\n");
}

void notices_list(const Notices *notices, bool only_reminders, GStrvBuilder *texts) {
    FOR_EACH (Notice, notice, notices->standing)
        if (notice->is_reminder || !only_reminders)
            g_strv_builder_add(texts, notice->text);
}
