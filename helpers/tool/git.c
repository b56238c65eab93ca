#include "helpers/tool/git.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/wire/git-exchange.h"

enum { SOCKET = 3 };

#define GIT(...) .argv = ARGV("git", __VA_ARGS__)

GPtrArray *repositories_find(void) {
    GPtrArray *found = g_ptr_array_new_null_terminated(1, g_free, true);
    g_autoptr(GDir) folder = access(".git", F_OK) == 0 ? NULL : g_dir_open(".", 0, NULL);
    if (!folder)
        g_ptr_array_add(found, g_strdup("."));
    for (const char *name = NULL; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *marker = g_build_filename(name, ".git", NULL);
        if (access(marker, F_OK) == 0)
            g_ptr_array_add(found, g_strdup(name));
    }
    return found;
}

static bool enter_repository(const Request *request, GError **error) {
    g_autofree char *named = argument_path(request->arguments.path);
    if (*request->arguments.path)
        return chdir(named) == 0 || fail_on_path("enter", named, error);
    g_autoptr(GPtrArray) found = repositories_find();
    g_autofree char *joined = g_strjoinv(", ", (char **)found->pdata);
    if (found->len != 1)
        return fail(error, ERROR_INVALID_ARGUMENT, "name the repository with path; those here: %s",
                    *joined ? joined : "none");
    return chdir(found->pdata[0]) == 0 || fail_on_path("enter", joined, error);
}

/* A host's project often has an ssh address, for which the same key serves over https. */
static char *as_https(const char *url) {
    g_autoptr(GRegex) ssh =
        g_regex_new("^(?:ssh://git@([^/:]+)/|git@([^/:]+):/?)", G_REGEX_RAW, 0, NULL);
    g_autofree char *text = text_from_bytes(url, strlen(url));
    return g_regex_replace(ssh, text, -1, 0, "https://\\1\\2/", 0, NULL);
}

/* Sends the header and perhaps a pack, and reads the other half's reply. */
static bool exchange(const GitRequest *header, GitReply *reply, GError **error) {
    const char *commit = header->commit;
    g_autofree char *wanted = g_strconcat(commit, "\n", NULL);
    g_autoptr(GError) own_failure = NULL;
    signal(SIGPIPE, SIG_IGN);
    if (git_exchange_send(SOCKET, git_request_pack(header)) && commit)
        process_succeeds(
            (Process){GIT("pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset"),
                      .input = wanted, .output_fd = SOCKET},
            &own_failure);
    shutdown(SOCKET, SHUT_WR);
    g_autoptr(GVariant) received = git_exchange_receive(SOCKET);
    *reply = git_reply_read(received);
    if (received && !reply->error)
        return true;
    g_set_error_literal(error, CORDON_ERROR, ERROR_FAILED,
                        received ? reply->error
                                 : "the git step's unit ended early\nThe workspace's owner can see "
                                   "why: journalctl -u 'cordon-*-git-*'");
    return false;
}

static bool receive_pack(GError **error) {
    return process_succeeds((Process){GIT("index-pack", "--stdin"), .input_fd = SOCKET}, error);
}

static bool create_refs(const char *refs, GError **error) {
    g_auto(GStrv) lines = g_strsplit(refs, "\n", -1);
    g_autoptr(GString) commands = g_string_new(NULL);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = g_strsplit(*line, " ", 2);
        const char *branch = path_below(words[1], "refs/heads");
        g_string_append_printf(commands, "create %s%s %s\n", branch ? "refs/remotes/origin/" : "",
                               branch ? branch : words[1], words[0]);
    }
    return process_succeeds((Process){GIT("update-ref", "--stdin"), .input = commands->str}, error);
}

static bool set_unless_set(const char *key, const char *value, GError **error) {
    return process_succeeds((Process){GIT("config", key)}, NULL) ||
           process_succeeds((Process){GIT("config", key, value)}, error);
}

static bool set_identity(const char *workspace, GError **error) {
    g_autofree char *address = g_strconcat(workspace, "@cordon.invalid", NULL);
    return set_unless_set("user.name", workspace, error) &&
           set_unless_set("user.email", address, error);
}

static bool check_out(const char *branch, GError **error) {
    g_autofree char *upstream = g_strconcat("refs/remotes/origin/", branch, NULL);
    /* An empty repository has no branch yet. */
    if (!process_succeeds((Process){GIT("show-ref", "--verify", upstream)}, NULL))
        return true;
    return process_succeeds((Process){GIT("symbolic-ref", "refs/remotes/origin/HEAD", upstream)},
                            error) &&
           process_succeeds((Process){GIT("checkout", "--track", "-B", branch, upstream)}, error);
}

static bool receive_repository(const GitReply *reply, GError **error) {
    const char *format =
        strcspn(reply->refs, " ") > 40 ? "--object-format=sha256" : "--object-format=sha1";
    return process_succeeds((Process){GIT("init", "--initial-branch", reply->head, format)},
                            error) &&
           receive_pack(error) && create_refs(reply->refs, error);
}

static bool fill_clone(const char *workspace, const GitReply *reply, const char *url,
                       GError **error) {
    return receive_repository(reply, error) &&
           process_succeeds((Process){GIT("remote", "add", "origin", url)}, error) &&
           set_identity(workspace, error) && check_out(reply->head, error);
}

