/* The gate is a workspace's only way out, and the way in for its published ports. It runs outside
 * the workspace with no privilege, on sockets that the keeper made inside. */
#pragma once

#include "common/plan/net-policy.h"
#include "common/wire/channel.h"

typedef struct {
    sd_event *loop;
    int keeper;
    uid_t owner;
    GVariant *network; /* the plan's */
    NetPolicy *policy;
} Gate;

extern Gate gate;

/* Whether this destination is reached through the administrator's proxy. */
bool goes_through_proxy(Destination destination);

/* For a place that the owner opened by other means: whether a deny rule closes it even so. If one
 * does, this reports it. */
bool is_denied_by_rule(Destination destination);

/* report.c: tells the keeper, which tells the journal and the running commands. */
void report(const char *host, unsigned port, Verdict verdict);
/* Bytes from the workspace's side and to it; the keeper hears of them soon after. */
void report_traffic(size_t sent, size_t received);

/* grants.c: which names gave this workspace each address. */
void grant_add(const Address *address, const char *name);
/* Of strings, the latest last; or NULL. */
GPtrArray *grant_names(const Address *address);
/* For a name that only the proxy can resolve. */
Address grant_stand_in(const char *name);
bool grant_is_stand_in(const Address *address);

/* dns.c */
void dns_serve_datagram(int socket);
/* Takes the connection. */
void dns_serve_stream(int connection);

/* outbound.c. Takes the connection. */
void outbound_serve(int connection);
/* After a change of policy. */
void outbound_judge_again(void);

/* ports.c. They take what they need from the message. */
void ports_serve_published(Message *message);
void ports_serve_host_port(Message *message);
/* After a change of settings: ends the connections of ports that are no longer open. */
void ports_close_withdrawn(void);

/* keys.c */
void keys_serve(Message *message);

/* upstream.c. After a change of policy. */
void upstream_judge_again(void);
