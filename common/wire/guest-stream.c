#include "common/wire/guest-stream.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(FRAME_FDS_MAX * sizeof(int))];
} Control;

void *allocate(size_t size) {
    void *memory = calloc(1, MAX(size, 1));
    if (!memory)
        abort();
    return memory;
}

Packet *packets_add(PacketQueue *queue, size_t size) {
    Packet *packet = allocate(sizeof *packet + size);
    packet->size = size;
    *(queue->first ? &queue->last->next : &queue->first) = packet;
    queue->last = packet;
    queue->size += sizeof *packet + size;
    return packet;
}

void packets_drop_first(PacketQueue *queue) {
    Packet *packet = queue->first;
    queue->first = packet->next;
    queue->size -= sizeof *packet + packet->size;
    fd_clear_all(packet->fds, packet->fd_count);
    free(packet);
}

void packets_clear(PacketQueue *queue) {
    while (queue->first)
        packets_drop_first(queue);
}

ssize_t socket_write(int fd, const void *bytes, size_t size, const int *fds, size_t fd_count) {
    size_t length = fd_count * sizeof(int);
    Control control = {.space = {0}};
    control.header = (struct cmsghdr){CMSG_LEN(length), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), fds, length);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = length ? &control : NULL,
                             .msg_controllen = length ? CMSG_SPACE(length) : 0};
    return sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t packets_write(PacketQueue *queue, int fd, bool is_socket) {
    Packet *packet = queue->first;
    const char *rest = packet->bytes + packet->written;
    size_t left = packet->size - packet->written;
    size_t fd_count = packet->written ? 0 : packet->fd_count;
    ssize_t size =
        is_socket ? socket_write(fd, rest, left, packet->fds, fd_count) : write(fd, rest, left);
    packet->written += MAX(size, 0);
    return size;
}

static ssize_t receive(int fd, void *bytes, size_t size, Frame *frame, int flags) {
    Control control = {.space = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen =
                                 CMSG_LEN((FRAME_FDS_MAX - frame->fd_count) * sizeof(int))};
    ssize_t got = recvmsg(fd, &message, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got >= 0 && CMSG_FIRSTHDR(&message) && control.header.cmsg_level == SOL_SOCKET &&
        control.header.cmsg_type == SCM_RIGHTS) {
        size_t length = control.header.cmsg_len - CMSG_LEN(0);
        memcpy(frame->fds + frame->fd_count, CMSG_DATA(&control.header), length);
        frame->fd_count += length / sizeof(int);
    }
    return got;
}

ssize_t socket_read(int fd, void *bytes, size_t size, Frame *frame) {
    return receive(fd, bytes, size, frame, 0);
}

ssize_t socket_peek(int fd, void *bytes, size_t size, Frame *frame) {
    return receive(fd, bytes, size, frame, MSG_PEEK);
}

/* It reads no further than the frame's end, so each descriptor is known to be this frame's. */
ReadResult frame_reader_read(FrameReader *reader) {
    const FrameHeader *header = &reader->header;
    Frame *frame = &reader->frame;
    while (!reader->body || reader->done < header->size) {
        char *at = (reader->body ? reader->body : (char *)&reader->header) + reader->done;
        size_t wanted = (reader->body ? header->size : sizeof *header) - reader->done;
        ssize_t size = reader->is_socket ? socket_read(reader->fd, at, wanted, frame)
                                         : read(reader->fd, at, wanted);
        if (size <= 0)
            return size < 0 && (errno == EAGAIN || errno == EINTR) ? READ_WAITS : READ_ENDED;
        reader->done += size;
        if (reader->body || reader->done < sizeof *header)
            continue;
        if (header->size > reader->body_max)
            return READ_ENDED;
        reader->body = allocate(header->size);
        reader->done = 0;
    }
    frame->type = header->type;
    frame->id = header->id;
    frame->value = header->value;
    frame->body = reader->body;
    frame->size = header->size;
    return frame->fd_count == header->passed ? READ_FRAME : READ_ENDED;
}

void frame_reader_clear(FrameReader *reader) {
    fd_clear_all(reader->frame.fds, reader->frame.fd_count);
    free(reader->body);
    *reader = (FrameReader){reader->fd, reader->is_socket, reader->body_max};
}
