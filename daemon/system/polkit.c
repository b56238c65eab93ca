#include "daemon/system/polkit.h"

#include "common/base/error.h"
#include "daemon/engine/core/manager.h"
#include "daemon/engine/core/quota.h"

enum { PROMPTS_MAX = 32, ALLOW_INTERACTION = 1 };
/* A prompt has no time-out: the bus counts the call as open until polkit answers. */
#define PROMPT_USEC UINT64_MAX

static Quota prompts = {.limit = 4};
/* A check that prompts keeps its place, so all together stay within what the bus allows. */
static Limiter checks = {.running.limit = 8, .total_limit = 96};

typedef struct {
    const Call *call;
    GStrv actions;
    char **action;
    bool prompting;
    DoneFunc done;
    void *data;
} Check;

/* Below UID_MIN; and systemd's greeters and dynamic users, up to nobody. */
static bool is_system_account(uid_t uid) {
    return uid < 1000 || (uid >= 60578 && uid <= 65535);
}

static void finish(Check *check, const GError *error) {
    uid_t caller = check->call->caller;
    check->done(check->data, error);
    limiter_leave(&checks, caller);
    g_strfreev(check->actions);
    g_free(check);
}

static void deny(Check *check, const char *why) {
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_NOT_AUTHORIZED, "not authorized for %s: %s", *check->action, why);
    if (g_str_equal(*check->action, ACTION_MANAGE_OTHERS))
        error_add_hint(&error, "Another user's workspace needs an administrator: use sudo.");
    else
        error_add_hint(&error, "An administrator can allow it with a polkit rule%s.",
                       is_system_account(check->call->caller) ? ", which a system account needs"
                                                              : "");
    finish(check, error);
}

static int on_answer(sd_bus_message *reply, void *data, sd_bus_error *unused);

static void ask(void *data) {
    Check *check = data;
    if (!*check->action) {
        finish(check, NULL);
        return;
    }
    g_autoptr(sd_bus_message) question = NULL;
    if (sd_bus_message_new_method_call(manager.side_bus, &question, "org.freedesktop.PolicyKit1",
                                       "/org/freedesktop/PolicyKit1/Authority",
                                       "org.freedesktop.PolicyKit1.Authority",
                                       "CheckAuthorization") < 0 ||
        sd_bus_message_append(question, "(sa{sv})sa{ss}us", "system-bus-name", 1, "name", "s",
                              sd_bus_message_get_sender(check->call->message), *check->action, 1,
                              "system_account",
                              is_system_account(check->call->caller) ? "true" : "false",
                              check->prompting ? ALLOW_INTERACTION : 0, "") < 0 ||
        sd_bus_call_async(manager.side_bus, NULL, question, on_answer, check,
                          check->prompting ? PROMPT_USEC : 0) < 0) {
        if (check->prompting)
            quota_give_back(&prompts, check->call->caller);
        deny(check, "polkit cannot be asked");
    }
}

/* The first question never prompts, so that only real prompts count against the quota. */
static int on_answer(sd_bus_message *reply, void *data, sd_bus_error *unused) {
    Check *check = data;
    bool may_prompt = !check->prompting &&
                      sd_bus_message_get_allow_interactive_authorization(check->call->message) > 0;
    if (check->prompting)
        quota_give_back(&prompts, check->call->caller);
    check->prompting = false;

    int authorized = false;
    int needs_password = false;
    if (sd_bus_message_is_method_error(reply, NULL)) {
        const sd_bus_error *failure = sd_bus_message_get_error(reply);
        deny(check, failure->message ? failure->message : failure->name);
    } else if (sd_bus_message_enter_container(reply, 'r', "bba{ss}") <= 0 ||
               sd_bus_message_read(reply, "bb", &authorized, &needs_password) < 0) {
        deny(check, "polkit's answer cannot be read");
    } else if (authorized) {
        check->action++;
        ask(check);
    } else if (!needs_password || !may_prompt) {
        deny(check, needs_password ? "it needs an administrator's password" : "polkit denied it");
    } else if (prompts.total >= PROMPTS_MAX || !quota_take(&prompts, check->call->caller)) {
        deny(check, "too many password prompts are open");
    } else {
        check->prompting = true;
        ask(check);
    }
    return 0;
}

void polkit_check(const Call *call, const char *const *actions, DoneFunc done, void *data) {
    /* polkit allows root everything, and a server may not run it at all. */
    if (call->caller == 0) {
        done(data, NULL);
        return;
    }
    Check *check = g_new(Check, 1);
    *check = (Check){call, g_strdupv((char **)actions), .done = done, .data = data};
    check->action = check->actions;
    limiter_enter(&checks, call->caller, ask, check);
}
