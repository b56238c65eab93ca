/* One call of a tool, from the guard's verdict to its line in the journal. */
#pragma once

#include "common/spec/tools.h"
#include "daemon/engine/core/call.h"
#include "daemon/engine/life/capture.h"

typedef struct {
    Call *call;
    const Tool *tool;
    GVariant *arguments; /* with the options */
    /* The workspace may be removed meanwhile, so these are copies. */
    char *workspace_id, *workspace_name;
    uid_t owner;
    GStrv secrets; /* to keep out of the journal */

    const char *approval; /* the answer that it got, or "" */
    char *question_id;    /* set while it waits for one */
    char *question_reason;
    sd_event_source *question_timer;

    bool is_cancelled;
    gint64 started_at;
    double timeout;
    Capture *capture;
    char *git_unit;
} ToolCall;

/* Run and the other tools. They start a stopped workspace first. */
int method_tool(sd_bus_message *message, void *workspace, sd_bus_error *unused);
int method_cancel_call(sd_bus_message *message, void *workspace, sd_bus_error *unused);

/* Of ToolCall: those in progress. */
GPtrArray *tool_calls_of(const Workspace *workspace);
void tool_call_proceed(ToolCall *call, Workspace *workspace);
void tool_call_fail(ToolCall *call, const GError *error);

/* approvals.c */

/* Ends, at once or later, in one of those two. */
void approvals_decide(ToolCall *call, Workspace *workspace);
int method_list_approvals(sd_bus_message *message, void *workspace, sd_bus_error *unused);
int method_answer_approval(sd_bus_message *message, void *workspace, sd_bus_error *unused);

/* audit.c */

GStrv audit_list_secrets(const Spec *spec);
/* `exit_code` is -1 if nothing ran to its end. */
void audit_log(const ToolCall *call, const char *outcome, int exit_code, const char *output);
