/* Messages between Cordon's own processes, over a SOCK_SEQPACKET socket.
 * Each is an a{sv} with a "type", and may carry descriptors. A keeper outlives an upgrade, so
 * both sides ignore types and keys that they do not know. */
#pragma once

#include "common/base/cleanup.h"

enum { MESSAGE_FDS_MAX = 16 };

typedef struct {
    GVariant *body;
    int fds[MESSAGE_FDS_MAX];
    size_t fd_count;
} Message;

void message_clear(Message *message);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Message, message_clear)

bool message_is(const Message *message, const char *type);

/* Adds the type to `body`, a builder of a{sv} or NULL, and ends it. Never blocks. */
bool channel_send(int channel, const char *type, GVariantBuilder *body, const int *fds,
                  size_t fd_count, GError **error);

/* The same, and quicker, for a receiver that is known to be newer than 0.1.0. */
bool channel_send_short(int channel, const char *type, GVariantBuilder *body, const int *fds,
                        size_t fd_count, GError **error);

/* As the first, for an a{sv}, which may be floating. */
bool channel_send_dict(int channel, const char *type, GVariant *body, const int *fds,
                       size_t fd_count, GError **error);

/* False once the other side has gone. */
bool channel_receive(int channel, Message *message);
/* A larger one arrives with no type. */
bool channel_receive_up_to(int channel, size_t size_max, Message *message);

/* In a workspace's runtime folder. Only the keeper listens by itself. */
int channel_listen(const char *id, GError **error);
int channel_connect(const char *id, const char *name, GError **error);
