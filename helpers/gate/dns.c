#include "helpers/gate/dns.h"

#include <stdbool.h> /* before ldns, which otherwise defines a bool of its own */

#include <ldns/ldns.h>
#include <string.h>

#include "common/base/timer.h"
#include "common/confine/netlink.h"
#include "helpers/gate/gate.h"
#include "helpers/gate/grants.h"
#include "helpers/gate/report.h"
#include "helpers/gate/resolver.h"

/* Short, so that a program soon asks again after a change of policy or a restart of the gate. */
enum { TTL_SECONDS = 30, QUESTION_MAX = 1024, DATAGRAM_MAX = 512, STREAMS_MAX = 64 };
#define STREAM_USEC (10ULL * G_USEC_PER_SEC)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ldns_pkt, ldns_pkt_free)

typedef struct {
    int socket; /* its own copy, for a stream */
    bool is_stream;
    SocketAddress sender;
    socklen_t sender_length;
    ldns_pkt *reply;
    const ldns_rr *question;
    char *name;
} Query;

/* The reply, with as many of its records as fit; or NULL. If some do not, its flag tells the
 * program to ask again over TCP. */
static uint8_t *pack_reply(ldns_pkt *reply, size_t room, size_t *size) {
    ldns_rr_list *records = ldns_pkt_answer(reply);
    for (;;) {
        g_autofree uint8_t *wire = NULL;
        size_t count = ldns_rr_list_rr_count(records);
        if (ldns_pkt2wire(&wire, reply, size) != LDNS_STATUS_OK || (*size > room && count == 0))
            return NULL;
        if (*size <= room)
            return g_steal_pointer(&wire);
        size_t kept = count * room / *size;
        while (ldns_rr_list_rr_count(records) > kept)
            ldns_rr_free(ldns_rr_list_pop_rr(records));
        ldns_pkt_set_ancount(reply, kept);
        ldns_pkt_set_tc(reply, true);
    }
}

static void send_reply(const Query *query) {
    size_t size = 0;
    g_autofree uint8_t *wire =
        pack_reply(query->reply, query->is_stream ? UINT16_MAX : DATAGRAM_MAX, &size);
    uint16_t length = htons(size);
    if (wire && query->is_stream)
        sendmsg(
            query->socket,
            &(struct msghdr){.msg_iov = (struct iovec[]){{&length, sizeof length}, {wire, size}},
                             .msg_iovlen = 2},
            0);
    else if (wire)
        sendto(query->socket, wire, size, 0, &query->sender.any, query->sender_length);
}

static void finish(Query *query, ldns_pkt_rcode code) {
    ldns_pkt_set_rcode(query->reply, code);
    send_reply(query);
    if (query->is_stream)
        fd_clear(&query->socket);
    ldns_pkt_free(query->reply);
    g_free(query->name);
    g_free(query);
}

static void add_address(Query *query, const Address *address) {
    bool v4 = address_is_v4(address);
    size_t size = v4 ? sizeof(struct in_addr) : sizeof *address;
    if (ldns_rr_get_type(query->question) != (v4 ? LDNS_RR_TYPE_A : LDNS_RR_TYPE_AAAA))
        return;
    grant_add(address, query->name);
    ldns_rr *record = ldns_rr_clone(query->question);
    ldns_rr_set_question(record, false);
    ldns_rr_set_ttl(record, TTL_SECONDS);
    ldns_rr_push_rdf(record, ldns_rdf_new_frm_data(v4 ? LDNS_RDF_TYPE_A : LDNS_RDF_TYPE_AAAA, size,
                                                   address->s6_addr + sizeof *address - size));
    ldns_pkt_push_rr(query->reply, LDNS_SECTION_ANSWER, record);
}

static ldns_pkt_rcode code_of(const Answer *answer) {
    return answer->kind == ANSWER_FOUND          ? LDNS_RCODE_NOERROR
           : answer->kind == ANSWER_NO_SUCH_NAME ? LDNS_RCODE_NXDOMAIN
                                                 : LDNS_RCODE_SERVFAIL;
}

/* A host that the gate answers for needs its addresses too, though they are not open. */
static Verdict verdict_for_address(Destination to) {
    return net_policy_answers(gate.policy, to) ? FOR_CREDENTIAL : net_policy_check(gate.policy, to);
}

