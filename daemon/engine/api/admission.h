/* The methods that bring in a spec: it passes policy and polkit before anything changes. */
#pragma once

#include "common/base/cleanup.h"

int method_create(sd_bus_message *message, void *data, sd_bus_error *unused);
int method_configure(sd_bus_message *message, void *workspace, sd_bus_error *unused);
int method_update(sd_bus_message *message, void *workspace, sd_bus_error *unused);

/* Policy alone: nothing changes, so polkit is asked only about another user's plan. */
int method_plan(sd_bus_message *message, void *data, sd_bus_error *unused);

/* These bring in files too, and return a job. */
int method_import(sd_bus_message *message, void *data, sd_bus_error *unused);
int method_duplicate(sd_bus_message *message, void *workspace, sd_bus_error *unused);
int method_rollback(sd_bus_message *message, void *workspace, sd_bus_error *unused);
