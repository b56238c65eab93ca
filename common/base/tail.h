/* The end of a command's output, in bounded memory. */
#pragma once

#include <glib.h>

typedef struct {
    GString *bytes; /* NULL until there are some */
    size_t characters;
} Tail;

void tail_add(Tail *tail, const void *bytes, size_t size);

/* At most `characters` characters, as text_from_bytes() gives them. */
char *tail_text(const Tail *tail);
void tail_clear(Tail *tail);
