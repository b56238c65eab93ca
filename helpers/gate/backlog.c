#include "helpers/gate/backlog.h"

#include <fcntl.h>

enum { PIPES_HELD_MAX = 8, PIPE_BYTES = 1024 * 1024, READ_BYTES = 16384 };

struct Pipe {
    int ends[2];
};

/* Each is empty: bytes left in one would go to another connection. */
static GQueue spare_pipes;
static unsigned pipes_held;

static Pipe *take_pipe(void) {
    Pipe *pipe = g_queue_pop_head(&spare_pipes);
    Pipe fresh;
    if (!pipe && pipe2(fresh.ends, O_CLOEXEC | O_NONBLOCK) == 0) {
        fcntl(fresh.ends[0], F_SETPIPE_SZ, PIPE_BYTES);
        pipe = g_memdup2(&fresh, sizeof fresh);
    }
    pipes_held += pipe != NULL;
    return pipe;
}

static void release_pipe(Backlog *backlog, bool is_empty) {
    Pipe *pipe = g_steal_pointer(&backlog->pipe);
    pipes_held--;
    if (is_empty) {
        g_queue_push_head(&spare_pipes, pipe);
    } else {
        fd_pair_clear(&pipe->ends);
        g_free(pipe);
    }
}

void backlog_clear(Backlog *backlog) {
    if (backlog->pipe)
        release_pipe(backlog, backlog->size == 0);
    g_clear_pointer(&backlog->bytes, g_byte_array_unref);
    backlog->size = 0;
}

ssize_t backlog_read(Backlog *backlog, int from) {
    guint8 bytes[READ_BYTES];
    ssize_t size = read(from, bytes, sizeof bytes);
    if (size > 0) {
        backlog->bytes =
            g_byte_array_append(backlog->bytes ? backlog->bytes : g_byte_array_new(), bytes, size);
        backlog->size += size;
    }
    return size;
}

ssize_t backlog_fill(Backlog *backlog, int from, size_t most) {
    backlog->pipe = take_pipe();
    ssize_t size = backlog->pipe
                       ? splice(from, NULL, backlog->pipe->ends[1], NULL, most, SPLICE_F_NONBLOCK)
                       : 0;
    if (size > 0) {
        backlog->size = size;
        return size;
    }
    if (size < 0 && errno != EAGAIN)
        return size;
    /* splice() stops for good at TCP's urgent mark, as if nothing more were there. */
    backlog_clear(backlog);
    return backlog_read(backlog, from);
}

static void move_to_memory(Backlog *backlog) {
    backlog->bytes = g_byte_array_set_size(g_byte_array_new(), backlog->size);
    if (read(backlog->pipe->ends[0], backlog->bytes->data, backlog->size) != (ssize_t)backlog->size)
        g_error("cannot empty a pipe");
    release_pipe(backlog, true);
}

ssize_t backlog_send(Backlog *backlog, int to) {
    ssize_t size =
        backlog->pipe
            ? splice(backlog->pipe->ends[0], NULL, to, NULL, backlog->size, SPLICE_F_NONBLOCK)
            : write(to, backlog->bytes->data + backlog->bytes->len - backlog->size, backlog->size);
    int failure = errno;
    backlog->size -= MAX(size, 0);
    if (backlog->size == 0)
        backlog_clear(backlog);
    else if (backlog->pipe && pipes_held > PIPES_HELD_MAX)
        move_to_memory(backlog);
    errno = failure;
    return size;
}
