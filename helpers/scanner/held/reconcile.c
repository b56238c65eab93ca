/* Compares each file of a private copy with the host's, and with what the two last agreed on.
 *
 *   the host's  the copy   then
 *   changed     unchanged  the copy follows
 *   unchanged   changed    it is written through if it is one of the host's own versions, or held
 *   changed     changed    the copy follows if git has its content, so that nothing is lost */

#include "helpers/scanner/held/reconcile.h"

#include <fcntl.h>

#include "common/base/content.h"
#include "common/base/inside.h"
#include "common/wire/held.h"
#include "common/wire/shim-protocol.h"
#include "helpers/scanner/held/bulk.h"
#include "helpers/scanner/held/mount-points.h"
#include "helpers/scanner/history/repository.h"
#include "helpers/scanner/history/versions.h"
#include "helpers/scanner/state/covers.h"
#include "helpers/scanner/state/indexed.h"
#include "helpers/scanner/state/link-targets.h"
#include "helpers/scanner/state/notices.h"
#include "helpers/scanner/state/origin.h"
#include "helpers/scanner/state/places.h"
#include "helpers/scanner/state/planted.h"
#include "helpers/scanner/state/watches.h"

typedef struct {
    Holding *holding;
    Held *held;
    Moment moment;
    Outcome outcome;
    GString *differences;
} Pass;

typedef struct {
    const char *below;
    char *path;
    Content host, copy;
} File;

