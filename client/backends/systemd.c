/* The client talks to the daemon itself, so this row only says what that can do. */

#include "client/backends/backend.h"
#include "client/connect/daemon.h"

static bool probe(const Backend *backend, Abilities *abilities, GError **error) {
    g_autoptr(sd_bus) bus = daemon_connect(error);
    if (access("/sys/fs/cgroup/system.slice/memory.max", F_OK) < 0)
        *abilities &= ~ABILITY_LIMITS;
    return bus && daemon_wake(bus, error);
}

const Backend backend_systemd = {DAEMON_BACKEND, ABILITIES_ALL, probe};
