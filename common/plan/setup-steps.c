#include "common/plan/setup-steps.h"

#include "common/base/error.h"
#include "common/base/quantity.h"
#include "common/plan/boundary.h"
#include "common/plan/hooks.h"

/* A start waits for on-start, and that for the login shell's profile. */
enum { ON_START_SECONDS = 120 };

#define SIGNER_PREFIX "/run/ssh-agent-setup-"

/* What a home has already is kept. The agent gets no file that would make bash skip ~/.profile.
 * Runs that share a home take turns, but not for long, since a workspace can hold that lock.
 * A client can lend its ssh-agent only once setup has begun, so this waits 2 s for that. */
static const char skeleton_script[] =
    "shopt -s dotglob nullglob\n"
    "{ exec 9<\"$1\" && /usr/bin/flock -w 10 9; } 2>/dev/null\n"
    "for home; do\n"
    "  missing=()\n"
    "  for file in /etc/skel/*; do\n"
    "    case $home/${file##*/} in \"$2\"/.bash_profile|\"$2\"/.bash_login) continue; esac\n"
    "    [[ -e $home/${file##*/} || -L $home/${file##*/} || ! -r $file ]] || missing+=(\"$file\")\n"
    "  done\n"
    "  ((${#missing[@]} == 0)) || { /bin/cp -RP -- \"${missing[@]}\" \"$home\" & copies+=($!); }\n"
    "done\n"
    "for copy in \"${copies[@]}\"; do wait $copy || exit; done\n"
    "exec 9<&-\n"
    "while [[ $SSH_AUTH_SOCK == " SIGNER_PREFIX "* && ! -S $SSH_AUTH_SOCK ]] && ((tries++ < 100))\n"
    "do /bin/sleep 0.02; done\n";

/* The source is descriptor 3, $1 is the destination, and $2 the source's name. A folder that is
 * mounted is not passed, and is read at $3, where its secrets are hidden. */
static const char copy_script[] =
    "from=/proc/self/fd/3 to=$1\n"
    "if [[ -d $from || ! -e $from ]]; then from=${3:-$from}/. links=-RPx\n"
    "else links=-H; [[ -d $to || $to == */ ]] && to+=/$2; fi\n"
    "[[ $from -ef $to ]] && exit\n"
    "/bin/mkdir -p -- \"${to%/*}/\" && exec /bin/cp -fT $links "
    "--preserve=mode,timestamps -- $from \"$to\"\n";

/* A script that is not executable, as a checkout from Windows leaves it, goes to bash. */
static const char setup_script[] = "[[ -x $1 ]] && exec \"$@\"; exec /bin/bash \"$@\"";

/* $1 installs and $2 checks. $3 is set if the same initializer has succeeded here before. */
static const char initializer_script[] =
    "[[ $3 ]] && /bin/bash -ec \"$2\" >/dev/null 2>&1 && exit\n"
    "/bin/bash -ec \"$1\" || exit\n"
    "/bin/bash -ec \"$2\" || { echo 'it is installed, but not ready'; exit 1; }";

