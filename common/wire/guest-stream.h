/* Frames over a byte stream, for guest-link.h. It never blocks, and needs only the C library. */
#pragma once

#include <stdint.h>

#include "common/base/cleanup.h"

enum { FRAME_FDS_MAX = 12 };

typedef struct {
    uint16_t type;
    uint32_t id;
    int32_t value;
    const void *body;
    size_t size;
    int fds[FRAME_FDS_MAX];
    size_t fd_count;
} Frame;

/* On the wire, before each body. */
typedef struct {
    uint32_t size, id;
    int32_t value;
    uint16_t type;
    uint16_t passed;   /* descriptors, which come with its first byte */
    uint32_t tunneled; /* Tunneled entries, with which the body starts */
} FrameHeader;

/* Bytes that wait to be written. */
typedef struct Packet {
    struct Packet *next;
    size_t size, written;
    int fds[FRAME_FDS_MAX];
    size_t fd_count;
    char bytes[];
} Packet;

typedef struct {
    Packet *first, *last;
    size_t size;
} PacketQueue;

/* Gives a new last packet for the caller to fill. */
Packet *packets_add(PacketQueue *queue, size_t size);
void packets_drop_first(PacketQueue *queue);
void packets_clear(PacketQueue *queue);
/* Writes some of the first. As write() does, it gives -1 and sets errno. */
ssize_t packets_write(PacketQueue *queue, int fd, bool is_socket);

/* Like read() on a socket, but it adds the descriptors that came to `frame`. */
ssize_t socket_read(int fd, void *bytes, size_t size, Frame *frame);
/* The same, but it leaves them in the socket too. */
ssize_t socket_peek(int fd, void *bytes, size_t size, Frame *frame);
/* Like write(). It borrows the descriptors, which are at most FRAME_FDS_MAX. */
ssize_t socket_write(int fd, const void *bytes, size_t size, const int *fds, size_t fd_count);

typedef struct {
    int fd;
    bool is_socket;
    size_t body_max;
    FrameHeader header;
    size_t done; /* of the header and then the body */
    char *body;
    Frame frame;
} FrameReader;

typedef enum { READ_WAITS, READ_FRAME, READ_ENDED } ReadResult;

/* After READ_FRAME, the header and the frame last until frame_reader_clear(). A body that is too
 * large, or a descriptor that was lost, ends the stream. */
ReadResult frame_reader_read(FrameReader *reader);
void frame_reader_clear(FrameReader *reader);

/* Zeroed. Like GLib's, it ends the program if there is no memory. */
void *allocate(size_t size);
