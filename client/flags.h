/* A verb's command line. These end the program after --help, or on bad usage. */
#pragma once

#include "common/cleanup.h"

/* As bytes: GLib would convert a "string" flag through the locale. */
#define FLAG_TEXT(name, variable, placeholder, help)                                               \
    { name, 0, 0, G_OPTION_ARG_FILENAME, variable, help, placeholder }
#define FLAG_SWITCH(name, letter, variable, help)                                                  \
    { name, letter, 0, G_OPTION_ARG_NONE, variable, help, NULL }

/* `flags` ends with an empty entry, or is NULL. */
GOptionContext *flags_new(const char *verb, const GOptionEntry *flags);

/* Leaves the verb and its other arguments in argv. */
void flags_parse(GOptionContext *parser, int *argc, char ***argv);

/* The same, for a verb that takes from `fewest` to `most` arguments. */
void flags_parse_counted(GOptionContext *parser, int *argc, char ***argv, int fewest, int most);

/* Gives the command that follows the flags. */
char **flags_parse_command(GOptionContext *parser, int argc, char **argv);

/* For a verb that takes only NAME. */
const char *flags_parse_name(const GOptionEntry *flags, int argc, char **argv);

G_NORETURN void flags_fail(const char *verb, const char *problem);
