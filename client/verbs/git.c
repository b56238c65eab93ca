#include "client/connect/daemon.h"
#include "client/connect/remote.h"
#include "client/ui/flags.h"
#include "client/ui/verbs.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/plan/tool-request.h"
#include "common/spec/spec-entry.h"
#include "common/wire/bus-names.h"

static bool call(const Remote *workspace, const Tool *tool, const char *url, const char *path,
                 GError **error) {
    if (!text_is_valid(url) || !text_is_valid(path))
        return fail(error, ERROR_INVALID_ARGUMENT, "the URL or the path is not UTF-8");
    GVariantBuilder builder = DICT_BUILDER;
    dict_add(&builder, "by-owner", "b", true);
    dict_add(&builder, "path", "s", path);
    if (*url)
        dict_add(&builder, "url", "s", url);
    g_autoptr(GVariant) given = g_variant_ref_sink(g_variant_builder_end(&builder));
    g_autoptr(GVariant) reply =
        daemon_call(workspace->bus, workspace->path, INTERFACE_WORKSPACE, tool->method,
                    tool_method_arguments(tool, given), error);
    if (!reply)
        return false;
    g_autofree char *text = text_escape_except(spec_entry(reply).source, "\n\t");
    fputs(text, stdout);
    return true;
}

int verb_git(int argc, char **argv) {
    g_autofree char *path = NULL;
    g_autoptr(GOptionContext) parser = flags_new(
        "git", (const GOptionEntry[]){
                   FLAG_TEXT("path", &path, "DIR", "The repository's folder inside"), {0}});
    flags_parse_counted(parser, &argc, &argv, 1, 3);
    bool is_clone = argc > 2 && g_str_equal(argv[argc - 2], "clone");
    int action = argc - 1 - is_clone;
    g_autofree char *name = g_strconcat("git_", argv[action], NULL);
    const Tool *tool = tool_find(name);
    if (!tool || action > 2 || is_clone != (tool == &tools[TOOL_GIT_CLONE]))
        flags_fail("git", "end with clone URL, pull or push");
    g_autoptr(GError) error = NULL;
    g_auto(Remote) workspace = {0};
    if (remote_open(&workspace, action > 1 ? argv[1] : NULL, &error))
        call(&workspace, tool, is_clone ? argv[argc - 1] : "", path ? path : "", &error);
    return verb_result(error);
}
