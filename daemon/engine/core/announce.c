#include "daemon/engine/core/announce.h"

#include "common/wire/bus-message.h"
#include "common/wire/bus-names.h"
#include "daemon/engine/core/manager.h"

void broadcast(const char *path, const char *interface, const char *member, GVariant *values) {
    g_autoptr(GVariant) tuple = g_variant_ref_sink(values);
    g_autoptr(sd_bus_message) signal = NULL;
    if (manager.is_named &&
        sd_bus_message_new_signal(manager.bus, &signal, path, interface, member) >= 0 &&
        variant_append_all(signal, tuple) >= 0)
        sd_bus_send(NULL, signal, NULL);
}

void broadcast_added(const char *path, const char *interface, GVariant *properties) {
    broadcast(BUS_ROOT, INTERFACE_OBJECT_MANAGER, "InterfacesAdded",
              g_variant_new_parsed("(%o, {%s: %@a{sv}})", path, interface, properties));
}

void broadcast_changed(const char *path, const char *interface, GVariant *properties) {
    broadcast(path, INTERFACE_PROPERTIES, "PropertiesChanged",
              g_variant_new("(s@a{sv}as)", interface, properties, NULL));
}

void broadcast_removed(const char *path, const char *interface) {
    broadcast(BUS_ROOT, INTERFACE_OBJECT_MANAGER, "InterfacesRemoved",
              g_variant_new_parsed("(%o, [%s])", path, interface));
}
