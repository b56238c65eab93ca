#include <stdlib.h>

#include "client/connect/engine.h"
#include "client/connect/remote.h"
#include "client/create/command.h"
#include "client/ui/verbs.h"
#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/text.h"
#include "common/plan/abilities.h"
#include "common/plan/summary.h"

static void print_boundary_alone(const WorkspaceProperties *workspace, const char *reason) {
    g_auto(GStrv) lines = summary_lines(workspace->whole);
    for (char **line = lines; *line; line++)
        puts(*line);
    printf("There is no record of refusals, since %s.\n", reason);
}

/* The answer passes through the workspace, so it is untrusted. */
static bool ask_inside(const Remote *workspace, GError **error) {
    int exit_code = 0;
    g_autofree char *output =
        command_capture((Command){workspace->name, .cwd = "/", .bus = workspace->bus},
                        HOST_DIR INSIDE_PROGRAM " why", &exit_code, error);
    if (!output)
        return false;
    g_autofree char *text = text_escape_except(output, "\n");
    fputs(text, exit_code == 0 ? stdout : stderr);
    return exit_code == 0;
}

/* The record is kept by a keeper that builds the views itself. */
static bool keeps_refusals(const Remote *workspace, const char *backend) {
    if (!bus_is_engines(workspace->bus))
        return true;
    g_autoptr(GVariant) found = engine_probe(workspace->bus, backend, false, NULL);
    g_auto(KeeperProbe) probe = keeper_probe_read(found);
    return probe.abilities & ABILITY_LIVE_FILES;
}

int verb_why(int argc, char **argv) {
    g_autoptr(GOptionContext) parser = flags_new("why", (const GOptionEntry[]){{0}});
    flags_parse_counted(parser, &argc, &argv, 0, 1);
    const char *name = argc > 1 ? argv[1] : NULL;
    g_autoptr(GError) error = NULL;
    if (is_inside_workspace() && (!name || g_strcmp0(name, g_getenv("CORDON_WORKSPACE")) == 0)) {
        execv(own_path(INSIDE_PROGRAM), (char *[]){"cordon", "why", NULL});
        error_set_errno(&error, "cannot run %s", own_path(INSIDE_PROGRAM));
        return verb_result(error);
    }
    g_auto(Remote) workspace = {0};
    g_auto(WorkspaceProperties) properties = {0};
    if (!remote_open(&workspace, name, &error) ||
        !remote_properties(&workspace, &properties, &error))
        return verb_result(error);
    if (!g_str_equal(properties.state, "running"))
        print_boundary_alone(&properties, "it is not running");
    else if (!keeps_refusals(&workspace, properties.backend))
        print_boundary_alone(&properties, "its back end keeps none on this machine");
    else if (!ask_inside(&workspace, &error))
        return error ? verb_result(error) : EXIT_FAILURE;
    return EXIT_SUCCESS;
}
