#include "common/base/error.h"
#include "common/base/inside.h"
#include "common/base/names.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/quantity.h"
#include "common/plan/fit.h"
#include "common/spec/edition.h"
#include "common/wire/bus-message.h"
#include "common/wire/open-name.h"
#include "daemon/engine/api/expectation.h"
#include "daemon/engine/api/methods.h"
#include "daemon/engine/api/options.h"
#include "daemon/engine/api/permissions.h"
#include "daemon/engine/core/quota.h"
#include "daemon/engine/life/lifecycle.h"
#include "daemon/engine/life/provision.h"
#include "daemon/engine/life/throwaway.h"
#include "daemon/engine/life/update.h"
#include "daemon/engine/store/secrets.h"
#include "daemon/engine/store/snapshots.h"

#define NO_ID "000000000000"

typedef enum { PLAN, CREATE, IMPORT, DUPLICATE, CONFIGURE, UPDATE, ROLL_BACK } Purpose;

typedef struct {
    Purpose purpose;
    Call *call;
    char *name;
    char *existing; /* the path of the workspace that was called, or NULL */
    char *source;   /* an archive's path, or a snapshot's label */
    Record *origin; /* of the files, or NULL */
    uid_t owner_uid;

    bool stops_with_caller;
    bool is_expected; /* polkit has allowed the method's own action already */
    bool is_authorized;
    unsigned waits;   /* for the owner's account, polkit and the back end */
    GError *refusal;  /* the first from those */
    GPtrArray *later; /* set only for an update */
    Spec *spec;
    Account *owner;
    GVariant *probe;
    GVariant *environment; /* the caller's */
} Admission;

static void admission_free(Admission *admission) {
    g_free(admission->name);
    g_free(admission->existing);
    g_free(admission->source);
    record_free(admission->origin);
    spec_free(admission->spec);
    account_free(admission->owner);
    g_clear_pointer(&admission->probe, g_variant_unref);
    g_clear_pointer(&admission->environment, g_variant_unref);
    g_clear_error(&admission->refusal);
    g_clear_pointer(&admission->later, g_ptr_array_unref);
    g_free(admission);
}

static void refuse(Admission *admission, const GError *error) {
    /* Anyone can be refused, and must not fill the journal so. */
    static Quota logged = {.limit = 100};
    static gint64 since;
    g_autofree char *line = g_strdelimit(g_strdup(error->message), "\n", ' ');
    g_autofree char *text = g_strconcat("refused: ", line, NULL);
    g_autofree char *caller = g_strdup_printf("%u", admission->call->caller);
    /* A stranger's attempt is no event of the owner's. */
    uid_t owner = admission->is_authorized ? admission->owner_uid : admission->call->caller;
    if (quota_take_rate(&logged, &since, admission->call->caller))
        manager.host->log(EVENT_REFUSED, (EventSubject){NULL, admission->name, owner},
                          ARGV("CORDON_CALLER_UID", caller), text);
    call_fail(admission->call, error);
    admission_free(admission);
}

static void on_built(void *data, Workspace *workspace, const GError *failure) {
    Admission *admission = data;
    g_autoptr(GError) error = NULL;
    g_autofree char *caller =
        admission->stops_with_caller ? departure_find_caller(admission->call->message) : NULL;
    if (failure || (caller && !throwaway_stop_with(workspace, caller, &error))) {
        refuse(admission, failure ? failure : error);
        return;
    }
    if (manager.host->spares && workspace->record->holder && workspace->plan)
        manager.host->spares->order(workspace->plan);
    if (admission->later)
        call_return(
            admission->call,
            g_variant_new("(@as)", g_variant_new_strv((const char **)admission->later->pdata,
                                                      admission->later->len)));
    else
        call_return(admission->call,
                    g_variant_new("(o)", admission->existing ? workspace->job : workspace->path));
    admission_free(admission);
}

/* `workspace` is the one that was called, if any. */
static bool start_task(Admission *admission, Workspace *workspace, Plan *plan, GError **error) {
    static const char *const kinds[] = {
        [IMPORT] = "import", [DUPLICATE] = "duplicate", [ROLL_BACK] = "rollback"};
    Purpose purpose = admission->purpose;
    /* Otherwise its files are not in the engine's folders. */
    bool is_able = !plan || plan_can(plan, ABILITY_MOUNTS) ||
                   fail_unable(plan->backend, kinds[purpose], error);
    Task *task = is_able ? task_new(admission->owner_uid, kinds[purpose], error) : NULL;
    if (!task) {
        plan_free(plan);
        return false;
    }
    task->spec = g_steal_pointer(&admission->spec);
    task->origin = g_steal_pointer(&admission->origin);
    task->plan = plan;
    task->argument = g_steal_pointer(&admission->source);
    const Job *job = purpose == IMPORT      ? snapshots_import(task)
                     : purpose == DUPLICATE ? snapshots_duplicate(task, workspace)
                                            : snapshots_roll_back(task, workspace);
    call_return(admission->call, g_variant_new("(o)", job->path));
    admission_free(admission);
    return true;
}

