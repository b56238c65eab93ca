#include "daemon/admission.h"

#include "common/error.h"
#include "common/names.h"
#include "common/quantity.h"
#include "common/variant.h"
#include "daemon/helper.h"
#include "daemon/lifecycle.h"
#include "daemon/polkit.h"
#include "daemon/secrets.h"
#include "daemon/throwaway.h"
#include "daemon/update.h"

typedef struct {
    Call *call;
    char *name;
    char *existing; /* the path of the workspace to configure, or NULL */
    uid_t owner_uid;
    bool only_plan;
    bool is_authorized;
    GPtrArray *later; /* set only for an update */
    Spec *spec;
    Account *owner;
} Admission;

static void admission_free(Admission *admission) {
    g_free(admission->name);
    g_free(admission->existing);
    spec_free(admission->spec);
    account_free(admission->owner);
    g_clear_pointer(&admission->later, g_ptr_array_unref);
    g_free(admission);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Admission, admission_free)

static void refuse(Admission *admission, const GError *error) {
    g_autofree char *line = g_strdelimit(g_strdup(error->message), "\n", ' ');
    g_autofree char *field = g_strdup_printf("CORDON_CALLER_UID=%u", admission->call->caller);
    /* A stranger's attempt is no event of the owner's. */
    uid_t owner = admission->is_authorized ? admission->owner_uid : admission->call->caller;
    event_log(EVENT_REFUSED, (EventSubject){NULL, admission->name, owner}, field, "refused: %s",
              line);
    call_fail(admission->call, error);
    admission_free(admission);
}

