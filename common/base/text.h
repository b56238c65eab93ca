/* Untrusted bytes as text that is safe for the bus, the journal and a terminal. */
#pragma once

#include <glib.h>

#include "common/base/cleanup.h"

/* Whether D-Bus can carry it: UTF-8 without the noncharacters that sd-bus refuses. */
bool text_is_valid(const char *text);

/* Replaces NULs and whatever text_is_valid() refuses with U+FFFD. */
char *text_from_bytes(const void *bytes, size_t size);

/* The last `characters` characters of `bytes`, as text_from_bytes() gives them. */
char *text_tail(const void *bytes, size_t size, size_t characters);

/* Shows control characters and invalid bytes as \n, \x1b and so on, except those in `keep`. */
char *text_escape_except(const char *text, const char *keep);

static inline char *text_escape(const char *text) {
    return text_escape_except(text, "");
}

/* The candidate that is the fewest edits away from `word`. */
const char *text_nearest(const char *word, const char *const *candidates);

/* The pieces of a list in which each ends with a NUL, as `find -print0` writes. `list` may be
 * NULL. */
GStrv text_split_at_nuls(GBytes *list);

/* For sorting a GPtrArray of strings. */
int strings_compare(const void *a, const void *b);

/* The end of a command's output, in bounded memory. */

typedef struct {
    GString *bytes; /* NULL until there are some */
    size_t characters;
} Tail;

void tail_add(Tail *tail, const void *bytes, size_t size);

/* At most `characters` characters, as text_from_bytes() gives them. */
char *tail_text(const Tail *tail);
void tail_clear(Tail *tail);
