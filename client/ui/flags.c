#include "client/ui/flags.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/ui/verbs.h"
#include "common/base/error.h"
#include "common/base/text.h"

static gboolean help_wanted;
static gboolean yes;

bool flags_say_yes(void) {
    return yes;
}

void flags_forget_yes(void) {
    yes = false;
}

GStrv flags_named_in(const char *help) {
    g_auto(GStrv) lines = g_strsplit(help, "\n", -1);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (char **line = lines; *line; line++) {
        const char *flag = g_str_has_prefix(*line, "  -") ? strstr(*line, "--") : NULL;
        size_t length = flag ? strcspn(flag, "= ") : 0;
        g_autofree char *name = flag ? g_strndup(flag, length + (flag[length] == '=')) : NULL;
        if (name)
            g_strv_builder_add(names, name);
    }
    return g_strv_builder_end(names);
}

GOptionContext *flags_new(const char *verb, const GOptionEntry *flags) {
    static const GOptionEntry help[] = {
        FLAG_SWITCH("yes", 'y', &yes, "Take yes for the answer to any question"),
        FLAG_SWITCH("help", 'h', &help_wanted, "Show this help"),
        {0}};
    g_autofree char *program = g_strconcat("cordon ", verb, NULL);
    g_set_prgname(program);
    GOptionContext *parser = g_option_context_new(verb_find(verb)->arguments);
    g_option_context_set_summary(parser, verb_find(verb)->summary);
    g_autoptr(GString) examples = g_string_new(verb_find(verb)->examples);
    g_string_replace(g_string_prepend(examples, "Examples:\n"), "\n", "\n  cordon ", 0);
    g_option_context_set_description(parser, examples->str);
    /* GLib's own --help prints through the locale. */
    g_option_context_set_help_enabled(parser, false);
    if (flags)
        g_option_context_add_main_entries(parser, flags, NULL);
    g_option_context_add_main_entries(parser, help, NULL);
    return parser;
}

void flags_fail(const char *verb, const char *problem) {
    g_autofree char *message = g_strdup_printf("%s\nUsage: cordon %s %s (--help lists its flags)",
                                               problem, verb, verb_find(verb)->arguments);
    message_print(message);
    /* From these, 2 would pass for the command's own status. */
    exit(g_strv_contains((const char *[]){"exec", "run", "shell", NULL}, verb) ? EXIT_CORDON_FAILED
                                                                               : EXIT_USAGE);
}

static bool names_devcontainer(const char *word) {
    return *word != '-' && (g_str_has_suffix(word, ".json") || g_str_has_suffix(word, ".jsonc") ||
                            strstr(word, ".devcontainer"));
}

static bool has_flag(GOptionContext *parser, const char *flag) {
    g_autofree char *help = g_option_context_get_help(parser, false, NULL);
    return strstr(help, flag) != NULL;
}

/* GLib's optional values would take a workspace's name or a command for the file. So the flag gets
 * an empty value, and loses it again if it turns out to be one of a command's own words. */
static bool parse(GOptionContext *parser, int *argc, char ***argv, GError **error) {
    static char bare[] = "--" DEVCONTAINER_FLAG;
    static char with_no_file[] = "--" DEVCONTAINER_FLAG "=";
    for (int i = 1; i < *argc; i++)
        if (g_str_equal((*argv)[i], bare) && has_flag(parser, bare) &&
            (i + 1 == *argc || !names_devcontainer((*argv)[i + 1])))
            (*argv)[i] = with_no_file;
    bool is_parsed = g_option_context_parse(parser, argc, argv, error);
    for (int i = 1; i < *argc; i++)
        if ((*argv)[i] == with_no_file)
            (*argv)[i] = bare;
    return is_parsed;
}

