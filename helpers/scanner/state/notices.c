/* What the user is warned of. A notice stands while its cause does, and is told once: the ledger
 * remembers which have been, so that a restart does not repeat them. */

#include "helpers/scanner/state/notices.h"

#include "common/base/inside.h"
#include "common/base/variant.h"
#include "helpers/scanner/state/path-tree.h"
#include "helpers/scanner/state/program.h"

#define TOLD_FILE LEDGER_DIR "/told"

typedef struct {
    char *text;
    char *key; /* changes when there is something new to say */
    NoticeKind kind;
} Notice;

static GTree *notices; /* by the kind and the path */
static GHashTable *told;
static bool is_changed, has_untold;

static void notice_free(void *data) {
    g_autofree Notice *notice = data;
    g_free(notice->text);
    g_free(notice->key);
}

__attribute__((constructor)) static void make_tables(void) {
    notices = path_tree_new(notice_free);
    told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void notices_load(void) {
    g_autoptr(GVariant) keys = variant_load(TOLD_FILE, G_VARIANT_TYPE_STRING_ARRAY, NULL);
    if (keys)
        FOR_EACH_CHILD (key, keys)
            g_hash_table_add(told, g_variant_dup_string(key, NULL));
}

static char *subject_of(NoticeKind kind, const char *path) {
    return g_strdup_printf("%d%s", kind, path);
}

void notice_set(NoticeKind kind, const char *path, const char *version, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *rest = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *subject = subject_of(kind, path);
    g_autofree char *facts = g_strjoin("\n", subject, version, NULL);
    g_autofree char *key = name_for_path("", facts);
    const Notice *old = g_tree_lookup(notices, subject);
    if (old ? g_str_equal(old->key, key) : g_tree_nnodes(notices) >= COVERS_MAX)
        return;
    Notice notice = {g_strdup_printf("%.1024s %s", path, rest), g_steal_pointer(&key), kind};
    g_tree_insert(notices, g_steal_pointer(&subject), g_memdup2(&notice, sizeof notice));
    is_changed = has_untold = true;
}

void notice_clear(NoticeKind kind, const char *path) {
    g_autofree char *subject = subject_of(kind, path);
    if (g_tree_remove(notices, subject))
        is_changed = has_untold = true;
}

void notices_forget(const char *path) {
    static const NoticeKind kinds[] = {NOTICE_REBASE,   NOTICE_WORKTREE, NOTICE_LEFT,
                                       NOTICE_UNCOPIED, NOTICE_BEHIND,   NOTICE_SECRETS};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds) && g_tree_nnodes(notices) > 0; i++) {
        g_autofree char *subject = subject_of(kinds[i], path);
        if (path_tree_remove_within(notices, subject))
            is_changed = has_untold = true;
    }
}

bool notices_have_changed(void) {
    return is_changed;
}

void notices_describe(ScanReport *report) {
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a" NOTICE_FORMAT));
    unsigned count = 0;
    /* New ones first, so that old ones cannot crowd them out. */
    for (int is_told = 0; is_told <= 1; is_told++) {
        for (GTreeNode *node = g_tree_node_first(notices); node && count < NOTICES_MAX;
             node = g_tree_node_next(node)) {
            const Notice *notice = g_tree_node_value(node);
            if (g_hash_table_contains(told, notice->key) != is_told)
                continue;
            g_variant_builder_add(&list, "(@ssbb)", variant_new_text(notice->text), notice->key,
                                  is_told, notice->kind == NOTICE_HELD);
            count++;
        }
    }
    report->notices = g_variant_builder_end(&list);
    report->more_notices = g_tree_nnodes(notices) > NOTICES_MAX;
    is_changed = false;
}

void notices_mark_told(void) {
    if (!has_untold)
        return;
    has_untold = false;
    g_hash_table_remove_all(told);
    for (GTreeNode *node = g_tree_node_first(notices); node; node = g_tree_node_next(node))
        g_hash_table_add(told, g_strdup(((const Notice *)g_tree_node_value(node))->key));
    g_autofree const char **keys = (const char **)g_hash_table_get_keys_as_array(told, NULL);
    variant_save(TOLD_FILE, g_variant_new_strv(keys, -1), false, NULL);
}
