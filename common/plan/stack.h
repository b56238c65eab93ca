/* A stack is several workspaces, each named STACK-ENTRY, that reach each other by name. */
#pragma once

#include "common/plan/plan.h"

/* Whether it is one of its stack's present entries. */
bool stack_includes(const Spec *spec, const char *name);
/* From the name alone, so that members need agree on nothing. Only they have a route to it. */
char *stack_address_of(const char *name);
/* Fills in the plan's peers: the names of the other members. */
bool plan_stack(Plan *plan, const Spec *spec, GError **error);
/* Lines for /etc/hosts. */
char *stack_hosts(const Plan *plan);
