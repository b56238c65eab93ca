#include "daemon/keeper/notes.h"

#include "common/wire/exec.h"

enum { REFUSALS_MAX = 8 };

struct Notes {
    GPtrArray *open; /* of CommandNotes */
};

Notes *notes_new(void) {
    Notes *notes = g_new(Notes, 1);
    *notes = (Notes){g_ptr_array_new()};
    return notes;
}

CommandNotes *notes_open(Notes *notes, const char *command, bool is_check) {
    CommandNotes *own = g_new(CommandNotes, 1);
    *own = (CommandNotes){g_strdup(command), is_check, g_string_new(NULL),
                          g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(notes->open, own);
    return own;
}

void notes_close(Notes *notes, CommandNotes *own) {
    g_ptr_array_remove_fast(notes->open, own);
    g_free(own->command);
    g_string_free(own->lines, true);
    g_ptr_array_unref(own->refusals);
    g_free(own);
}

void notes_add(Notes *notes, const char *note) {
    FOR_EACH (CommandNotes, each, notes->open)
        exec_add_note(each->lines, note);
}

void notes_add_refusal(Notes *notes, const char *command, const char *note) {
    FOR_EACH (CommandNotes, each, notes->open) {
        bool is_meant = command ? g_str_equal(each->command, command) : !each->is_check;
        if (is_meant && each->refusals->len < REFUSALS_MAX &&
            !g_ptr_array_find_with_equal_func(each->refusals, note, g_str_equal, NULL))
            g_ptr_array_add(each->refusals, g_strdup(note));
    }
}