static Plan *plan_as(const char *id, const Admission *admission, GError **error) {
    g_autofree char *name = name_complete(admission->name, id);
    g_autoptr(Plan) plan = manager_plan(id, name, admission->spec, admission->owner,
                                        admission->probe, admission->environment, error);
    return plan && manager_check_room(plan, error) ? g_steal_pointer(&plan) : NULL;
}

/* `spare` gets the connection of a keeper that is running already, if one fits. */
static Plan *plan_new_workspace(const Admission *admission, int *spare, GError **error) {
    const Spares *spares = manager.host->spares;
    const char *spare_id = spares && spec_switch(admission->spec, KEY_THROWAWAY)
                               ? spares->id(admission->owner_uid)
                               : NULL;
    g_autoptr(Plan) plan = spare_id ? plan_as(spare_id, admission, NULL) : NULL;
    if (plan && (*spare = spares->claim(plan)) >= 0)
        return g_steal_pointer(&plan);
    g_autofree char *id = id_new();
    return plan_as(id, admission, error);
}

static bool create(Admission *admission, Workspace *called, GError **error) {
    int spare = -1;
    g_autoptr(Plan) plan = plan_new_workspace(admission, &spare, error);
    if (!plan)
        return false;
    if (admission->purpose != CREATE)
        return start_task(admission, called, g_steal_pointer(&plan), error);
    Workspace *workspace = workspace_new(record_new(plan, g_steal_pointer(&admission->spec)));
    if (spec_switch(workspace->record->spec, KEY_THROWAWAY))
        workspace->record->holder = departure_find_caller(admission->call->message);
    workspace->environment = g_steal_pointer(&admission->environment);
    workspace->spare = spare;
    if (provision_is_needless(workspace->record, plan))
        workspace->record->setup = SETUP_NONE;
    throwaway_watch(workspace);
    lifecycle_create(workspace, g_steal_pointer(&plan), on_built, admission);
    return true;
}

static bool carry_out(Admission *admission, GError **error) {
    Workspace *workspace = admission->existing ? manager_find_by_path(admission->existing) : NULL;
    if (admission->existing && !workspace)
        return fail(error, ERROR_NOT_FOUND, "the workspace '%s' has been removed", admission->name);
    if (spec_switch(admission->spec, KEY_THROWAWAY) && admission->purpose != CREATE &&
        !(workspace && workspace->record->holder))
        return fail(error, ERROR_INVALID_ARGUMENT, "throwaway: only a new workspace can be one");
    admission->stops_with_caller = spec_switch(admission->spec, KEY_STOPS_WITH_CALLER);
    spec_unset(admission->spec, KEY_STOPS_WITH_CALLER);
    if (admission->stops_with_caller &&
        (admission->purpose != CREATE || spec_switch(admission->spec, KEY_THROWAWAY)))
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "stops-with-caller: only for a new workspace that is no throwaway");
    if (!workspace || admission->purpose == DUPLICATE)
        return create(admission, workspace, error);
    if (admission->purpose == ROLL_BACK) {
        /* An older snapshot must not show again what the workspace has come to hide. */
        edition_copy(admission->spec, workspace->record->spec);
        return start_task(admission, workspace, NULL, error);
    }
    if (admission->later)
        update_start(workspace, g_steal_pointer(&admission->spec), admission->later, on_built,
                     admission);
    else
        lifecycle_configure(workspace, g_steal_pointer(&admission->spec), on_built, admission);
    return true;
}

static void answer_with_plan(Admission *admission, const GError *denial) {
    g_autoptr(GError) error = NULL;
    const Account *owner = denial ? NULL : admission->owner;
    g_autoptr(Plan) plan = owner ? manager_plan(NO_ID, admission->name, admission->spec, owner,
                                                admission->probe, admission->environment, &error)
                                 : NULL;
    GVariant *reply = plan
                          ? g_variant_new_parsed(
                                "({'Boundary': <%@a{sv}>, 'Limits': <%@a{sv}>, 'Warnings': <%^as>, "
                                "'Backend': <%s>, 'Shortfalls': <%^as>},)",
                                plan_describe(plan), limits_describe(&plan->limits), plan->warnings,
                                plan->backend, plan->shortfalls)
                          : NULL;
    call_finish(admission->call, reply, denial ? denial : error);
    admission_free(admission);
}

