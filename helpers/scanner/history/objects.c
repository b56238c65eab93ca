/* Reads a repository's objects through git cat-file. git trusts that a stored object has the hash
 * that names it, and the workspace can write any; so each is hashed here. */

#include "helpers/scanner/history/objects.h"

#include <signal.h>
#include <sys/wait.h>

#include "common/base/content.h"
#include "common/base/file.h"
#include "common/base/git.h"
#include "common/base/process.h"
#include "helpers/scanner/history/repository.h"
#include "helpers/scanner/state/program.h"

enum { KEPT_BYTES_MAX = 64 * 1024 * 1024 };

struct Objects {
    GPid pid;
    int questions;
    FILE *answers; /* NULL once it has failed */
    GChecksumType hash;
    GHashTable *kept; /* of GBytes that start with the type, by id */
    size_t kept_bytes;
};

static GHashTable *open_readers; /* by repository */

static void objects_free(void *data) {
    g_autofree Objects *objects = data;
    g_clear_pointer(&objects->answers, fclose);
    fd_clear(&objects->questions);
    g_hash_table_unref(objects->kept);
    /* timeout leads a process group, which has git too. */
    if (objects->pid > 0 && (kill(-objects->pid, SIGKILL) == 0 || kill(objects->pid, SIGKILL) == 0))
        waitpid(objects->pid, NULL, 0);
}

void objects_close_all(void) {
    g_clear_pointer(&open_readers, g_hash_table_unref);
}

Objects *objects_open(const char *common) {
    if (!open_readers)
        open_readers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, objects_free);
    Objects *objects = g_hash_table_lookup(open_readers, common);
    if (objects)
        return objects;
    /* One at a time, since each is a process. */
    g_hash_table_remove_all(open_readers);
    objects = g_new(Objects, 1);
    *objects =
        (Objects){.questions = -1,
                  .hash = repository_uses_sha256(common) ? G_CHECKSUM_SHA256 : G_CHECKSUM_SHA1,
                  .kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                (GDestroyNotify)g_bytes_unref)};
    g_hash_table_insert(open_readers, g_strdup(common), objects);
    g_autofree char *folder = repository_without_settings(common);
    int answers = -1;
    objects->pid = program_start(ARGV(GIT_PROGRAM, "--git-dir", folder, "cat-file", "--batch"),
                                 &objects->questions, &answers);
    objects->answers = objects->pid > 0 ? fdopen(answers, "r") : NULL;
    return objects;
}

bool objects_have_failed(const Objects *objects) {
    return !objects->answers;
}

static char *id_of(const Objects *objects, const char *type, const void *bytes, size_t size) {
    g_autoptr(GChecksum) sum = g_checksum_new(objects->hash);
    g_autofree char *header = g_strdup_printf("%s %zu", type, size);
    g_checksum_update(sum, (const guchar *)header, (gssize)strlen(header) + 1);
    g_checksum_update(sum, size ? bytes : "", (gssize)size);
    return g_strdup(g_checksum_get_string(sum));
}

char *objects_id_of_blob(const Objects *objects, GBytes *bytes) {
    return id_of(objects, "blob", g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

/* Gives the object's true id, and keeps the object under that. The answer is a line of
 * "ID TYPE SIZE", the bytes and a newline; or one line that says why not. */
static char *fetch(Objects *objects, const char *name) {
    char header[PATH_MAX];
    g_autofree char *question = g_strconcat(name, "\n", NULL);
    if (!objects->answers || !file_write_all(objects->questions, question, strlen(question)) ||
        !fgets(header, sizeof header, objects->answers)) {
        g_clear_pointer(&objects->answers, fclose);
        return NULL;
    }
    g_auto(GStrv) words = g_strsplit(g_strchomp(header), " ", -1);
    guint64 size = 0;
    if (g_strv_length(words) != 3)
        return NULL;
    g_autofree char *bytes =
        g_ascii_string_to_unsigned(words[2], 10, 0, CONTENT_BYTES_MAX, &size, NULL)
            ? g_malloc(size + 2)
            : NULL;
    if (!bytes || fread(bytes + 1, size + 1, 1, objects->answers) != 1) {
        g_clear_pointer(&objects->answers, fclose);
        return NULL;
    }
    char *id = id_of(objects, words[1], bytes + 1, size);
    *bytes = g_str_equal(words[1], "tag") ? 'T' : *words[1];
    if ((objects->kept_bytes += size) > KEPT_BYTES_MAX) {
        g_hash_table_remove_all(objects->kept);
        objects->kept_bytes = size;
    }
    g_hash_table_insert(objects->kept, g_strdup(id),
                        g_bytes_new_take(g_steal_pointer(&bytes), size + 1));
    return id;
}

char *objects_resolve(Objects *objects, const char *name) {
    return strpbrk(name, " \r\n") ? NULL : fetch(objects, name);
}

GBytes *objects_read(Objects *objects, const char *id, char *type) {
    if (git_is_object_id(id) && !g_hash_table_contains(objects->kept, id))
        g_free(fetch(objects, id));
    GBytes *kept = g_hash_table_lookup(objects->kept, id);
    if (!kept)
        return NULL;
    *type = *(const char *)g_bytes_get_data(kept, NULL);
    return g_bytes_new_from_bytes(kept, 1, g_bytes_get_size(kept) - 1);
}
