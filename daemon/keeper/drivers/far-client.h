/* The program on this machine through which a far driver reaches its service, such as kubectl.
 * Each run of it dies with this process. Whatever it writes is untrusted, and is bounded. */
#pragma once

#include "common/base/error.h"
#include "common/base/process.h"

typedef struct {
    GStrv start;      /* of each command line */
    const char *peer; /* for an error, as in "the cluster" */
    /* Turns a failure into an error. `status` is its exit status, and `errors` its stderr's end. */
    void (*explain)(int status, const char *errors, GError **error);
    unsigned seconds;            /* for a whole call */
    unsigned stream_seconds;     /* for a stream's first byte */
    unsigned grace_milliseconds; /* to end by itself, once its stream has been closed */
} Client;

/* The same, with more words at the start. */
Client client_with(const Client *client, const char *const *words);
void client_clear(Client *client);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Client, client_clear)

struct json_t;

/* Runs it to its end, and gives its output; or NULL. `input` is a file, or -1 for none. */
char *client_call(const Client *client, const char *const *words, int input, GError **error);
/* The same with JSON as its input, or NULL. */
char *client_send_json(const Client *client, const char *const *words, const struct json_t *input,
                       GError **error);
/* And as its output too. Where it prints nothing, that is a JSON null. */
struct json_t *client_call_json(const Client *client, const char *const *words,
                                const struct json_t *input, GError **error);

/* One that keeps running, with a socket as its input and output. */
typedef struct {
    const Client *client;
    GPid pid; /* 0 if none runs */
    int socket, errors;
} Stream;

bool stream_start(Stream *stream, const Client *client, const char *const *words, GError **error);
/* Starts it, waits for its first byte, and gives a copy of its socket; or -1. */
int stream_open(Stream *stream, const Client *client, const char *const *words, GError **error);
/* For one whose output has ended: it ends the stream, and says why. Always false. */
bool stream_fail(Stream *stream, GError **error);
/* Gives its exit status; or -1 if none ran, or it had to be killed. */
int stream_end(Stream *stream);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stream, stream_end)

/* Waits so long for a child, and gives its exit status; or -1 if it had to be killed. */
int child_finish(GPid pid, unsigned milliseconds);