static bool choose_addresses(const char *name, const Answer *answer, GArray *chosen) {
    GArray *addresses = answer->addresses;
    if (addresses->len == 0 && answer->kind != ANSWER_NOT_ASKED &&
        goes_through_proxy((Destination){name})) {
        Address placeholder = grant_placeholder(name);
        g_array_append_val(chosen, placeholder);
    }
    Verdict verdict = {.allowed = addresses->len == 0};
    for (guint i = 0; i < addresses->len; i++) {
        const Address *address = &g_array_index(addresses, Address, i);
        Route route = netlink_route_to(address);
        Destination to = {name, address, .is_hosts_own = route == ROUTE_LOCAL};
        Verdict each = verdict_for_address(to);
        verdict = verdict.allowed ? verdict : each;
        /* Inside, every connection seems to succeed, so a program would not go on to the next
         * address if this one has no route. */
        if (each.allowed && (route != ROUTE_NONE || goes_through_proxy(to)))
            g_array_append_vals(chosen, address, 1);
    }
    if (!verdict.allowed)
        report(name, 0, verdict);
    return verdict.allowed;
}

bool dns_grant(const char *name, const Answer *answer, GArray *granted) {
    bool is_allowed = choose_addresses(name, answer, granted);
    for (guint i = 0; i < granted->len; i++)
        grant_add(&g_array_index(granted, Address, i), name);
    return is_allowed;
}

static void on_addresses(void *data, const Answer *answer) {
    Query *query = data;
    g_autoptr(GArray) chosen = g_array_new(false, false, sizeof(Address));
    bool is_allowed = choose_addresses(query->name, answer, chosen);
    for (guint i = 0; i < chosen->len; i++)
        add_address(query, &g_array_index(chosen, Address, i));
    finish(query, !is_allowed   ? LDNS_RCODE_NXDOMAIN
                  : chosen->len ? LDNS_RCODE_NOERROR
                                : code_of(answer));
}

/* `found` is the question as the resolver asked it, perhaps with a search domain. The program knows
 * only its own name for that. */
static void add_record(Query *query, const ldns_rr *found, const ldns_rr *original) {
    ldns_rr *record = ldns_rr_clone(original);
    if (found && ldns_dname_compare(ldns_rr_owner(record), ldns_rr_owner(found)) == 0) {
        ldns_rdf_deep_free(ldns_rr_owner(record));
        ldns_rr_set_owner(record, ldns_rdf_clone(ldns_rr_owner(query->question)));
    }
    ldns_pkt_push_rr(query->reply, LDNS_SECTION_ANSWER, record);
}

static void on_records(void *data, const Answer *answer) {
    Query *query = data;
    g_autoptr(ldns_pkt) upstream = NULL;
    if (answer->message && ldns_wire2pkt(&upstream, g_bytes_get_data(answer->message, NULL),
                                         g_bytes_get_size(answer->message)) == LDNS_STATUS_OK)
        for (size_t i = 0; i < ldns_rr_list_rr_count(ldns_pkt_answer(upstream)); i++)
            add_record(query, ldns_rr_list_rr(ldns_pkt_question(upstream), 0),
                       ldns_rr_list_rr(ldns_pkt_answer(upstream), i));
    finish(query, code_of(answer));
}

/* A short name must not be a way round a rule on the full one. */
static bool no_rule_denies(const char *name) {
    return !rules_find(gate.policy->admin_deny, (Destination){name}) &&
           !rules_find(gate.policy->deny, (Destination){name});
}

NameFilter dns_name_filter(void) {
    return gate.policy->admin_deny->len + gate.policy->deny->len > 0 ? no_rule_denies : NULL;
}

