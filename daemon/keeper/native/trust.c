#include "daemon/keeper/native/trust.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/plan/answered.h"
#include "common/plan/trust.h"
#include "common/wire/trust-messages.h"
#include "daemon/keeper/native/owners-program.h"

#define TRUST_PROGRAM LIBEXEC_DIR "/cordon-trust"
enum { PATIENCE_SECONDS = 20, CAUSE_BYTES_MAX = 400 };

static int write_request(const Plan *plan) {
    g_auto(PlanNetwork) network = plan_network_read(plan->network);
    g_auto(GStrv) hosts = answered_hosts(plan->network);
    g_auto(GStrv) own_files = trust_own_files(plan);
    g_autoptr(GVariant) request = g_variant_ref_sink(
        trust_request_pack(&(TrustRequest){.workspace = plan->name,
                                           .hosts = (const char *const *)hosts,
                                           .ca_bundle = network.ca_bundle,
                                           .own_files = (const char *const *)own_files}));
    return variant_in_memory(request);
}

const int *trust_make_files(const Plan *plan, GError **error) {
    auto_fd request = write_request(plan);
    auto_fd errors = file_in_memory("", 0);
    int fds[TRUST_FIRST_FD + TRUST_FILE_COUNT] = {request, errors, errors};
    int *files = fds + TRUST_FIRST_FD;
    for (TrustFile file = 0; file < TRUST_FILE_COUNT; file++)
        files[file] = file_in_memory("", 0);
    pid_t child = fork();
    if (child == 0)
        owners_program_exec(plan->owner, TRUST_PROGRAM, NULL, fds, G_N_ELEMENTS(fds),
                            PATIENCE_SECONDS);
    int status = -1;
    if (child > 0 && waitpid(child, &status, WUNTRACED) > 0 && status == 0)
        return g_memdup2(files, TRUST_FILE_COUNT * sizeof *files);
    fd_clear_all(files, TRUST_FILE_COUNT);
    char said[CAUSE_BYTES_MAX + 1] = "";
    g_autofree char *cause = pread(errors, said, CAUSE_BYTES_MAX, 0) > 0
                                 ? text_escape(g_strchomp(g_strdelimit(said, "\n", ' ')))
                                 : NULL;
    error_set(error, ERROR_FAILED, "cannot make the workspace's certificates: %s",
              cause ? cause : TRUST_PROGRAM " failed");
    return NULL;
}

static bool show(int file, int root, const char *path, GError **error) {
    auto_fd copy = openat(root, path + 1, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return (copy >= 0 && sendfile(copy, file, &(off_t){0}, TRUST_FILE_BYTES_MAX) > 0) ||
           fail_errno(error, "cannot write %s", path);
}

bool trust_show_bundles(const int *files, int root, GError **error) {
    return show(files[TRUST_PEM], root, TRUST_BUNDLE, error) &&
           show(files[TRUST_JKS], root, TRUST_JAVA_STORE, error);
}