void flags_parse(GOptionContext *parser, int *argc, char ***argv) {
    g_autoptr(GError) error = NULL;
    if (!parse(parser, argc, argv, &error)) {
        const char *unknown = g_error_matches(error, G_OPTION_ERROR, G_OPTION_ERROR_UNKNOWN_OPTION)
                                  ? strstr(error->message, "--")
                                  : NULL;
        g_autofree char *help = g_option_context_get_help(parser, false, NULL);
        g_auto(GStrv) names = flags_named_in(help);
        const char *nearest = unknown ? text_nearest(unknown, (const char *const *)names) : NULL;
        /* Diagnoses and the manual name these two, and what looks nearest does something else. */
        if (unknown && (g_str_has_prefix(unknown, "--ro") || g_str_has_prefix(unknown, "--rw")) &&
            strcspn(unknown, "=") == strlen("--ro") && has_flag(parser, "--mount"))
            error_add_hint(&error, "Here, write --mount PATH:PATH:%.2s.", unknown + strlen("--"));
        else if (nearest)
            error_add_hint(&error, "Did you mean %.*s?", (int)strcspn(nearest, "="), nearest);
        flags_fail((*argv)[0], error->message);
    }
    if (help_wanted) {
        g_autofree char *help = g_option_context_get_help(parser, false, NULL);
        fputs(help, stdout);
        exit(EXIT_SUCCESS);
    }
}

void flags_parse_counted(GOptionContext *parser, int *argc, char ***argv, int fewest, int most) {
    flags_parse(parser, argc, argv);
    if (*argc - 1 < fewest)
        flags_fail((*argv)[0], "an argument is missing");
    if (*argc - 1 > most)
        flags_fail((*argv)[0], "too many arguments");
}

char **flags_parse_command(GOptionContext *parser, int argc, char **argv) {
    g_option_context_set_strict_posix(parser, true);
    flags_parse(parser, &argc, &argv);
    char **command = argv + (argc > 1 && g_str_equal(argv[1], "--") ? 2 : 1);
    if (!command[0])
        flags_fail(argv[0], "the command is missing");
    return command;
}

char **flags_split_at_dashes(int *argc, char **argv) {
    for (int i = 1; i < *argc; i++) {
        if (g_str_equal(argv[i], "--")) {
            *argc = i;
            return argv + i + 1;
        }
    }
    return NULL;
}

/* How many words the flag at `words` takes; 0 if it is not one of them. */
static int length_of_flag(const GOptionEntry *flags, char **words) {
    if (g_str_equal(*words, "--yes") || g_str_equal(*words, "-y"))
        return 1;
    g_auto(GStrv) parts = g_strsplit(*words, "=", 2);
    for (; flags->long_name && g_str_has_prefix(*words, "--"); flags++)
        if (g_str_equal(parts[0] + strlen("--"), flags->long_name))
            return flags->arg != G_OPTION_ARG_NONE && !parts[1] && words[1] ? 2 : 1;
    return 0;
}

char **flags_skip(const GOptionEntry *flags, char **words) {
    for (int length = 0; *words && (length = length_of_flag(flags, words)) > 0;)
        words += length;
    return words;
}

const char *flags_parse_name(const GOptionEntry *flags, int argc, char **argv) {
    g_autoptr(GOptionContext) parser = flags_new(argv[0], flags);
    flags_parse_counted(parser, &argc, &argv, 0, 1);
    return argc > 1 ? argv[1] : NULL;
}

bool confirm(const char *request, GError **error) {
    if (flags_say_yes())
        return true;
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO)) {
        g_set_error_literal(error, CORDON_ERROR, ERROR_REFUSED, request);
        return hint(error, "There is no terminal to ask at. Add --yes to go ahead.");
    }
    message_print(request);
    fputs("Go ahead? [y/N] ", stderr);
    char line[64] = "";
    g_autofree char *answer =
        g_strstrip(g_ascii_strdown(fgets(line, sizeof line, stdin) ? line : "", -1));
    return g_str_equal(answer, "y") || g_str_equal(answer, "yes") ||
           fail(error, ERROR_CANCELLED, "nothing was changed");
}
