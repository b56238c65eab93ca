/* cordon --complete WORD... prints a candidate a line for the last word, which may be empty. With
 * none, the shell completes a file's name. */

#include <stdlib.h>

#include "client/connect/daemon.h"
#include "client/connect/places.h"
#include "client/ui/flags.h"
#include "client/ui/verbs.h"
#include "common/base/host-paths.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/spec/spec-keys.h"

static void offer(const char *word, const char *candidate, const char *suffix) {
    g_autofree char *whole = g_strconcat(candidate, suffix, NULL);
    if (g_str_has_prefix(whole, word))
        puts(whole);
}

static void offer_workspaces(const char *word, const char *suffix) {
    g_autoptr(GPtrArray) list = workspaces_list(false, NULL);
    FOR_EACH (GVariant, each, list) {
        g_auto(WorkspaceProperties) properties = workspace_properties_read(each);
        g_autofree char *name = daemon_name_of(&properties);
        offer(word, name, suffix);
    }
}

/* `argument` is as in a verb's usage: NAME, [PATH|NAME] or start|stop. */
static void offer_argument(const char *word, const char *argument) {
    g_auto(GStrv) choices = g_strsplit_set(argument, "[]|", -1);
    for (char **choice = choices; *choice; choice++) {
        if (g_str_equal(*choice, "NAME"))
            offer_workspaces(word, "");
        else if (*word && (g_str_equal(*choice, "SOURCE") || g_str_equal(*choice, "DESTINATION")))
            offer_workspaces(word, ":");
        else if (g_ascii_islower(**choice))
            offer(word, *choice, "");
    }
}

static GStrv flags_of(const Verb *verb) {
    g_autoptr(GBytes) output = process_run(
        (const char *[]){own_path(LIBEXEC_DIR "/cordon-verbs"), verb->name, "--help", NULL}, NULL,
        "", 0);
    g_autofree char *help =
        output ? text_from_bytes(g_bytes_get_data(output, NULL), g_bytes_get_size(output))
               : g_strdup("");
    return flags_named_in(help);
}

/* Which of the verb's arguments the last word is; -1 if it is a flag's value, or in a command. */
static int position_of(char **words, GStrv flags) {
    int position = 0;
    for (; words[1]; words++) {
        g_autofree char *with_value = g_strconcat(*words, "=", NULL);
        bool takes_next = g_strv_contains((const char *const *)flags, with_value);
        if (g_str_equal(*words, "--") || (takes_next && !words[2]))
            return -1;
        position += **words != '-';
        words += takes_next;
    }
    return position;
}

static void offer_values(const char *word, const char *flag) {
    for (KeyId id = 0; id < KEY_COUNT; id++)
        if (g_str_has_prefix(flag, "--") && g_strcmp0(keys[id].flag, flag + strlen("--")) == 0)
            for (const char *const *choice = keys[id].choices; *choice; choice++)
                offer(word, *choice, "");
}

int verb_complete(int argc, char **argv) {
    const char *word = argv[argc - 1];
    const Verb *verb = argc > 2 ? verb_find(argv[1]) : NULL;
    if (argc == 2 || (argc == 3 && g_str_equal(argv[1], "help")))
        for (const char *const *name = verb_names; *name; name++)
            offer(word, *name, "");
    if (!verb)
        return EXIT_SUCCESS;
    g_auto(GStrv) flags = flags_of(verb);
    g_auto(GStrv) arguments = g_strsplit(verb->arguments, " ", -1);
    int position = position_of(argv + 2, flags);
    if (position < 0)
        offer_values(word, argv[argc - 2]);
    else if (*word == '-')
        for (char **flag = flags; *flag; flag++)
            offer(word, g_strdelimit(*flag, "=", '\0'), "");
    else if (position < (int)g_strv_length(arguments))
        offer_argument(word, arguments[position]);
    return EXIT_SUCCESS;
}