/* Its mounts reach root's own files, which no polkit action stands for. */
static bool check_caller(const Admission *admission, GError **error) {
    const Workspace *workspace =
        admission->existing ? manager_find_by_path(admission->existing) : NULL;
    const char *owner = workspace          ? workspace->record->owner_name
                        : admission->owner ? admission->owner->name
                                           : "";
    return admission->call->caller == 0 || !g_str_equal(owner, ROOT_PROJECT_USER) ||
           fail(error, ERROR_NOT_AUTHORIZED,
                "only root can give settings to a workspace of " ROOT_PROJECT_USER);
}

/* The owner's account and polkit's verdict are asked for at once, and either may come first. While
 * they are awaited, the workspace may be removed and its name taken. So nothing is kept of it but
 * its path, and all is checked here, when the last answer has come. */
static void decide_when_heard(void *data, const GError *failure) {
    Admission *admission = data;
    if (failure && !admission->refusal)
        admission->refusal = g_error_copy(failure);
    if (--admission->waits > 0)
        return;
    const GError *denial = admission->refusal;
    g_autoptr(GError) error = NULL;
    admission->is_authorized = !denial;
    if (admission->purpose == PLAN)
        answer_with_plan(admission, denial);
    else if (denial || !check_caller(admission, &error) ||
             !secrets_check(admission->owner_uid, admission->spec, &error) ||
             !carry_out(admission, &error))
        refuse(admission, denial ? denial : error);
}

static void on_probed(void *data, GVariant *probe, const GError *error) {
    Admission *admission = data;
    admission->probe = probe ? g_variant_ref(probe) : NULL;
    decide_when_heard(admission, error);
}

static void ask_polkit(Admission *admission) {
    const char *actions[KEY_COUNT + 3] = {NULL};
    size_t count = 0;
    /* It stays off, so that nobody gets sudo later without being asked about it. */
    if (!manager.policy || !manager.policy->allow_sudo)
        spec_unset(admission->spec, KEY_SUDO_IF_ALLOWED);
    const char *own = permission_for(admission->call->message)->action;
    if (own && !admission->is_expected)
        actions[count++] = own;
    /* For a workspace that exists, the call filter has asked this already. */
    if (!admission->existing && admission->owner_uid != admission->call->caller)
        actions[count++] = ACTION_MANAGE_OTHERS;
    for (KeyId id = 0; id < KEY_COUNT && admission->purpose != PLAN; id++)
        if (keys[id].action && spec_is_wide(admission->spec, id))
            actions[count++] = keys[id].action;
    admission->waits++;
    /* An operation on a workspace that exists asks for itself. */
    if (!admission->existing || admission->purpose == DUPLICATE) {
        admission->waits++;
        manager_probe(admission->spec, NULL, on_probed, admission);
    }
    manager.host->authorize(admission->call, actions, decide_when_heard, admission);
}

static void on_own_account(void *data, GVariant *result, const GError *error) {
    Admission *admission = data;
    admission->owner = error ? NULL : account_from_variant(result);
    decide_when_heard(admission, error);
}

/* Only now is it known whether the owner is another user. */
static void on_named_account(void *data, GVariant *result, const GError *error) {
    Admission *admission = data;
    if (error) {
        refuse(admission, error);
        return;
    }
    admission->owner = account_from_variant(result);
    admission->owner_uid = admission->owner->uid;
    ask_polkit(admission);
}

static void ask_about_owner(Admission *admission) {
    bool is_named = spec_has(admission->spec, KEY_USER);
    g_autofree char *user = is_named ? g_strdup(spec_text(admission->spec, KEY_USER))
                                     : g_strdup_printf("%u", admission->owner_uid);
    spec_unset(admission->spec, KEY_USER);
    if (is_named) {
        manager.host->find_account(manager.caller, user, on_named_account, admission);
        return;
    }
    if (admission->purpose == CREATE && (admission->owner = expectation_take(admission->call))) {
        admission->is_expected = true;
        ask_polkit(admission);
        return;
    }
    /* Both at once. The account is counted first, since polkit may answer at once. */
    admission->waits = 1;
    ask_polkit(admission);
    manager.host->find_account(manager.caller, user, on_own_account, admission);
}

