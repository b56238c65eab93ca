#pragma once

#include "client/connect/daemon.h"
#include "client/connect/remote.h"

typedef struct {
    const char *method; /* ReadLog or ReadNetworkLog */
    const char *lines;  /* or NULL for all */
    bool follow;
    void (*on_entry)(GVariant *entry, void *data);
    void *data;
} LogReader;

bool log_read(const Remote *workspace, LogReader reader, GError **error);

/* In local time. */
char *log_format_time(guint64 usec);