bool tool_git_clone(const Request *request, GError **error) {
    g_autofree char *url = as_https(request->arguments.url);
    g_autofree char *name = g_path_get_basename(url);
    if (g_str_has_suffix(name, ".git"))
        name[strlen(name) - strlen(".git")] = '\0';
    g_autofree char *folder = *request->arguments.path ? argument_path(request->arguments.path)
                                                       : g_canonicalize_filename(name, NULL);
    g_autoptr(GDir) existing = g_dir_open(folder, 0, NULL);
    if (existing && g_dir_read_name(existing))
        return fail(error, ERROR_EXISTS, "%s is not empty; name another folder with path", folder);
    g_auto(GitReply) reply = {0};
    if (!exchange(&(GitRequest){.url = url}, &reply, error))
        return false;
    if (g_mkdir_with_parents(folder, 0777) < 0 || chdir(folder) < 0)
        return fail_on_path("make", folder, error);
    if (fill_clone(request->all.workspace, &reply, url, error))
        return printf("Cloned %s into %s, on the branch %s.\n", url, folder, reply.head);
    if (!existing)
        process_succeeds((Process){ARGV("rm", "-rf", "--one-file-system", "--", folder)}, NULL);
    return false;
}

typedef struct {
    char *local, *commit, *remote, *name; /* `name` is the branch's at the remote */
    char *tracking;
} Branch;

static void branch_clear(Branch *branch) {
    g_free(branch->local);
    g_free(branch->commit);
    g_free(branch->remote);
    g_free(branch->name);
    g_free(branch->tracking);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Branch, branch_clear)

static char *branch_setting(const Branch *branch, const char *name, const char *otherwise) {
    g_autofree char *key = g_strconcat("branch.", branch->local, ".", name, NULL);
    char *value = process_check((Process){GIT("config", key)}, NULL);
    return value ? value : g_strdup(otherwise);
}

static bool find_branch(Branch *branch, bool pushing, GError **error) {
    if (!(branch->commit = process_check((Process){GIT("rev-parse", "--verify", "HEAD")}, error)))
        return context(error, "there is no commit here");
    if (!(branch->local = process_check((Process){GIT("branch", "--show-current")}, error)))
        return false;
    if (!*branch->local || !text_is_valid(branch->local))
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "HEAD is on no branch; make one with git switch -c");
    g_autofree char *merge = branch_setting(branch, "merge", "");
    const char *upstream = path_below(merge, "refs/heads");
    branch->remote = branch_setting(branch, "remote", "origin");
    /* A branch that was made from origin/main must not be pushed onto it. */
    branch->name =
        g_strdup(upstream && !pushing && text_is_valid(upstream) ? upstream : branch->local);
    branch->tracking = g_strconcat("refs/remotes/", branch->remote, "/", branch->name, NULL);
    return true;
}

static bool send_branch(const Request *request, bool pushing, Branch *branch, GitReply *reply,
                        GError **error) {
    if (!enter_repository(request, error) || !find_branch(branch, pushing, error))
        return false;
    g_autofree char *written = process_check(
        (Process){GIT("remote", "get-url", pushing ? "--push" : "--no-push", "--", branch->remote)},
        error);
    if (!written)
        return false;
    g_autofree char *url = as_https(written);
    g_autofree char *shallow_path =
        process_check((Process){GIT("rev-parse", "--git-path", "shallow")}, NULL);
    g_autofree char *shallow = shallow_path ? file_read_plain(shallow_path, MIB, NULL) : NULL;
    GitRequest header = {.url = url,
                         .branch = branch->name,
                         .commit = branch->commit,
                         .shallow = shallow && text_is_valid(shallow) ? shallow : ""};
    return exchange(&header, reply, error);
}

bool tool_git_pull(const Request *request, GError **error) {
    g_auto(Branch) branch = {0};
    g_auto(GitReply) reply = {0};
    if (!send_branch(request, false, &branch, &reply, error))
        return false;
    g_autofree char *commit = g_strndup(reply.refs, strcspn(reply.refs, " "));
    if (!receive_pack(error) ||
        !process_succeeds((Process){GIT("update-ref", branch.tracking, commit)}, error))
        return false;
    g_autofree char *output = process_check((Process){GIT("merge", "--ff-only", commit)}, error);
    return output ? puts(output)
                  : hint(error,
                         "A pull only fast-forwards. %s is fetched: merge it, or rebase onto it.",
                         branch.tracking);
}

bool tool_git_push(const Request *request, GError **error) {
    g_auto(Branch) branch = {0};
    g_auto(GitReply) reply = {0};
    if (!send_branch(request, true, &branch, &reply, error))
        return strstr((*error)->message, "[rejected]") &&
               hint(error, "A push never forces. Pull, then merge or rebase, and push again.");
    g_autofree char *remote_key = g_strconcat("branch.", branch.local, ".remote", NULL);
    g_autofree char *merge_key = g_strconcat("branch.", branch.local, ".merge", NULL);
    g_autofree char *merge = g_strconcat("refs/heads/", branch.name, NULL);
    return process_succeeds((Process){GIT("update-ref", branch.tracking, branch.commit)}, error) &&
           process_succeeds((Process){GIT("config", remote_key, branch.remote)}, error) &&
           process_succeeds((Process){GIT("config", merge_key, merge)}, error) &&
           printf("Pushed %s to %s, at %.12s.\n", branch.name, branch.remote, branch.commit);
}