static void answer_question(Query *query) {
    NameFilter filter = dns_name_filter();
    ldns_rr_type type = ldns_rr_get_type(query->question);
    Verdict verdict = net_policy_check(gate.policy, (Destination){query->name});
    bool is_for_address = type == LDNS_RR_TYPE_A || type == LDNS_RR_TYPE_AAAA;
    if (is_for_address && verdict_for_address((Destination){query->name}).allowed) {
        resolve(query->name, RECORD_ADDRESSES, filter, on_addresses, query);
    } else if (!verdict.allowed) {
        /* Reverse look-ups are a program's habit, not a place that it wants to go. */
        if (type != LDNS_RR_TYPE_PTR)
            report(query->name, 0, verdict);
        finish(query, LDNS_RCODE_NXDOMAIN);
    } else if (type == 0 || type == LDNS_RR_TYPE_HTTPS || type == LDNS_RR_TYPE_SVCB ||
               (type >= LDNS_RR_TYPE_TKEY && type <= LDNS_RR_TYPE_ANY)) {
        /* These would bring keys that hide the TLS server name, or addresses that were not
         * checked. */
        finish(query, LDNS_RCODE_NOERROR);
    } else {
        /* No connection to this name may follow, yet a list of what was used needs it. */
        report(query->name, 0, verdict);
        resolve(query->name, (int)type, filter, on_records, query);
    }
}

static void serve(Query request, const uint8_t *wire, size_t size) {
    g_autoptr(ldns_pkt) asked = NULL;
    bool sound = ldns_wire2pkt(&asked, wire, size) == LDNS_STATUS_OK && !ldns_pkt_qr(asked) &&
                 ldns_pkt_get_opcode(asked) == LDNS_PACKET_QUERY &&
                 ldns_rr_list_rr_count(ldns_pkt_question(asked)) == 1;
    Query *query = g_memdup2(&request, sizeof request);
    query->reply = ldns_pkt_new();
    ldns_pkt_set_id(query->reply, size >= sizeof(uint16_t) ? LDNS_ID_WIRE(wire) : 0);
    ldns_pkt_set_flags(query->reply, LDNS_QR | LDNS_RD | LDNS_RA);
    if (!sound) {
        finish(query, LDNS_RCODE_FORMERR);
        return;
    }
    ldns_rr *question = ldns_rr_clone(ldns_rr_list_rr(ldns_pkt_question(asked), 0));
    ldns_pkt_push_rr(query->reply, LDNS_SECTION_QUESTION, question);
    query->question = question;
    g_autofree char *name = ldns_rdf2str(ldns_rr_owner(question));
    query->name = name ? host_name_normalize(name) : NULL;
    if (query->name && ldns_rr_get_class(question) == LDNS_RR_CLASS_IN)
        answer_question(query);
    else
        finish(query, LDNS_RCODE_NXDOMAIN);
}

void dns_serve_datagram(int socket) {
    uint8_t wire[QUESTION_MAX];
    Query query = {socket, .sender_length = sizeof query.sender};
    ssize_t size = recvfrom(socket, wire, sizeof wire, 0, &query.sender.any, &query.sender_length);
    if (size > 0)
        serve(query, wire, size);
}

typedef struct {
    int socket;
    sd_event_source *source, *timer;
    uint8_t bytes[sizeof(uint16_t) + QUESTION_MAX];
    size_t size;
} Stream;

static unsigned streams;

static int close_stream(sd_event_source *source, uint64_t now, void *data) {
    Stream *stream = data;
    streams--;
    source_clear(&stream->source);
    source_clear(&stream->timer);
    fd_clear(&stream->socket);
    g_free(stream);
    return 0;
}

static int on_stream(sd_event_source *source, int fd, uint32_t events, void *data) {
    Stream *stream = data;
    size_t wanted =
        sizeof(uint16_t) + (stream->size < sizeof(uint16_t) ? 0 : ldns_read_uint16(stream->bytes));
    ssize_t size = wanted > sizeof stream->bytes
                       ? 0
                       : read(fd, stream->bytes + stream->size, wanted - stream->size);
    if (size <= 0)
        return close_stream(NULL, 0, stream);
    stream->size += size;
    if (stream->size == wanted && wanted > sizeof(uint16_t)) {
        stream->size = 0;
        serve((Query){dup(fd), .is_stream = true}, stream->bytes + sizeof(uint16_t),
              wanted - sizeof(uint16_t));
    }
    return 0;
}

void dns_serve_stream(int connection) {
    Stream *stream = g_new0(Stream, 1);
    stream->socket = connection;
    timer_set(&stream->timer, STREAM_USEC, close_stream, stream);
    if (++streams > STREAMS_MAX ||
        sd_event_add_io(gate.loop, &stream->source, connection, EPOLLIN, on_stream, stream) < 0)
        close_stream(NULL, 0, stream);
}
