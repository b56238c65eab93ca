/* The scanner finds the files to hide and to protect, and goes on watching for more. It runs as the
 * owner, and sees each mounted folder unmasked, at its path on the host. Whatever it
 * reads there may have been written by the workspace, so it follows no link to read a file, and
 * never lets git load a repository's configuration. */
#pragma once

#include "common/base/content.h"
#include "common/spec/file-rules.h"
#include "common/wire/scan-protocol.h"

#define SOCKET_RULE "it is a socket"
#define HOOKS_PATH_RULE "default: core.hooksPath"

typedef struct {
    GVariant *boundary;
    FileRules *rules;
    bool lists_only; /* for cordon explain: there is no keeper, and nothing is changed */
    bool starting;   /* nothing runs in the workspace yet */
    bool id_mapped;
    bool is_busy;        /* something may be running in the workspace */
    bool is_index_stale; /* git has written a file that a private copy has since taken over */
    bool met_closed;     /* see judge_closed() */
} Scan;

extern Scan scan;

typedef enum {
    ROLE_FILES,
    ROLE_GIT,          /* a repository's own folder, or one in it */
    ROLE_DEPENDENCIES, /* walked only for set-id files */
    ROLE_COPY,         /* only watched: part of the private copy of the path */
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

/* git remembers each file's inode and times, and stops if they change under it. So files are moved
 * and mounts are changed only while no git is at work. */
typedef enum {
    MOMENT_BUSY,   /* anything may be half written */
    MOMENT_REPORT, /* a command starts or ends and must be told how things stand, but git runs */
    MOMENT_CALM,
} Moment;

/* main.c */
/* Acts on all that has been heard of. */
void scan_update(Moment moment);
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
/* Whether it is, or is in, one of git's hooks or part of git's configuration. */
bool links_lead_from_git(const char *path);
/* Whether it is a link without which the next start would not find what to hide. */
bool links_lead_to_secret(const char *path);

/* places.c */
typedef enum { ACCESS_READ, ACCESS_REVIEWED, ACCESS_WRITE } Access;
/* The most that any mount allows for a path of the host's. */
Access place_access(const char *path);
/* NULL if none of the user's folders is mounted there. `access` is what every command has. */
char *place_on_host(const char *inside, Access *access);
/* Whether a mount has its source or its destination at or below that folder of the host's. */
bool place_holds_mount(const char *path);
bool place_root_is_repository(const char *root);
bool place_is_in_repository(const char *path);
bool place_is_hidden(const char *path, bool is_folder);
bool folder_has_entry(const char *folder, const char *name);

/* path-tree.c. Each table frees its paths. */
GTree *path_tree_new(GDestroyNotify free_value);
/* Copies of the path and of all below it, sorted; for "" that is all. */
GPtrArray *path_tree_within(GTree *tree, const char *path);
bool path_tree_remove_within(GTree *tree, const char *path);
/* The value for the path, or for the nearest folder above it; or NULL. */
void *path_tree_find_around(GTree *tree, const char *path);

/* renames.c */
/* Before its covers are forgotten. */
void renames_note_gone(const char *path);
void renames_note_from(const char *path, guint32 cookie);
void renames_note_to(const char *path, guint32 cookie);
void renames_lift_covers(void);

/* watch.c */
/* For a private copy of `top`, or a folder in it. False if it was watched already. */
bool watch_add_copy(const char *copy, const char *top);
/* `name` is NULL for the folder itself. */
void watch_add(const Folder *folder, const char *name);
/* In bytes of events. */
int watch_count_waiting(void);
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
/* What has been decided about a file of the workspace's. The ledger stores these characters. */
typedef enum {
    VERDICT_NONE = 0,
    VERDICT_HOSTS = '=', /* it counts as the host's from now on */
    VERDICT_HARMLESS = '+',
    VERDICT_REPORTED = '!',
} Verdict;
/* It stands until the content changes. */
void origin_keep(const char *path, const Content *content, Verdict verdict);
Verdict origin_find_verdict(const char *path, const Content *content);
/* By the ledger alone; a file in doubt counts. */
bool origin_is_own(const char *path);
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
    bool is_secret; /* a rule hides it */
    bool is_shown;  /* what the host has there can be read inside */
} Cover;