static void file_clear(File *file) {
    g_free(file->path);
    content_clear(&file->host);
    content_clear(&file->copy);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(File, file_clear)

static char *describe_save(const struct stat *status) {
    return g_strdup_printf("%lu %ld.%ld", status->st_ino, status->st_mtim.tv_sec,
                           status->st_mtim.tv_nsec);
}

/* Empty for a file that has only just changed: a second write in the same tick of the clock would
 * not show. */
static char *describe_stamps(const struct stat *host, const struct stat *copy) {
    if (MAX(host->st_ctim.tv_sec, copy->st_ctim.tv_sec) + 1 >= g_get_real_time() / G_USEC_PER_SEC)
        return g_strdup("");
    return g_strdup_printf("%lu %ld.%ld %lu %ld.%ld", host->st_ino, host->st_ctim.tv_sec,
                           host->st_ctim.tv_nsec, copy->st_ino, copy->st_ctim.tv_sec,
                           copy->st_ctim.tv_nsec);
}

static void add_twin(const Pass *pass, const struct stat *host, const struct stat *copy) {
    ShimTwin twin = {shim_stamp_of(copy), shim_stamp_of(host), copy->st_dev};
    if (!pass->holding->is_local)
        g_array_append_val(pass->holding->twins, twin);
}

static void agree(const Pass *pass, const char *below, const Content *host, const Content *copy) {
    HeldEntry *entry = held_set_base(pass->held, below, host->version);
    if (!entry || !g_str_equal(host->version, copy->version))
        return;
    g_free(entry->saved);
    g_free(entry->stamps);
    entry->saved = describe_save(&host->status);
    /* What a hidden file shows depends on the index too. */
    entry->stamps = pass->holding->kind == HELD_HIDDEN
                        ? g_strdup("")
                        : describe_stamps(&host->status, &copy->status);
    add_twin(pass, &host->status, &copy->status);
}

static void hold(Pass *pass, const File *file) {
    g_string_append_printf(pass->differences, "%s %s\n", file->copy.version, file->below);
}

static void follow(Pass *pass, const File *file) {
    if (held_write(pass->held, SIDE_COPY, file->below, &file->host)) {
        g_auto(Content) written = held_read(pass->held, SIDE_COPY, file->below);
        agree(pass, file->below, &file->host, &written);
    } else if (errno == ENOTEMPTY || errno == ENOTDIR || errno == ELOOP) {
        hold(pass, file);
    } else {
        pass->outcome = RECONCILE_FAILED;
    }
}

static bool has_crlf(const Content *content) {
    size_t size = content->bytes ? g_bytes_get_size(content->bytes) : 0;
    return size > 0 && memmem(g_bytes_get_data(content->bytes, NULL), size, "\r\n", 2);
}

/* Only what git has is ever replaced, and only what the host committed is ever deleted. */
static bool may_replace_hosts(const File *file) {
    g_autoptr(WorkTree) tree = work_tree_around(file->path);
    if (!tree || !work_tree_is_hosts(tree) || links_lead_to_secret(file->path) ||
        links_lead_from_git(file->path))
        return false;
    if (!file->copy.kind)
        return version_is_hosts(file->path, &file->host) == ANSWER_YES;
    /* A version counts with either line ending, but CRLF would break a script. */
    return !file->host.kind || (version_is_stored(file->path, &file->host) &&
                                (has_crlf(&file->host) || !has_crlf(&file->copy)));
}

static bool is_hosts_version(const Pass *pass, const File *file) {
    if (!file->copy.kind)
        return version_is_hosts(file->path, &file->copy) == ANSWER_YES;
    Author author = held_find_author(pass->held, file->below, &file->copy);
    if (author != AUTHOR_UNKNOWN)
        return author == AUTHOR_HOST && version_is_stored(file->path, &file->copy);
    /* Once held, always held: the host's next commit could take it from the index unseen. */
    Answer answer = version_is_hosts(file->path, &file->copy);
    if (answer != ANSWER_UNKNOWN)
        held_set_author(pass->held, file->below, &file->copy,
                        answer == ANSWER_YES ? AUTHOR_HOST : AUTHOR_WORKSPACE);
    return answer == ANSWER_YES;
}

static bool write_through(const Pass *pass, const File *file) {
    /* Again, since the search took a while. */
    g_auto(Content) present = held_read(pass->held, SIDE_HOST, file->below);
    if (!g_str_equal(present.version, file->host.version) ||
        !held_write(pass->held, SIDE_HOST, file->below, &file->copy))
        return false;
    g_auto(Content) written = held_read(pass->held, SIDE_HOST, file->below);
    agree(pass, file->below, &written, &file->copy);
    if (!file->copy.kind)
        remove_empty_folders_above(file->path, *file->below ? pass->held->top : NULL);
    return true;
}

static void take_workspaces_change(Pass *pass, const File *file) {
    Holding *holding = pass->holding;
    if (holding->is_local && (!file->copy.kind || version_is_stored(file->path, &file->copy))) {
        notice_set(NOTICE_LEFT, file->path, file->copy.version,
                   "has changes of the host's that are hidden, so git changed it only inside");
        return;
    }
    bool may_land = !holding->is_local && is_hosts_version(pass, file) && may_replace_hosts(file);
    if (may_land && pass->moment != MOMENT_CALM)
        holding->is_waiting = true;
    else if (!may_land || !write_through(pass, file))
        hold(pass, file);
}

/* Of a hidden file, only what git has may be shown. */
static bool choose_shown(Pass *pass, File *file) {
    Holding *holding = pass->holding;
    holding->is_local = false;
    if (!file->host.kind || held_find_author(pass->held, "", &file->host) == AUTHOR_HOST)
        return true;
    if (!indexed_is_current()) {
        holding->is_outdated = true;
        return false;
    }
    g_auto(Content) indexed = indexed_read(file->path);
    if (!indexed.bytes) {
        pass->outcome = RECONCILE_UNTRACKED;
        return false;
    }
    holding->is_local = !file->host.bytes || !g_bytes_equal(indexed.bytes, file->host.bytes);
    if (holding->is_local) {
        indexed.status = file->host.status;
        content_clear(&file->host);
        file->host = indexed;
        indexed.bytes = NULL;
    }
    return true;
}

static bool has_host_saved(const Pass *pass, const File *file) {
    const HeldEntry *entry = g_hash_table_lookup(pass->held->entries, file->below);
    g_autofree char *saved = describe_save(&file->host.status);
    return !g_str_equal(file->host.version, entry ? entry->base : "") ||
           (entry && *entry->saved && !g_str_equal(entry->saved, saved));
}

static void compare_contents(Pass *pass, File *file) {
    Holding *holding = pass->holding;
    bool is_changed = !g_str_equal(file->copy.version, held_base(pass->held, file->below));
    if (!holding->is_local && !origin_is_own(file->path))
        held_set_author(pass->held, file->below, &file->host, AUTHOR_HOST);
    if (g_str_equal(file->host.version, file->copy.version))
        agree(pass, file->below, &file->host, &file->copy);
    else if (is_changed && pass->moment == MOMENT_BUSY)
        holding->is_waiting = true;
    else if (!is_changed || (has_host_saved(pass, file) &&
                             (!file->copy.kind || version_is_stored(file->path, &file->copy))))
        follow(pass, file);
    else if (!g_str_equal(file->host.version, held_base(pass->held, file->below)))
        hold(pass, file);
    else
        take_workspaces_change(pass, file);
}

/* A secret in a held folder is not copied. It gets an empty file there, for its mask. */
static void make_mask_point(Pass *pass, const char *below) {
    g_auto(Content) empty = content_new(CONTENT_FILE, g_bytes_new(NULL, 0));
    if (held_write(pass->held, SIDE_COPY, below, &empty))
        held_set_base(pass->held, below, empty.version);
}

static void compare_file(Pass *pass, const char *below, const struct stat sides[SIDE_COUNT]) {
    const HeldEntry *entry = g_hash_table_lookup(pass->held->entries, below);
    g_autofree char *stamps = describe_stamps(&sides[SIDE_HOST], &sides[SIDE_COPY]);
    if (entry && *stamps && g_str_equal(entry->stamps, stamps)) {
        add_twin(pass, &sides[SIDE_HOST], &sides[SIDE_COPY]);
        return;
    }
    g_auto(File) file = {below, held_host_path(pass->held, below)};
    if (planted_is_undecided(file.path)) {
        pass->holding->is_waiting = true;
        return;
    }
    if (*below && S_ISREG(sides[SIDE_HOST].st_mode) && place_is_hidden(file.path, false)) {
        if (!sides[SIDE_COPY].st_mode)
            make_mask_point(pass, below);
        /* Its mask may have come before there was anything to put it on. */
        covers_mount_again(file.path);
        return;
    }
    file.host = held_read(pass->held, SIDE_HOST, below);
    file.copy = held_read(pass->held, SIDE_COPY, below);
    pass->held->has_mount_point &= !file.host.kind;
    if (pass->holding->kind == HELD_HIDDEN && !choose_shown(pass, &file))
        return;
    if (file.host.kind == CONTENT_UNREADABLE)
        pass->outcome = RECONCILE_FAILED;
    else
        compare_contents(pass, &file);
}

/* git tracks no folder, so only the host's changes to them count. */
static void compare_folder(Pass *pass, const char *below, const struct stat sides[SIDE_COUNT]) {
    bool was_folder = g_str_equal(held_base(pass->held, below), VERSION_FOLDER);
    if (S_ISDIR(sides[SIDE_HOST].st_mode) && !*held_base(pass->held, below)) {
        if (held_make_folder(pass->held, SIDE_COPY, below))
            held_set_base(pass->held, below, VERSION_FOLDER);
    } else if (was_folder && !S_ISDIR(sides[SIDE_HOST].st_mode)) {
        held_remove_folder(pass->held, SIDE_COPY, below);
        held_set_base(pass->held, below, "");
    }
    g_autofree char *top = held_copy_path(HELD_STORE_DIR, pass->held->name);
    g_autofree char *copy = g_build_filename(top, below, NULL);
    /* What was written before the watch began is found by one more look. */
    if (S_ISDIR(sides[SIDE_HOST].st_mode) || S_ISDIR(sides[SIDE_COPY].st_mode))
        pass->holding->is_outdated |= watch_add_copy(copy, pass->held->top);
}

static bool is_file(const struct stat *status) {
    return S_ISREG(status->st_mode) || S_ISLNK(status->st_mode);
}

static void compare_entry(Pass *pass, const char *below, const struct stat sides[SIDE_COUNT]) {
    const char *base = held_base(pass->held, below);
    if (*below && g_str_equal(base, VERSION_FOLDER))
        compare_folder(pass, below, sides);
    base = held_base(pass->held, below);
    if (!g_str_equal(base, VERSION_FOLDER) &&
        (*base || is_file(&sides[SIDE_HOST]) || is_file(&sides[SIDE_COPY])))
        compare_file(pass, below, sides);
    if (*below && !*held_base(pass->held, below))
        compare_folder(pass, below, sides);
}

static void tell(const Pass *pass) {
    const char *top = pass->held->top;
    g_autofree char *quoted =
        strpbrk(top, " \t\n\"'\\$`*?[;&|<>(){}!#~") ? g_shell_quote(top) : g_strdup(top);
    if (pass->differences->len == 0)
        notice_clear(NOTICE_HELD, top);
    else if (scan.boundary.id_mapped)
        notice_set(NOTICE_LEFT, top, pass->differences->str,
                   "is protected, so it changed only inside; to take a change into root's project, "
                   "print the file from inside");
    else
        notice_set(NOTICE_HELD, top, pass->differences->str,
                   "is protected, so its change is held: cordon diff shows it, and cordon apply "
                   "%.1024s takes it",
                   quoted);
}

Outcome reconcile(Holding *holding, Held *held, Moment moment) {
    g_autoptr(GTree) list = bulk_list_rest(holding, held);
    if (!list)
        return RECONCILE_FAILED;
    g_autoptr(GString) differences = g_string_new(NULL);
    g_array_set_size(holding->twins, 0);
    Pass pass = {holding, held, moment, RECONCILED, differences};
    /* What is in a folder comes first, so that the folder is empty when its turn comes. */
    for (GTreeNode *node = g_tree_node_last(list); node; node = g_tree_node_previous(node))
        compare_entry(&pass, g_tree_node_key(node), g_tree_node_value(node));
    if (pass.outcome != RECONCILED || (moment == MOMENT_BUSY && holding->is_waiting))
        return pass.outcome;
    holding->is_pending = differences->len > 0;
    held_set_pending(held, holding->is_pending);
    tell(&pass);
    return RECONCILED;
}