static bool read_spec(sd_bus_message *message, Admission *admission, GError **error) {
    g_autoptr(GVariant) dict = variant_read(message, error);
    /* Twice what a spec may hold: the message is kept until it is answered. */
    if (dict && g_variant_get_size(dict) > 2 * MIB)
        return fail(error, ERROR_LIMIT_EXCEEDED, "the settings together are larger than 1 MiB");
    return dict && (admission->spec = spec_from_variant(dict, error));
}

static int admit(sd_bus_message *message, Admission *admission, const Workspace *workspace,
                 const GError *failure) {
    g_autoptr(GError) error = NULL;
    if (failure || !admission->spec || !(admission->call = call_hold(message, &error))) {
        admission_free(admission);
        return message_fail(message, failure ? failure : error);
    }
    admission->environment = manager.environment ? g_variant_ref(manager.environment) : NULL;
    admission->existing = workspace ? g_strdup(workspace->path) : NULL;
    admission->owner_uid = workspace ? workspace->record->owner : manager.caller;
    if (workspace && !admission->name) {
        admission->name = g_strdup(workspace->record->name);
        ask_polkit(admission);
    } else {
        ask_about_owner(admission);
    }
    return 1;
}

static Admission *admission_new(Purpose purpose) {
    return g_memdup2(&(Admission){purpose}, sizeof(Admission));
}

static const char *read_text(sd_bus_message *message, char **copy) {
    const char *text = "";
    sd_bus_message_read(message, "s", &text);
    return *copy = g_strdup(text);
}

static int admit_new(sd_bus_message *message, Purpose purpose) {
    g_autoptr(GError) error = NULL;
    Admission *admission = admission_new(purpose);
    const char *given = read_text(message, &admission->name);
    g_autofree char *name = purpose == CREATE ? name_complete(given, NO_ID) : g_strdup(given);
    if (name_check("workspace", name, &error) &&
        (purpose != IMPORT || path_check_absolute(read_text(message, &admission->source), &error)))
        read_spec(message, admission, &error);
    return admit(message, admission, NULL, error);
}

int method_create(sd_bus_message *message, void *data, sd_bus_error *unused) {
    return admit_new(message, CREATE);
}

int method_plan(sd_bus_message *message, void *data, sd_bus_error *unused) {
    return admit_new(message, PLAN);
}

int method_import(sd_bus_message *message, void *data, sd_bus_error *unused) {
    return admit_new(message, IMPORT);
}

static int admit_again(sd_bus_message *message, const Workspace *workspace, Purpose purpose) {
    g_autoptr(GError) error = NULL;
    Admission *admission = admission_new(purpose);
    if (read_spec(message, admission, &error) && spec_has(admission->spec, KEY_USER))
        error_set(&error, ERROR_INVALID_ARGUMENT, "user: a workspace's owner cannot change");
    admission->later = purpose == UPDATE ? g_ptr_array_new() : NULL;
    return admit(message, admission, workspace, error);
}

int method_configure(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    return admit_again(message, workspace, CONFIGURE);
}

int method_update(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    return admit_again(message, workspace, UPDATE);
}

int method_duplicate(sd_bus_message *message, void *data, sd_bus_error *unused) {
    const Workspace *workspace = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) stored = g_variant_ref_sink(record_to_variant(workspace->record));
    Admission *admission = admission_new(DUPLICATE);
    if (name_check("workspace", read_text(message, &admission->name), &error) &&
        options_read_none(message, &error) &&
        (admission->origin = record_from_variant(workspace->record->id, stored, &error))) {
        admission->spec = g_steal_pointer(&admission->origin->spec);
        spec_unset(admission->spec, KEY_THROWAWAY);
        spec_unset(admission->spec, KEY_STACK);
        spec_unset(admission->spec, KEY_STACK_ENTRIES);
    }
    return admit(message, admission, workspace, error);
}

int method_rollback(sd_bus_message *message, void *data, sd_bus_error *unused) {
    const Workspace *workspace = data;
    g_autoptr(GError) error = NULL;
    Admission *admission = admission_new(ROLL_BACK);
    if (name_check("snapshot", read_text(message, &admission->source), &error) &&
        options_read_none(message, &error) &&
        (admission->origin = snapshot_load(workspace->record, admission->source, &error)))
        admission->spec = g_steal_pointer(&admission->origin->spec);
    /* It may have been kept since. */
    if (admission->spec && !workspace->record->holder)
        spec_unset(admission->spec, KEY_THROWAWAY);
    return admit(message, admission, workspace, error);
}
