#pragma once

#include "common/plan/plan.h"
#include "common/spec/spec-keys.h"

/* clang-format off */
#define COMMAND_OPTIONS \
    {.name = "agent", .kind = KIND_SWITCH}, \
    {.name = "cwd", .kind = KIND_DESTINATION}, \
    {.name = "env", .kind = KIND_ENV, .maximum = 64}, \
    {.name = "linger", .kind = KIND_SWITCH}, \
    {.name = "timeout", .kind = KIND_SECONDS, .maximum = 365 * 86400}
/* clang-format on */

/* Adds those options to a request for the keeper. */
void command_options_describe(GVariant *options, const Plan *plan, double timeout,
                              GVariantBuilder *body);

/* Exec and ExecSession. They start a stopped workspace first. */
int method_exec(sd_bus_message *message, void *workspace, sd_bus_error *unused);
