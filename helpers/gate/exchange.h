/* One request on a credential's URL, and its reply. The request is read whole, and the reply is
 * passed on as it comes. */
#pragma once

#include <microhttpd.h>

#include "common/base/cleanup.h"

typedef struct {
    const char *secret;
    const char *upstream;
    const char *header; /* "Name", or "Name: Prefix" */
    const char *key;    /* NULL if the secret cannot be used */
    void (*wake)(void); /* asks for the server to be run again */
} Credential;

/* libmicrohttpd's three callbacks. The first takes a Credential. */
void *exchange_new(void *credential, const char *target, struct MHD_Connection *connection);
enum MHD_Result exchange_advance(void *unused, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *body,
                                 size_t *size, void **exchange);
void exchange_free(void *unused, struct MHD_Connection *connection, void **exchange,
                   enum MHD_RequestTerminationCode why);
