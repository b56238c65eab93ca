/* What Exec, ExecSession and Run share. */
#pragma once

#include "common/plan/plan.h"
#include "common/spec/spec-keys.h"
#include "common/wire/keeper-messages.h"
#include "common/wire/options.h"

/* clang-format off */
#define COMMAND_OPTIONS \
    {.name = "agent", .kind = KIND_SWITCH}, \
    {.name = "cwd", .kind = KIND_DESTINATION}, \
    {.name = "env", .kind = KIND_ENV, .maximum = 64}, \
    {.name = "linger", .kind = KIND_SWITCH}, \
    {.name = "timeout", .kind = KIND_SECONDS, .maximum = 365 * 86400}
/* clang-format on */

/* A request for the keeper, but for its arguments. It points into `options`, and to what `cwd`
 * gets. */
KeeperExec command_request(const CommandOptions *options, const Plan *plan, double timeout,
                           char **cwd);