char *initializer_digest(const char *install, const char *check) {
    g_autofree char *text = g_strdup_printf("%zu %s%s", strlen(install), install, check);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

guint setup_count_steps(const Plan *plan) {
    return 1 + plan->copies->len + plan->initializers->len + (*plan->on_create != '\0') +
           (plan->setup[0] != NULL) + (*plan->on_start != '\0');
}

guint setup_initializer_at(const Plan *plan, guint step) {
    guint index = step - 1 - plan->copies->len;
    return index < plan->initializers->len ? index : G_MAXUINT;
}

static void describe_copy(const Plan *plan, const PlanCopy *copy, SetupStep *step,
                          GStrvBuilder *argv) {
    g_autofree char *name = g_path_get_basename(copy->source);
    g_autoptr(GVariant) boundary = g_variant_ref_sink(plan_describe(plan));
    g_autofree char *inside = boundary_path_inside(boundary, copy->source);
    step->what = g_strdup_printf("copying %s", copy->source);
    step->copy_source = copy->source;
    step->copy_is_mounted = inside != NULL;
    g_strv_builder_add_many(argv, "-c", copy_script, "cordon", copy->destination, name, inside,
                            NULL);
}

static SetupStep hook_step(const Plan *plan, KeyId id, const char *text, double timeout,
                           const char *timeout_setting) {
    return (SetupStep){g_strdup(keys[id].name), hook_arguments(id, text),
                       plan_start_folder(plan), .lingers = true,
                       .timeout = timeout,      .timeout_setting = timeout_setting};
}

SetupStep on_start_step(const Plan *plan) {
    return hook_step(plan, KEY_ON_START, plan->on_start, ON_START_SECONDS, "its limit");
}

bool on_start_check_report(const ExecReport *report, const char *output, GError **error) {
    if (report->exit_code == 0)
        return true;
    error_set(error, ERROR_FAILED, "%s failed with exit code %d", keys[KEY_ON_START].name,
              report->exit_code);
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    for (char **line = lines; *line; line++)
        if (**line)
            error_add_hint(error, "%s", *line);
    return hint(error, "The workspace is running. Look around with cordon exec, then restart it.");
}

SetupStep setup_step(const Plan *plan, guint index, bool was_done) {
    if (*plan->on_create && index == 1 + plan->copies->len + plan->initializers->len)
        return hook_step(plan, KEY_ON_CREATE, plan->on_create, plan->setup_timeout,
                         keys[KEY_SETUP_TIMEOUT].name);
    if (*plan->on_start && index == setup_count_steps(plan) - 1)
        return on_start_step(plan);
    SetupStep step = {.cwd = plan->workdir};
    guint number = setup_initializer_at(plan, index);
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_strv_builder_add(argv, "/bin/bash");
    if (index == 0) {
        step.what = g_strdup("filling the homes");
        g_strv_builder_add_many(argv, "-c", skeleton_script, "cordon", plan_home(plan, VIEW_OWNER),
                                plan_home(plan, VIEW_AGENT), NULL);
    } else if (index <= plan->copies->len) {
        describe_copy(plan, plan->copies->pdata[index - 1], &step, argv);
    } else if (number != G_MAXUINT) {
        const PlanInitializer *initializer = plan->initializers->pdata[number];
        step.what = g_strconcat("the initializer ", initializer->name, NULL);
        parse_seconds(initializer->timeout, &step.timeout, NULL);
        step.timeout_setting = "its timeout";
        g_strv_builder_add_many(argv, "-lc", initializer_script, "cordon", initializer->install,
                                initializer->check, was_done ? "done" : "", NULL);
    } else {
        step.what = g_strdup("setup");
        step.timeout = plan->setup_timeout;
        step.timeout_setting = keys[KEY_SETUP_TIMEOUT].name;
        g_strv_builder_add_many(argv, "-lc", setup_script, "cordon", NULL);
        g_strv_builder_addv(argv, (const char **)plan->setup);
    }
    step.argv = g_strv_builder_end(argv);
    return step;
}

char *setup_signer_socket(const char *job) {
    return g_strconcat(SIGNER_PREFIX, strrchr(job, '/') + 1, NULL);
}

/* The words are from commit.c and builtin/tag.c of git 2.39. */
const char *explain_unsigned(bool signs, const char *output) {
    return signs && (strstr(output, "failed to write commit object") ||
                     strstr(output, "unable to sign the tag"))
               ? "git signs with the ssh-agent of a cordon command that waits for it. If there was "
                 "none, run this through cordon exec with your key in an ssh-agent, or do without "
                 "the signature: git commit --no-gpg-sign."
               : NULL;
}

void setup_step_clear(SetupStep *step) {
    g_free(step->what);
    g_strfreev(step->argv);
}

bool setup_check_report(const SetupStep *step, const ExecReport *report, GError **error) {
    if (report->timed_out)
        return fail(error, ERROR_FAILED, "%s timed out: %s is %g s", step->what,
                    step->timeout_setting, step->timeout);
    return report->exit_code == 0 ||
           fail(error, ERROR_FAILED, "%s failed with exit code %d", step->what, report->exit_code);
}
