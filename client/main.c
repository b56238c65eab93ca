#include <fcntl.h>
#include <stdlib.h>

#include "client/verbs.h"
#include "common/error.h"
#include "common/own-path.h"

/* A closed one would be taken by the next pipe or socket. */
static void ensure_standard_descriptors(void) {
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            exit(EXIT_CORDON_FAILED);
}

int main(int argc, char **argv) {
    ensure_standard_descriptors();
    if (argc < 2) {
        verbs_print_help(stderr);
        return EXIT_USAGE;
    }
    if (g_str_equal(argv[1], "exec"))
        return verb_exec(argc - 1, argv + 1);
    execv(own_path(LIBEXEC_DIR "/cordon-verbs"), argv);
    g_autoptr(GError) error = NULL;
    error_set_errno(&error, "cannot run " LIBEXEC_DIR "/cordon-verbs");
    error_add_hint(&error, "Cordon must be installed: see its README.");
    return verb_result(error);
}
