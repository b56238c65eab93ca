#include "common/base/tail.h"

#include "common/base/text.h"

enum { BYTES_PER_CHARACTER = 4 };

void tail_add(Tail *tail, const void *bytes, size_t size) {
    size_t needed = (tail->characters + 1) * BYTES_PER_CHARACTER;
    tail->bytes =
        g_string_append_len(tail->bytes ? tail->bytes : g_string_new(NULL), bytes, (gssize)size);
    if (tail->bytes->len > 2 * needed)
        g_string_erase(tail->bytes, 0, (gssize)(tail->bytes->len - needed));
}

char *tail_text(const Tail *tail) {
    return tail->bytes ? text_tail(tail->bytes->str, tail->bytes->len, tail->characters)
                       : g_strdup("");
}

void tail_clear(Tail *tail) {
    if (tail->bytes)
        g_string_free(g_steal_pointer(&tail->bytes), true);
}