/* A new cover's stand-in is an empty file or folder, or for S_IFLNK is left to the caller. */
Cover *cover_add(const char *path, CoverKind kind, const char *rule, mode_t type);
Cover *cover_find(const char *path);
/* Of the path, or of the nearest folder above it; or NULL. */
Cover *cover_around(const char *path);
GPtrArray *covers_within(const char *path);
void cover_set_shown(Cover *cover, bool is_shown);
/* Has the keeper take away what it has mounted at a path that has no cover. */
void covers_lift(const char *path);
void covers_mount_again(const char *path);
char *cover_stand_in(const Cover *cover);
GList *covers_all(void);
unsigned covers_count(void);
void covers_set_warning(const char *warning);
void covers_forget(const char *path);
/* Has the keeper mount the new ones. */
void covers_flush(void);
/* An a{sv}, or NULL if nothing has changed since the last. */
GVariantBuilder *covers_report(bool with_notices);

/* notices.c */
typedef enum {
    NOTICE_PLANTED,
    NOTICE_REBASE,
    NOTICE_HELD,
    NOTICE_LEFT, /* the host's file, by a change that cannot be applied */
    NOTICE_WORKTREE,
    NOTICE_UNCOPIED,
} NoticeKind;
void notices_load(void);
/* The sentence starts with the path. It is told again only for another `version`. */
void notice_set(NoticeKind kind, const char *path, const char *version, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
void notice_clear(NoticeKind kind, const char *path);
/* For a file or folder that has gone. */
void notices_forget(const char *path);
bool notices_have_changed(void);
void notices_describe(GVariantBuilder *report);
void notices_mark_told(void);

/* planted.c */
/* `top` is the file, or the protected folder that it is in. */
void planted_mark(const Found *found, const char *top, const char *rule, bool is_certain);
void planted_mark_hidden(const Found *found, const char *rule);
void planted_mark_unexamined(const char *path);
void planted_unmark(const char *path);
void planted_forget(const char *path);
/* After a change to a worktree's record, to which they may lead. */
void planted_doubt_pointers(void);
bool planted_is_unjudged(const char *path);
/* Gives whether something waits for a calmer moment. */
bool planted_update(Moment moment);

/* holding.c */
/* With a private copy where it can, and otherwise by making it read-only. */
void holding_protect(const char *path, const char *rule, mode_t type);
/* Once the index has been read. */
void holding_take_hidden(const char *path, const char *rule, bool is_tracked);
/* If the hidden file has a private copy, this mounts that again. */
bool holding_keeps_hidden(const char *path);
/* After a change at, above or below that path of the host's. */
void holdings_outdate(const char *path);
void holdings_outdate_pending(void);
/* For git's shim, while no git is running. Gives whether they have changed. */
bool holdings_publish_twins(void);
/* Gives whether something waits for a calmer moment. */
bool holdings_update(Moment moment);

/* mount-points.c */
void mount_points_make(void);
void mount_points_leave(void);

/* git-pointers.c */
bool git_is_pointer(const char *path);
bool git_is_sample_hook(const char *path);
/* For one that the workspace wrote. It may rewrite it with the host's paths. */
Verdict git_judge_pointer(const char *path, const Content *content);
/* NULL unless the folder is a worktree's record in one of the host's repositories. */
char *git_repository_of_record(const char *record);

/* git-rebase.c */
bool git_is_rebase_list(const Folder *folder, const char *name);
void git_judge_rebase_list(Found *found);

/* git-files.c */
const char *git_rule_for(const Folder *folder, const char *name, bool is_folder);
bool git_may_name(const Folder *folder, const char *name);
/* For a file of the host's that git_rule_for() names. */
void git_protect(const Found *found, const char *rule);

void git_follow_history(const char *repository, bool is_hosts);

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
/* Keeps git from seeing the masks: see docs/git.md. */
void git_hidden_update(void);
/* A descriptor that is readable once that has more to do; -1 if all is done. */
int git_hidden_busy(void);
bool git_hidden_is_current(void);
/* After git has changed an index: returns once the masks show what that has. */
void git_hidden_follow_index(void);
/* What the index had for a hidden file, when it was last read. */
Content git_hidden_read_indexed(const char *path);

/* program.c */
/* Gives the output, or NULL if the program failed or took too long. */
GBytes *program_run(const char *const *argv, const char *input);
/* The same, with a pipe each way. Gives 0 on failure. */
GPid program_start(const char *const *argv, int *input, int *output);
/* The prefix and a digest. */
char *name_for_path(const char *prefix, const char *path);
/* A new and empty folder, in place of the last one of that name. */
char *scratch_folder(const char *name);
void remove_tree(const char *path);
