/* A header is its size, and then an a{sv}. */

#include "common/wire/git-exchange.h"

#include <sys/socket.h>

#include "common/base/file.h"
#include "common/base/quantity.h"
#include "common/base/variant.h"

#define HEADER_MAX (16 * MIB)

bool git_exchange_send(int socket, GVariant *header) {
    g_autoptr(GVariant) dict = g_variant_ref_sink(header);
    guint64 size = g_variant_get_size(dict);
    return file_write_all(socket, &size, sizeof size) &&
           file_write_all(socket, g_variant_get_data(dict), size);
}

GVariant *git_exchange_receive(int socket) {
    guint64 size = 0;
    if (recv(socket, &size, sizeof size, MSG_WAITALL) != sizeof size || size > HEADER_MAX)
        return NULL;
    char *data = g_malloc(size);
    g_autoptr(GBytes) bytes = g_bytes_new_take(data, size);
    return size == 0 || recv(socket, data, size, MSG_WAITALL) == (ssize_t)size
               ? variant_from_bytes(G_VARIANT_TYPE_VARDICT, bytes)
               : NULL;
}
