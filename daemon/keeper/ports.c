#include "daemon/keeper/ports.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/error.h"
#include "common/base/timer.h"
#include "common/confine/netlink.h"
#include "common/plan/plan-network.h"
#include "common/spec/net-rule.h"
#include "common/wire/resident.h"

enum { AUTO_PORTS_MAX = 64 };
#define SCAN_USEC (G_USEC_PER_SEC / 10)

struct Ports {
    const Keeper *keeper;
    Site *site;
    Gate *gate;
    Notes *notes;
    GPtrArray *fixed;
    GPtrArray *found; /* by publish: auto */
    sd_event_source *scan_timer;
    bool scan_has_failed; /* the last time */
};

typedef struct {
    Ports *ports;
    const char *type; /* of the message to the gate */
    char *entry;      /* in the settings */
    Publication place;
    int fds[2];
    int key;        /* or -1 */
    char *variable; /* from which a credential's key is lent; or NULL */
    sd_event_source *sources[2];
} Port;

Ports *ports_new(Site *site, Gate *gate, Notes *notes) {
    Ports *ports = g_new(Ports, 1);
    *ports = (Ports){site->keeper, site, gate, notes};
    return ports;
}

static void close_port(Port *port) {
    source_clear(&port->sources[0]);
    source_clear(&port->sources[1]);
    fd_clear_all(port->fds, 2);
}

static void port_free(void *data) {
    Port *port = data;
    Spawner *spawner = port->ports->site->spawner;
    /* With views, the gate has its connections, and ends them. */
    if (!port->ports->keeper->has_views)
        spawner->hang_up(spawner, port);
    close_port(port);
    fd_clear(&port->key);
    g_free(port->variable);
    g_free(port->entry);
    g_free(port);
}

static bool is_published(const Port *port) {
    return g_str_equal(port->type, GATE_PUBLISHED);
}

/* A wildcard address takes loopback connections too, and there the owner is still checked. */
static bool is_on_loopback(int connection) {
    SocketAddress own = {.v6 = {0}};
    if (getsockname(connection, &own.any, &(socklen_t){sizeof own}) < 0)
        return true;
    Address address = address_from_socket(&own.any, NULL);
    return address_class(&address) == ADDRESS_NEVER;
}

static void dial(const Port *port, int *connection) {
    Spawner *spawner = port->ports->site->spawner;
    bool is_admitted = !is_on_loopback(*connection) ||
                       netlink_peer_uid(*connection) == port->ports->keeper->plan->owner->uid;
    if (!is_admitted || !spawner->dial(spawner, *connection, port->place.port, port))
        socket_reset(connection);
    fd_clear(connection);
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *data) {
    const Port *port = data;
    int fds[] = {accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK), -1, -1};
    size_t count = 1;
    if (fds[0] < 0)
        return 0;
    if (!port->ports->keeper->has_views && is_published(port)) {
        dial(port, &fds[0]);
        return 0;
    }
    /* The gate cannot make sockets inside, so it gets one of each family to connect. */
    while (is_published(port) && count < G_N_ELEMENTS(fds) &&
           (fds[count] = socket(count == 1 ? AF_INET : AF_INET6,
                                SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) >= 0)
        count++;
    if (port->key >= 0 && (fds[count] = fcntl(port->key, F_DUPFD_CLOEXEC, 0)) >= 0)
        count++;
    GateConnection connection = {port->entry, port->place.port,
                                 .only_owner = is_on_loopback(fds[0])};
    if (!gate_hand_over(port->ports->gate, port->type, &connection, fds, count))
        socket_reset(&fds[0]);
    fd_clear_all(fds, count);
    return 0;
}

/* A published port is in the host's network, which the keeper may have left. */
static int listen_for(const Port *port, const Address *address) {
    const Keeper *keeper = port->ports->keeper;
    unsigned number = port->place.host_port;
    if (!is_published(port) || keeper->sandbox[SANDBOX_NET] < 0)
        return listener_open(address, number, SOCK_STREAM);
    if (keeper->door_parts)
        return keeper->door_parts->listen_on_host(address, number);
    keeper_enter_network(keeper->host.network);
    int listener = listener_open(address, number, SOCK_STREAM);
    keeper_enter_network(keeper->sandbox[SANDBOX_NET]);
    return listener;
}

static bool bind_port(Port *port) {
    const Publication *place = &port->place;
    port->fds[0] = listen_for(port, place->has_address ? &place->address : &loopbacks[0]);
    if (port->fds[0] < 0 || place->has_address)
        return port->fds[0] >= 0;
    port->fds[1] = listen_for(port, &loopbacks[1]);
    /* There may be no IPv6, but localhost must not lead to somebody else's server there. */
    return port->fds[1] >= 0 || errno != EADDRINUSE;
}

