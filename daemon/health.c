#include "daemon/health.h"

#include "common/error.h"
#include "common/names.h"
#include "common/quantity.h"
#include "common/variant.h"
#include "daemon/lifecycle.h"
#include "daemon/support/timer.h"

enum { OUTPUT_CHARACTERS = 512, FAILURES_BEFORE_RESTART = 3 };

/* A new service is checked this often, so that a long interval does not hide that it is up. */
#define STARTING_INTERVAL_SECONDS 1.0
#define FIRST_CHECK_SECONDS 0.1
#define SAVED_FORMAT "(uisux)"

const char *health_word(const Health *health) {
    static const char *const words[] = {"starting", "healthy", "unhealthy"};
    return health ? words[health->state] : "none";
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
                 g_variant_new(SAVED_FORMAT, health->state, health->exit_code, health->output,
                               health->failures, health->grace_end),
                 false, NULL);
}

static void log_change(const Health *health) {
    g_autofree char *field = g_strconcat("CORDON_HEALTH=", health_word(health), NULL);
    g_autofree char *output = g_strchomp(g_strdup(health->output));
    EventSubject subject = workspace_subject(health->workspace);
    if (health->state == HEALTH_UNHEALTHY)
        event_log(EVENT_HEALTH, subject, field, "unhealthy: the check ended with exit code %d%s%s",
                  health->exit_code, *output ? ": " : "", output);
    else
        event_log(EVENT_HEALTH, subject, field, "%s", health_word(health));
}

static int run_check(sd_event_source *source, uint64_t now, void *data);

static void judge(Health *health, int exit_code, const char *output) {
    const Plan *plan = health->workspace->plan;
    HealthState before = health->state;
    g_free(health->output);
    health->output = g_strdup(output);
    health->exit_code = exit_code;
    if (exit_code == 0)
        health->state = HEALTH_HEALTHY;
    else if (before != HEALTH_STARTING || g_get_monotonic_time() >= health->grace_end)
        health->state = HEALTH_UNHEALTHY;
    health->failures = health->state == HEALTH_UNHEALTHY ? health->failures + 1 : 0;
    save(health);
    if (health->state != before) {
        log_change(health);
        workspace_announce(health->workspace);
    }

    double pause = health->state == HEALTH_STARTING
                       ? MIN(plan->health_interval, STARTING_INTERVAL_SECONDS)
                       : plan->health_interval;
    timer_set(&health->timer, usec_from_seconds(pause), run_check, health);
    /* Last, since a restart replaces this object. */
    if (health->failures >= FAILURES_BEFORE_RESTART && g_str_equal(plan->restart, "unhealthy") &&
        health->workspace->operations.length == 0)
        lifecycle_restart_service(health->workspace, NULL, NULL);
}

static void on_result(void *data, const ExecReport *report, const char *output) {
    Health *health = data;
    health->check = NULL;
    judge(health, report->exit_code,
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
    CaptureSink sink = {OUTPUT_CHARACTERS, .on_done = on_result, .data = health};
    g_autoptr(GError) error = NULL;
    if (!(health->check = capture_start(health->workspace, &request, argv, sink, &error)))
        judge(health, EXIT_CORDON_FAILED, error->message);
    return 0;
}

static Health *health_new(Workspace *workspace) {
    Health *health = g_new(Health, 1);
    *health = (Health){workspace, HEALTH_STARTING, .exit_code = -1};
    timer_set(&health->timer, usec_from_seconds(FIRST_CHECK_SECONDS), run_check, health);
    return health;
}

Health *health_start(Workspace *workspace) {
    if (!*workspace->plan->health_check)
        return NULL;
    Health *health = health_new(workspace);
    health->output = g_strdup("");
    health->grace_end =
        g_get_monotonic_time() + (gint64)usec_from_seconds(workspace->plan->health_grace);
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
    g_variant_get(saved, SAVED_FORMAT, &health->state, &health->exit_code, &health->output,
                  &health->failures, &health->grace_end);
    health->state = MIN(health->state, HEALTH_UNHEALTHY);
    return health;
}