static void on_built(void *data, Workspace *workspace, const GError *error) {
    Admission *admission = data;
    if (error) {
        refuse(admission, error);
        return;
    }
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

static bool check_room(const Admission *admission, GError **error) {
    g_autoptr(GPtrArray) owned = manager_list(admission->owner_uid);
    if (manager_find(admission->owner_uid, admission->name))
        return fail_name_taken(admission->name, error);
    if (owned->len >= manager.policy->user_workspaces)
        return fail(error, ERROR_LIMIT_EXCEEDED,
                    "%s already has %u workspaces, the ceiling for a user", admission->owner->name,
                    owned->len) ||
               hint(error,
                    "Remove one, or ask an administrator to raise ceilings in " POLICY_FILE ".");
    return true;
}

static bool create(Admission *admission, GError **error) {
    g_autofree char *id = id_new();
    const Policy *policy = manager_policy(error);
    g_autoptr(Plan) plan =
        policy ? plan_make(id, admission->name, admission->spec, admission->owner, policy, error)
               : NULL;
    if (!plan || !check_room(admission, error))
        return false;
    Workspace *workspace = workspace_new(record_new(plan, g_steal_pointer(&admission->spec)));
    if (spec_switch(workspace->record->spec, KEY_THROWAWAY))
        workspace->record->holder = g_strdup(sd_bus_message_get_sender(admission->call->message));
    throwaway_watch(workspace);
    lifecycle_create(workspace, g_steal_pointer(&plan), on_built, admission);
    return true;
}

static bool configure(Admission *admission, GError **error) {
    Workspace *workspace = manager_find_by_path(admission->existing);
    if (!workspace)
        return fail(error, ERROR_NOT_FOUND, "the workspace '%s' has been removed", admission->name);
    if (spec_switch(admission->spec, KEY_THROWAWAY) && !workspace->record->holder)
        return fail(error, ERROR_INVALID_ARGUMENT, "throwaway: only a new workspace can be one");
    if (admission->later)
        update_start(workspace, g_steal_pointer(&admission->spec), admission->later, on_built,
                     admission);
    else
        lifecycle_configure(workspace, g_steal_pointer(&admission->spec), on_built, admission);
    return true;
}

static void answer_with_plan(Admission *admission, const GError *denial) {
    g_autoptr(GError) error = NULL;
    const Policy *policy = denial ? NULL : manager_policy(&error);
    g_autoptr(Plan) plan = policy ? plan_make("000000000000", admission->name, admission->spec,
                                              admission->owner, policy, &error)
                                  : NULL;
    GVariant *reply =
        plan ? g_variant_new_parsed(
                   "({'Boundary': <%@a{sv}>, 'Limits': <%@a{sv}>, 'Warnings': <%^as>},)",
                   plan_describe(plan), limits_describe(&plan->limits), plan->warnings)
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
    return admission->call->caller == 0 || !g_str_equal(owner, ROOTS_STAND_IN) ||
           fail(error, ERROR_NOT_AUTHORIZED,
                "only root can give settings to a workspace of " ROOTS_STAND_IN);
}

static void on_verdict(void *data, const GError *denial) {
    Admission *admission = data;
    g_autoptr(GError) error = NULL;
    admission->is_authorized = !denial;
    if (admission->only_plan)
        answer_with_plan(admission, denial);
    else if (denial || !check_caller(admission, &error) ||
             !secrets_check(admission->owner_uid, admission->spec, &error) ||
             !(admission->existing ? configure : create)(admission, &error))
        refuse(admission, denial ? denial : error);
}

static void ask_polkit(Admission *admission) {
    const char *actions[KEY_COUNT + 3] = {NULL};
    size_t count = 0;
    if (!admission->only_plan)
        actions[count++] = ACTION_CREATE;
    /* For a workspace that exists, the bouncer has asked this already. */
    if (!admission->existing && admission->owner_uid != admission->call->caller)
        actions[count++] = ACTION_MANAGE_OTHERS;
    for (KeyId id = 0; id < KEY_COUNT && !admission->only_plan; id++)
        if (keys[id].action && spec_is_wide(admission->spec, id))
            actions[count++] = keys[id].action;
    polkit_check(admission->call, actions, on_verdict, admission);
}

static void on_account(void *data, GVariant *result, const GError *error) {
    Admission *admission = data;
    if (error) {
        refuse(admission, error);
        return;
    }
    admission->owner = account_from_variant(result);
    admission->owner_uid = admission->owner->uid;
    ask_polkit(admission);
}

static bool read_spec(sd_bus_message *message, Admission *admission, GError **error) {
    g_autoptr(GVariant) dict = variant_read(message, error);
    /* Twice what a spec may hold: the message is kept until it is answered. */
    if (dict && g_variant_get_size(dict) > 2 * MIB)
        return fail(error, ERROR_LIMIT_EXCEEDED, "the settings together are larger than 1 MiB");
    return dict && (admission->spec = spec_from_variant(dict, error));
}

static int admit_new(sd_bus_message *message, bool only_plan) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Admission) admission = g_new0(Admission, 1);
    const char *name = NULL;
    if (!succeeded(sd_bus_message_read(message, "s", &name), "read the name", &error) ||
        !name_check("workspace", name, &error) || !read_spec(message, admission, &error) ||
        !(admission->call = call_hold(message, &error)))
        return message_fail(message, error);
    admission->name = g_strdup(name);
    admission->only_plan = only_plan;
    admission->owner_uid = manager.caller;
    g_autofree char *user = spec_has(admission->spec, KEY_USER)
                                ? g_strdup(spec_text(admission->spec, KEY_USER))
                                : g_strdup_printf("%u", manager.caller);
    spec_unset(admission->spec, KEY_USER);
    helper_find_account(manager.caller, user, on_account, g_steal_pointer(&admission));
    return 1;
}

int method_create(sd_bus_message *message, void *data, sd_bus_error *unused) {
    return admit_new(message, false);
}

int method_plan(sd_bus_message *message, void *data, sd_bus_error *unused) {
    return admit_new(message, true);
}

static int admit_again(sd_bus_message *message, const Workspace *workspace, bool is_update) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Admission) admission = g_new0(Admission, 1);
    if (read_spec(message, admission, &error) && spec_has(admission->spec, KEY_USER))
        error_set(&error, ERROR_INVALID_ARGUMENT, "user: a workspace's owner cannot change");
    if (error || !(admission->call = call_hold(message, &error)))
        return message_fail(message, error);
    admission->name = g_strdup(workspace->record->name);
    admission->existing = g_strdup(workspace->path);
    admission->later = is_update ? g_ptr_array_new() : NULL;
    admission->owner_uid = workspace->record->owner;
    ask_polkit(g_steal_pointer(&admission));
    return 1;
}

int method_configure(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    return admit_again(message, workspace, false);
}

int method_update(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    return admit_again(message, workspace, true);
}
