#include "client/create/signer.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "client/create/command.h"
#include "client/terminal/ssh-agent.h"
#include "common/base/variant.h"

bool signer_is_wanted(const WorkspaceProperties *properties) {
    return properties->owner_uid == geteuid() &&
           dict_bool(properties->spec, keys[KEY_CARRY_SIGNER].name);
}

int signer_lend(const Remote *workspace, const char *path, GError **error) {
    Command command = {workspace->name, .ssh_socket = path, .bus = workspace->bus};
    int listener = ssh_agent_check(error) ? command_make_listener(command, error) : -1;
    ssh_agent_allow_only_signing();
    if (listener >= 0)
        ssh_agent_forward(fcntl(listener, F_DUPFD_CLOEXEC, 0));
    return listener;
}

void signer_take_back(int listener) {
    if (listener >= 0)
        shutdown(listener, SHUT_RDWR);
    fd_clear(&listener);
}
