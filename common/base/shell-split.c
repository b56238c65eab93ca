#include "common/base/shell-split.h"

#include <string.h>

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

typedef struct {
    const char *at;
    GPtrArray *parts;
    ShellPart *part; /* or NULL between two */
    GString *word;   /* likewise */
    bool word_expands;
    bool word_is_target; /* of a redirection */
    const char *obstacle;
} Splitter;

static void part_free(void *part) {
    g_ptr_array_unref(((ShellPart *)part)->words);
    g_free(part);
}

static void obstruct(Splitter *splitter, const char *obstacle) {
    splitter->obstacle = splitter->obstacle ? splitter->obstacle : obstacle;
}

static void begin_word(Splitter *splitter) {
    if (!splitter->part) {
        splitter->part = g_new0(ShellPart, 1);
        splitter->part->words = g_ptr_array_new_null_terminated(4, g_free, true);
        g_ptr_array_add(splitter->parts, splitter->part);
    }
    if (!splitter->word)
        splitter->word = g_string_new(NULL);
}

static void take(Splitter *splitter) {
    begin_word(splitter);
    g_string_append_c(splitter->word, *splitter->at++);
}

static void end_word(Splitter *splitter) {
    if (!splitter->word)
        return;
    ShellPart *part = splitter->part;
    g_autofree char *word = g_string_free(g_steal_pointer(&splitter->word), false);
    if (!splitter->word_is_target) {
        part->certain += part->certain == part->words->len && !splitter->word_expands;
        g_ptr_array_add(part->words, g_steal_pointer(&word));
    }
    splitter->word_expands = splitter->word_is_target = false;
}

/* Only $NAME, ${NAME} and the likes of $? run nothing. */
static void read_dollar(Splitter *splitter, bool quoted) {
    const char *next = splitter->at + 1;
    while (g_str_has_prefix(next, "\\\n"))
        next += 2;
    bool is_plain_braces = *next == '{' && next[1 + strspn(next + 1, NAME_CHARACTERS)] == '}';
    if (*next && strchr(quoted ? "([{" : "([{'\"", *next) && !is_plain_braces)
        obstruct(splitter, "a substitution");
    take(splitter);
    if (*next && strchr(NAME_CHARACTERS "{?@*#$!-", *next))
        splitter->word_expands = splitter->part->has_variable = true;
}

static void read_backslash(Splitter *splitter, bool quoted) {
    char next = splitter->at[1];
    if (next == '\n') {
        splitter->at += 2;
        return;
    }
    splitter->at += next && (!quoted || strchr("$`\"\\", next));
    take(splitter);
}

static void read_quoted(Splitter *splitter) {
    char quote = *splitter->at++;
    begin_word(splitter);
    while (*splitter->at && *splitter->at != quote) {
        if (quote == '"' && *splitter->at == '`')
            obstruct(splitter, "a substitution");
        if (quote == '"' && *splitter->at == '$')
            read_dollar(splitter, true);
        else if (quote == '"' && *splitter->at == '\\')
            read_backslash(splitter, true);
        else
            take(splitter);
    }
    if (*splitter->at)
        splitter->at++;
    else
        obstruct(splitter, "a quote that is not closed");
}

static void read_redirection(Splitter *splitter) {
    const GString *word = splitter->word;
    splitter->word_is_target |=
        word && word->len > 0 && !word->str[strspn(word->str, G_CSET_DIGITS)];
    end_word(splitter);
    if (g_str_has_prefix(splitter->at, "<<") || g_str_has_prefix(splitter->at, "<\\"))
        obstruct(splitter, "a here-document");
    splitter->at += *splitter->at == '&';
    splitter->at += strspn(splitter->at, "<>");
    splitter->at += *splitter->at == '&' || (*splitter->at == '|' && splitter->at[-1] == '>');
    /* After ">&-", which closes a descriptor, bash starts a new word at once. */
    bool closes = splitter->at[-1] == '&' && splitter->at[strspn(splitter->at, " \t")] == '-';
    const char *target = splitter->at + strspn(splitter->at, " \t");
    /* After ">&", bash expands a file's name twice. */
    if (splitter->at[-1] == '&' && !closes &&
        !strchr(" \t\n;&|<>", target[strspn(target, NAME_CHARACTERS "./")]))
        obstruct(splitter, "a quoted or expanded word after >&");
    if (closes)
        splitter->at = strchr(splitter->at, '-') + 1;
    splitter->word_is_target = !closes;
}

static void read_separator(Splitter *splitter) {
    char separator = *splitter->at++;
    if (strchr("()`", separator))
        obstruct(splitter, "a substitution or a subshell");
    end_word(splitter);
    splitter->word_is_target = false;
    splitter->part = NULL;
}

static void read_next(Splitter *splitter) {
    char next = *splitter->at;
    if (next == ' ' || next == '\t') {
        end_word(splitter);
        splitter->at++;
    } else if (next == '#' && !splitter->word) {
        splitter->at += strcspn(splitter->at, "\n");
    } else if (next == '<' || next == '>' || g_str_has_prefix(splitter->at, "&>")) {
        read_redirection(splitter);
    } else if (strchr(";&|\n()`", next)) {
        read_separator(splitter);
    } else if (next == '\'' || next == '"') {
        read_quoted(splitter);
    } else if (next == '\\') {
        read_backslash(splitter, false);
    } else if (next == '$') {
        read_dollar(splitter, false);
    } else {
        take(splitter);
        bool opens_braces = next == '{' && *splitter->at != '}';
        splitter->word_expands |= opens_braces || next == '*' || next == '?' ||
                                  (next == '[' && !g_ascii_isspace(*splitter->at));
        splitter->part->has_variable |= opens_braces;
    }
}

GPtrArray *shell_split(const char *text, const char **obstacle) {
    Splitter splitter = {text, g_ptr_array_new_with_free_func(part_free)};
    while (*splitter.at)
        read_next(&splitter);
    end_word(&splitter);
    *obstacle = splitter.obstacle;
    return splitter.parts;
}
