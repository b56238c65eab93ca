/* The scanner finds the files to hide and to protect, and goes on watching for more. It runs as the
 * owner, and sees each mounted folder unmasked and read-only, at its path on the host. Whatever it
 * reads there may have been written by the workspace, so it follows no link to read a file, and
 * never lets git load a repository's configuration. */
#pragma once

#include "common/file-rules.h"
#include "daemon/support/scan-protocol.h"

typedef struct {
    GVariant *boundary;
    FileRules *rules;
    bool lists_only; /* for cordon explain: there is no keeper, and nothing is changed */
    bool starting;   /* nothing runs in the workspace yet */
    bool id_mapped;
    bool met_closed; /* see judge_closed() */
} Scan;

extern Scan scan;

typedef enum {
    ROLE_FILES,
    ROLE_GIT,          /* a repository's own folder, or one in it */
    ROLE_DEPENDENCIES, /* walked only for set-id files */
} Role;

/* Rules are interned strings, which say why something is covered. */
typedef struct {
    const char *path;
    Role role;
    const char *hidden_by; /* each file in it is hidden, one by one; or NULL */
    size_t hidden_length;  /* of the path of the hidden folder that it is, or is in */
    const char *protected_by;
    size_t protected_length; /* of the path of the protected folder that it is, or is in */
} Folder;

typedef struct {
    const Folder *folder;
    const char *name;
    char *path;
    mode_t mode;
    FileIdentity file;
    gint64 examined_at;
} Found;

/* main.c */
G_NORETURN void scan_fail(const char *fix, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Returns the answer's body. */
GVariant *keeper_ask(const char *type, GVariantBuilder *body);

/* walk.c */
void walk_roots(void);
/* `type` is a dirent's. */
void walk_entry(const Folder *folder, const char *name, unsigned char type);

/* judge.c. Each deals with something that a rule names, and that is no folder. */
void judge_secret(Found *found, const char *rule);
/* `top` is what gets protected: the file, or a folder that it is in. */
void judge_protected(Found *found, const char *top, const char *rule);
void judge_socket(const Found *found);
void judge_set_id(const Found *found);
/* A link where a pattern expects a folder, as .claude is for .claude/settings.json. */
void judge_linked_folder(Found *found);
/* Something that cannot be examined while the workspace runs, and so could be anything. */
void judge_closed(const char *path);

/* links.c: paths that a link or a setting leads to, and which so share its fate. */
void links_follow(const char *path, CoverKind kind, const char *rule);
bool links_may_name(const char *name);
const char *links_rule_for(const char *path, CoverKind kind);

/* watch.c */
/* `name` is NULL for the folder itself. */
void watch_add(const Folder *folder, const char *name);
/* Deals with the changes that have been reported so far. */
void watch_catch_up(void);

/* origin.c */
void origin_load(void);
void origin_save(void);
/* A file that the workspace wrote stays its own until its content changes in another way. It brings
 * `found` up to date, and is false if the file has gone. */
bool origin_find(Found *found, Origin *origin);
/* Without remembering the answer. */
Origin origin_ask(const Found *found);
/* Keeps a file of unknown origin so, across restarts, until its content changes. */
void origin_keep_doubt(const Found *found);
bool origin_has_own_within(const char *folder);
/* The path, and all below it. */
void origin_forget(const char *path);

/* covers.c */
typedef struct {
    char *path;
    CoverKind kind;
    const char *rule; /* NULL for one that is not shown */
    mode_t type;      /* of the stand-in */
    guint32 stand_in;
    FileIdentity file;
} Cover;

/* A new cover's stand-in is an empty file or folder, or for S_IFLNK is left to the caller. */
Cover *cover_add(const char *path, CoverKind kind, const char *rule, mode_t type);
const Cover *cover_find(const char *path);
char *cover_stand_in(const Cover *cover);
GList *covers_all(void);
unsigned covers_count(void);
void cover_mark_planted(const char *path, const char *top, bool certain);
void cover_unmark_planted(const char *path);
void covers_set_warning(const char *warning);
void covers_forget(const char *path);
/* Has the keeper mount the new ones. */
void covers_flush(void);
/* An a{sv}, or NULL if nothing has changed since the last. */
GVariantBuilder *covers_report(void);

/* git-files.c */
const char *git_rule_for(const Folder *folder, const char *name, bool is_folder);
bool git_may_name(const Folder *folder, const char *name);
/* For a file of the host's that git_rule_for() names. */
void git_protect(const Found *found, const char *rule);

/* git-config.c */
/* Gives the workspace its own copy of a repository's configuration. */
void git_config_cover(const char *path, const char *rule);
/* Protects the hooks and the other files that a configuration file names. */
void git_config_follow(const char *path);
/* Covers `path` with a link to the file of that name among the repository's private copies. */
void git_link_to_copy(const char *path, const char *repository, const char *rule);
void git_write_copy(const char *repository, const char *name, const char *text);

/* git-hidden.c */
void git_hidden_outdate(void);
/* For a file of git's that is not itself protected. */
void git_hidden_notice(const Found *found);
/* Keeps git from seeing the masks: see docs/files.md. */
void git_hidden_update(void);
/* A descriptor that is readable once that has more to do; -1 if all is done. */
int git_hidden_busy(void);

/* program.c */
/* Gives the output, or NULL if the program failed or took too long. */
GBytes *program_run(const char *const *argv, const char *input);
/* A new and empty folder, in place of the last one of that name. */
char *scratch_folder(const char *name);
void remove_tree(const char *path);