static bool open_port(Port *port, GError **error) {
    const Keeper *keeper = port->ports->keeper;
    Site *site = port->ports->site;
    bool is_far = site->driver->listen && !is_published(port);
    if (is_far && (port->fds[0] = site->driver->listen(site, port->place.port, error)) < 0)
        return false;
    int failure = is_far || bind_port(port) ? 0 : errno;
    const char *where = is_published(port) ? "on the host" : "inside the workspace";
    if (failure == EADDRINUSE)
        return fail(error, ERROR_EXISTS, "port %u is already in use %s", port->place.host_port,
                    where) ||
               hint(error, is_published(port)
                               ? "Stop what uses it, or choose another with HOST_PORT:PORT."
                               : "Stop what uses it.");
    if (failure == EACCES)
        return fail(error, ERROR_REFUSED, "port %u on the host is for root only",
                    port->place.host_port) ||
               hint(error, "Choose a higher one with HOST_PORT:PORT, such as 8080:80.");
    for (size_t i = 0; i < 2 && !failure; i++)
        if (port->fds[i] >= 0)
            failure = -MIN(sd_event_add_io(keeper->loop, &port->sources[i], port->fds[i], EPOLLIN,
                                           on_connection, port),
                           0);
    return !failure || fail(error, ERROR_FAILED, "cannot open %s %s: %s", port->entry, where,
                            strerror(failure));
}

static Port *port_new(Ports *ports, const char *type, const char *entry, Publication place) {
    Port *port = g_new(Port, 1);
    *port = (Port){ports, type, g_strdup(entry), place, {-1, -1}, -1};
    return port;
}

static gboolean is_same(gconstpointer one, gconstpointer other) {
    const Port *a = one;
    const Port *b = other;
    return g_str_equal(a->type, b->type) && g_str_equal(a->entry, b->entry);
}

static void add_entries(Ports *ports, const char *type, const char *const *entries,
                        GPtrArray *wanted) {
    Publication place;
    for (size_t i = 0; entries[i]; i++)
        if (publication_parse(entries[i], &place, NULL))
            g_ptr_array_add(wanted, port_new(ports, type, entries[i], place));
}

static GPtrArray *wanted_by(Ports *ports, const PlanNetwork *settings) {
    GPtrArray *wanted = g_ptr_array_new_with_free_func(port_free);
    add_entries(ports, GATE_PUBLISHED, settings->publish, wanted);
    add_entries(ports, GATE_HOST_PORT, settings->host_ports, wanted);
    if (ports->site->driver->listen && !ports->site->has_own_proxy &&
        network_is_gated(ports->keeper->plan->network))
        g_ptr_array_add(wanted,
                        port_new(ports, GATE_PROXY, GATE_PROXY,
                                 (Publication){.host_port = PROXY_PORT, .port = PROXY_PORT}));
    FOR_EACH_CHILD (entry, settings->credentials) {
        g_auto(PlanCredential) credential = plan_credential_read(entry);
        if (!*credential.url_env)
            continue;
        g_autofree char *id = credential_id(entry);
        Publication place = {.host_port = credential.port, .port = credential.port};
        Port *port = port_new(ports, GATE_CREDENTIAL, id, place);
        port->variable = g_strdup(credential.variable);
        g_ptr_array_add(wanted, port);
    }
    return wanted;
}

/* It is published already, or is the keeper's own, which has the owner's uid behind a door. */
static bool is_accounted_for(const Ports *ports, unsigned number) {
    FOR_EACH (Port, port, ports->fixed)
        if (port->place.port == number)
            return true;
    return redirect_listens_on(ports->site->redirect, number);
}

static void warn(const Ports *ports, const GError *error) {
    g_autofree char *note =
        g_strdelimit(g_strconcat("cannot publish: ", error->message, NULL), "\n", ' ');
    event_log(EVENT_PORT_NOT_PUBLISHED, keeper_subject(ports->keeper), NULL, "%s", note);
    notes_add(ports->notes, note);
}

static void publish_found(Ports *ports, unsigned number) {
    Port *port = port_new(ports, GATE_PUBLISHED, PUBLISH_AUTO,
                          (Publication){.host_port = number, .port = number});
    g_autoptr(GError) error = NULL;
    /* One that fails is kept too, so that it is reported once. */
    g_ptr_array_add(ports->found, port);
    if (open_port(port, &error))
        return;
    fd_clear_all(port->fds, 2);
    warn(ports, error);
}

