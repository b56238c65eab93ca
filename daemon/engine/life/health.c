#include "daemon/engine/life/health.h"

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/quantity.h"
#include "common/base/timer.h"
#include "common/base/variant.h"
#include "daemon/engine/life/service.h"

#define SAVED_FORMAT "(uisux)"

const char *health_word(const Health *health) {
    return health ? standing_word(&health->standing) : "none";
}

void health_free(Health *health) {
    if (!health)
        return;
    source_clear(&health->timer);
    capture_free(health->check);
    g_free(health->output);
    g_free(health);
}

/* If this fails, a restarted daemon merely begins with a new grace period. */
static void save(const Health *health) {
    g_autofree char *path = runtime_path(health->workspace->record->id, "health");
    variant_save(path,
                 g_variant_new(SAVED_FORMAT, health->standing.state, health->exit_code,
                               health->output, health->standing.failures,
                               health->standing.grace_end),
                 false, NULL);
}

static void log_change(const Health *health) {
    g_autofree char *field = g_strconcat("CORDON_HEALTH=", health_word(health), NULL);
    g_autofree char *output = g_strchomp(g_strdup(health->output));
    EventSubject subject = workspace_subject(health->workspace);
    if (health->standing.state == HEALTH_UNHEALTHY)
        event_log(EVENT_HEALTH, subject, field, "unhealthy: the check ended with exit code %d%s%s",
                  health->exit_code, *output ? ": " : "", output);
    else
        event_log(EVENT_HEALTH, subject, field, "%s", health_word(health));
}

static int run_check(sd_event_source *source, uint64_t now, void *data);

static void take_result(Health *health, int exit_code, const char *output) {
    const Plan *plan = health->workspace->plan;
    HealthState before = health->standing.state;
    g_free(health->output);
    health->output = g_strdup(output);
    health->exit_code = exit_code;
    double pause = standing_judge(&health->standing, plan, exit_code);
    save(health);
    if (health->standing.state != before) {
        log_change(health);
        workspace_announce(health->workspace);
    }

    timer_set(&health->timer, usec_from_seconds(pause), run_check, health);
    /* Last, since a restart replaces this object. */
    if (standing_needs_restart(&health->standing, plan) &&
        health->workspace->operations.length == 0)
        service_start_anew(health->workspace, NULL, NULL);
}

static void on_result(void *data, const ExecReport *report, const char *output) {
    Health *health = data;
    health->check = NULL;
    take_result(health, report->exit_code,
                report->timed_out && !*output ? "the check timed out" : output);
}

static int run_check(sd_event_source *source, uint64_t now, void *data) {
    Health *health = data;
    const Plan *plan = health->workspace->plan;
    if (health->workspace->is_frozen) {
        timer_set(&health->timer, usec_from_seconds(STARTING_INTERVAL_SECONDS), run_check, health);
        return 0;
    }
    g_auto(GVariantBuilder) request = DICT_BUILDER;
    dict_add(&request, "agent", "b", true);
    dict_add(&request, "check", "b", true);
    dict_add(&request, "cwd", "s", AGENT_HOME);
    dict_add(&request, "timeout", "t", usec_from_seconds(plan->health_timeout));
    const char *argv[] = {"/bin/bash", "-c", "--", plan->health_check, NULL};
    CaptureSink sink = {CHECK_OUTPUT_CHARACTERS, .on_done = on_result, .data = health};
    g_autoptr(GError) error = NULL;
    if (!(health->check = capture_start(health->workspace, &request, argv, sink, &error)))
        take_result(health, EXIT_CORDON_FAILED, error->message);
    return 0;
}

static Health *health_new(Workspace *workspace) {
    Health *health = g_new(Health, 1);
    *health = (Health){workspace, standing_new(workspace->plan), .exit_code = -1};
    timer_set(&health->timer, usec_from_seconds(FIRST_CHECK_SECONDS), run_check, health);
    return health;
}

Health *health_start(Workspace *workspace) {
    if (!*workspace->plan->health_check)
        return NULL;
    Health *health = health_new(workspace);
    health->output = g_strdup("");
    save(health);
    log_change(health);
    return health;
}

Health *health_resume(Workspace *workspace) {
    g_autofree char *path = runtime_path(workspace->record->id, "health");
    g_autoptr(GVariant) saved = variant_load(path, G_VARIANT_TYPE(SAVED_FORMAT), NULL);
    if (!saved)
        return health_start(workspace);
    Health *health = health_new(workspace);
    g_variant_get(saved, SAVED_FORMAT, &health->standing.state, &health->exit_code, &health->output,
                  &health->standing.failures, &health->standing.grace_end);
    health->standing.state = MIN(health->standing.state, HEALTH_UNHEALTHY);
    return health;
}
