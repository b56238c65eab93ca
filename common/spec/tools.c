/* The texts are for a model to read. */

#include "common/spec/tools.h"

/* clang-format off */
#define COMMAND {"command", KIND_TEXT, true, "Shell text, for bash"}
#define CWD {"cwd", KIND_TEXT, false, "A folder in the project; by default its top"}
#define PATH {"path", KIND_TEXT, true, "Relative to the project, or absolute inside the workspace"}
#define MONITOR {"id", KIND_TEXT, true, "As monitor_start gave it"}
#define REPOSITORY {"path", KIND_TEXT, false, "The repository's folder, if there are several"}

const Tool tools[TOOL_COUNT] = {
    [TOOL_RUN] = {"run", "Run", TRAIT_DESTROYS | TRAIT_REACHES_OUT | TRAIT_GUARDED,
        "Run a shell command in the sandboxed workspace. Gives its exit code, its duration and the "
        "last 30,000 characters of its output. All that it started ends with it: use "
        "monitor_start for a server.",
        {COMMAND, CWD, {"timeout", KIND_SECONDS, false, "Seconds; by default the workspace's limit"}}},
    [TOOL_MONITOR_START] = {"monitor_start", "MonitorStart",
        TRAIT_DESTROYS | TRAIT_REACHES_OUT | TRAIT_GUARDED,
        "Start a command in the background, such as a dev server. Gives its id.", {COMMAND, CWD}},
    [TOOL_MONITOR_POLL] = {"monitor_poll", "MonitorPoll", TRAIT_READS_ONLY,
        "Give a background command's state, and its output since the last poll.", {MONITOR}},
    [TOOL_MONITOR_STOP] = {"monitor_stop", "MonitorStop", TRAIT_DESTROYS,
        "End a background command and all that it started. Gives its last output.", {MONITOR}},
    [TOOL_READ_FILE] = {"read_file", "ReadFile", TRAIT_READS_ONLY | TRAIT_SHOWS_FILES,
        "Read a text file, with line numbers.",
        {PATH, {"offset", KIND_COUNT, false, "The first line's number; by default 1"},
         {"limit", KIND_COUNT, false, "How many lines; by default 2000"}}},
    [TOOL_WRITE_FILE] = {"write_file", "WriteFile", TRAIT_DESTROYS,
        "Create or replace a file, atomically. Makes missing folders, and keeps an existing file's "
        "mode and line ends.",
        {PATH, {"content", KIND_TEXT, true, "The whole new text", .is_content = true}}},
    [TOOL_EDIT_FILE] = {"edit_file", "EditFile", TRAIT_DESTROYS,
        "Replace one piece of text in a file, atomically. It must occur exactly once.",
        {PATH, {"old_text", KIND_TEXT, true, "The exact text, without line numbers", .is_content = true},
         {"new_text", KIND_TEXT, true, "What takes its place", .is_content = true}}},
    [TOOL_LIST_FILES] = {"list_files", "ListFiles", TRAIT_READS_ONLY,
        "List a folder as a tree of up to 1000 entries.",
        {{"path", KIND_TEXT, false, "The folder; by default the project"},
         {"depth", KIND_COUNT, false, "How many levels; by default 4"}}},
    [TOOL_SEARCH] = {"search", "Search", TRAIT_READS_ONLY | TRAIT_SHOWS_FILES,
        "Search the files' contents with ripgrep, leaving out what git ignores.",
        {{"pattern", KIND_TEXT, true, "A regular expression"},
         {"path", KIND_TEXT, false, "A file or folder; by default the project"},
         {"glob", KIND_TEXT, false, "Only files that match this, such as *.py"}}},
    [TOOL_GIT_CLONE] = {"git_clone", "GitClone", TRAIT_REACHES_OUT | TRAIT_GIT,
        "Clone a repository over https, with the owner's key for that host if there is one.",
        {{"url", KIND_TEXT, true, "An https URL"},
         {"path", KIND_TEXT, false, "The new folder; by default the repository's name"}}},
    [TOOL_GIT_PULL] = {"git_pull", "GitPull", TRAIT_REACHES_OUT | TRAIT_GIT,
        "Fast-forward the current branch to its upstream.", {REPOSITORY}},
    [TOOL_GIT_PUSH] = {"git_push", "GitPush", TRAIT_REACHES_OUT | TRAIT_GIT,
        "Push the current branch's commits, and set its upstream. It never forces. A plain git "
        "push has no key.", {REPOSITORY}},
    [TOOL_STATUS] = {"status", "Status", TRAIT_READS_ONLY,
        "Describe the workspace: what it may write and reach, its limits and use, its disk, "
        "toolchains and repositories."},
    [TOOL_WIPE] = {"wipe", "Wipe", TRAIT_DESTROYS,
        "Delete everything in the work folder of a workspace that has no project of the host's.",
        {{"confirm", KIND_TEXT, true, "Must be the word wipe"}}},
};
/* clang-format on */

const Tool *tool_find(const char *name) {
    for (const Tool *tool = tools; tool < tools + TOOL_COUNT; tool++)
        if (g_str_equal(tool->name, name))
            return tool;
    return NULL;
}

GStrv tool_names(void) {
    GStrv names = g_new0(char *, TOOL_COUNT + 1);
    for (ToolId id = 0; id < TOOL_COUNT; id++)
        names[id] = g_strdup(tools[id].name);
    return names;
}
