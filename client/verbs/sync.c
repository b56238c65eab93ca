/* With a host, cordon-ssh does this. */

#include "client/ui/verbs.h"

int verb_sync(int argc, char **argv) {
    gboolean pulls = false;
    flags_parse_name((const GOptionEntry[]){FLAG_PULL(&pulls), {0}}, argc, argv);
    flags_fail("sync",
               "it needs a remote host: cordon --host ssh://MACHINE sync, or " HOST_VARIABLE);
}