/* If the kernel cannot say, there are none, and so nothing stays published. */
static GHashTable *find_listening(Ports *ports) {
    g_autoptr(GError) error = NULL;
    GHashTable *listening = netlink_listening_ports(ports->keeper->plan->owner->uid, &error);
    if (!listening && !ports->scan_has_failed)
        warn(ports, error);
    ports->scan_has_failed = !listening;
    return listening ? listening : g_hash_table_new(NULL, NULL);
}

/* The kernel has no event for a new listener. */
static int scan(sd_event_source *source, uint64_t now, void *data) {
    Ports *ports = data;
    GPtrArray *found = ports->found;
    g_autoptr(GHashTable) listening = find_listening(ports);
    guint before = found->len;
    for (guint i = found->len; i-- > 0;)
        if (!g_hash_table_remove(listening,
                                 GUINT_TO_POINTER(((Port *)found->pdata[i])->place.port)))
            g_ptr_array_remove_index(found, i);
    guint kept = found->len;
    g_autoptr(GList) fresh = g_hash_table_get_keys(listening);
    for (const GList *each = fresh; each && found->len < AUTO_PORTS_MAX; each = each->next)
        if (!is_accounted_for(ports, GPOINTER_TO_UINT(each->data)))
            publish_found(ports, GPOINTER_TO_UINT(each->data));
    if (kept != before || kept != found->len)
        keeper_publish_soon(ports->keeper);
    timer_set(&ports->scan_timer, SCAN_USEC, scan, ports);
    return 0;
}

static bool has(GPtrArray *list, const Port *port, GEqualFunc like) {
    return list && g_ptr_array_find_with_equal_func(list, port, like, NULL);
}

static gboolean has_same_number(gconstpointer one, gconstpointer other) {
    return ((const Port *)one)->place.host_port == ((const Port *)other)->place.host_port;
}

/* All of them or none. One that is to go is closed first if its number is wanted. */
static bool open_new(const Ports *ports, GPtrArray *wanted, GError **error) {
    FOR_EACH (Port, old, ports->fixed)
        if (!has(wanted, old, is_same) && has(wanted, old, has_same_number))
            close_port(old);
    bool opened = true;
    FOR_EACH (Port, port, wanted)
        opened = opened && (has(ports->fixed, port, is_same) || open_port(port, error));
    if (opened)
        return true;
    g_ptr_array_set_size(wanted, 0);
    FOR_EACH (Port, old, ports->fixed) {
        g_autoptr(GError) failure = NULL;
        if (old->fds[0] < 0 && !open_port(old, &failure)) {
            close_port(old);
            warn(ports, failure);
        }
    }
    return false;
}

bool ports_apply(Ports *ports, GVariant *network, GError **error) {
    g_auto(PlanNetwork) settings = plan_network_read(network);
    g_autoptr(GPtrArray) wanted = wanted_by(ports, &settings);
    /* They may hold a port that is now asked for by number; the next scan brings back the rest. */
    g_clear_pointer(&ports->found, g_ptr_array_unref);
    ports->found = g_ptr_array_new_with_free_func(port_free);
    if (!open_new(ports, wanted, error))
        return false;
    gate_send_settings(ports->gate, network);
    if (ports->keeper->has_views)
        gate_watch_attempts(ports->gate, settings.host_ports);

    for (guint i = 0, old = 0; ports->fixed && i < wanted->len; i++) {
        if (g_ptr_array_find_with_equal_func(ports->fixed, wanted->pdata[i], is_same, &old)) {
            port_free(wanted->pdata[i]);
            wanted->pdata[i] = g_ptr_array_steal_index(ports->fixed, old);
        }
    }
    g_clear_pointer(&ports->fixed, g_ptr_array_unref);
    ports->fixed = g_steal_pointer(&wanted);
    source_clear(&ports->scan_timer);
    if (g_strv_contains(settings.publish, PUBLISH_AUTO))
        scan(NULL, 0, ports);
    return true;
}

bool ports_hold_key(Ports *ports, const char *variable, int key, GError **error) {
    FOR_EACH (Port, port, ports->fixed) {
        if (g_strcmp0(port->variable, variable) != 0)
            continue;
        fd_clear(&port->key);
        if ((port->key = fcntl(key, F_DUPFD_CLOEXEC, 0)) < 0)
            return fail_errno(error, "cannot hold the key");
    }
    return true;
}

GStrv ports_list_published(const Ports *ports) {
    GPtrArray *list = g_ptr_array_new_null_terminated(1, NULL, true);
    const GPtrArray *groups[] = {ports->fixed, ports->found};
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++)
        FOR_EACH (Port, port, groups[i])
            if (is_published(port) && port->fds[0] >= 0)
                g_ptr_array_add(list, publication_format(&port->place));
    return (GStrv)g_ptr_array_free(list, false);
}
