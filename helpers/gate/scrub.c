#include "helpers/gate/scrub.h"

#include <string.h>

size_t scrub(guint8 *bytes, size_t size, const char *key) {
    size_t length = strlen(key);
    if (size == 0 || length == 0)
        return size;
    for (guint8 *at = bytes; (at = memmem(at, bytes + size - at, key, length)); at += length)
        memset(at, '*', length);
    for (size_t held = MIN(length - 1, size); held > 0; held--)
        if (memcmp(bytes + size - held, key, held) == 0)
            return size - held;
    return size;
}
