/* cordon-user-keeper: the keeper that a user's engine starts, with every driver but root's.
 *
 *   probe BACKEND        Writes a KeeperProbe, found by trying.
 *   run ID [fresh]       Builds and serves the workspace. It writes a byte to descriptor 3, and
 *                        closes that, once it listens. "fresh" is for Site.
 *   destroy ID BACKEND   Clears up after one that was killed.
 *   remove ID BACKEND    Deletes what the driver stores outside the workspace's folders.
 *   list BACKEND         Writes a FarRow for each of the user's workspaces there.
 *   volumes BACKEND VERB NAME   Writes FarVolumes: see far-volumes.h. */

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "common/base/file.h"
#include "common/base/names.h"
#include "common/wire/keeper-messages.h"
#include "common/wire/probe.h"
#include "daemon/keeper/drivers/drivers.h"
#include "daemon/keeper/drivers/far-volumes.h"
#include "daemon/keeper/run.h"

enum { READY_FD = 3 };

static const Driver *const drivers[] = {&driver_bubblewrap, &driver_local,
                                        &driver_podman,     &driver_docker,
                                        &driver_kubernetes, &driver_opensandbox};

static const Driver *find_driver(const char *name, GError **error) {
    for (size_t i = 0; i < G_N_ELEMENTS(drivers); i++)
        if (g_str_equal(drivers[i]->name, name))
            return drivers[i];
    error_set(error, ERROR_UNAVAILABLE, "this build has no driver for %s", name);
    return NULL;
}

/* It takes a floating one. */
static int print(GVariant *answer) {
    g_autoptr(GVariant) taken = g_variant_ref_sink(answer);
    return file_write_all(STDOUT_FILENO, g_variant_get_data(taken), g_variant_get_size(taken))
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}

static int probe(const char *name) {
    g_autoptr(GError) error = NULL;
    const Driver *driver = find_driver(name, &error);
    GVariantBuilder reasons = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    GVariantBuilder place = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    Probe found = {driver ? driver->abilities : 0, &reasons, &place};
    KeeperProbe answer = {.most = found.abilities};
    if (driver && (!driver->probe || driver->probe(driver, &found, &error)))
        answer.abilities = found.abilities;
    else
        answer.error = error_to_variant(error);
    answer.reasons = g_variant_builder_end(&reasons);
    answer.place = g_variant_builder_end(&place);
    return print(keeper_probe_pack(&answer));
}

static int list(const char *name) {
    g_autoptr(GError) error = NULL;
    const Driver *driver = find_driver(name, &error);
    g_auto(GVariantBuilder) builder = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    if (!driver || (driver->list && !driver->list(driver, &builder, &error))) {
        message_print(error->message);
        return EXIT_FAILURE;
    }
    return print(g_variant_builder_end(&builder));
}

static int volumes(const char *backend, const char *verb, const char *name) {
    g_autoptr(GError) error = NULL;
    const Driver *driver = find_driver(backend, &error);
    g_autoptr(GVariant) rows = driver ? far_volumes_do(driver, verb, name, &error) : NULL;
    return print(far_volumes_pack(&(FarVolumes){rows, error ? error_to_variant(error) : NULL}));
}

static void tell_engine(void) {
    file_write_all(READY_FD, "", 1);
    close(READY_FD);
}

/* For as long as it lives, so that an engine which cannot see this process leaves its files
 * alone. */
static bool show_presence(GError **error) {
    g_autofree char *path = runtime_path(KEEPERS_LOCK, NULL);
    const char *machine = g_get_host_name();
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return (file >= 0 && file_write_all(file, machine, strlen(machine) + 1) &&
            fcntl(file, F_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0) ||
           fail_errno(error, "cannot lock %s", path);
}

static int run(const char *id, bool is_fresh) {
    g_autoptr(GError) error = NULL;
    g_autofree char *path = runtime_path(id, "plan");
    g_autoptr(Plan) plan = plan_load(path, &error);
    const Driver *driver = plan ? find_driver(plan->backend, &error) : NULL;
    if (!driver || !show_presence(&error))
        keeper_fail(&(Keeper){id}, error);
    /* As systemd does for root's keeper. */
    struct rlimit files;
    signal(SIGPIPE, SIG_IGN);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    return keeper_run((KeeperRun){driver, id, .is_fresh = is_fresh, .on_listening = tell_engine});
}

static int clear_up(const char *id, const char *name, bool removes) {
    g_autoptr(GError) error = NULL;
    const Driver *driver = find_driver(name, &error);
    bool destroys = driver && driver->destroy && !(removes && driver->removal_needs_no_stop);
    if (driver && (!destroys || driver->destroy(driver, id, &error)) &&
        (!removes || !driver->remove || driver->remove(driver, id, &error)))
        return EXIT_SUCCESS;
    message_print(error->message);
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    const char *verb = argc > 2 ? argv[1] : "";
    bool has_id = argc > 2 && id_is_valid(argv[2]);
    if (argc == 3 && g_str_equal(verb, "probe"))
        return probe(argv[2]);
    if (argc == 3 && g_str_equal(verb, "list"))
        return list(argv[2]);
    if (argc == 5 && g_str_equal(verb, "volumes"))
        return volumes(argv[2], argv[3], argv[4]);
    bool is_fresh = argc == 4 && g_str_equal(argv[3], "fresh");
    if (argc == 3 + is_fresh && has_id && g_str_equal(verb, "run") && engine_is_users())
        return run(argv[2], is_fresh);
    if (argc == 4 && has_id && (g_str_equal(verb, "destroy") || g_str_equal(verb, "remove")))
        return clear_up(argv[2], argv[3], g_str_equal(verb, "remove"));
    message_print("this keeper is started by cordon-engine, not by hand");
    return EXIT_USAGE;
}
