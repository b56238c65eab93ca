/* A command is over when all that it has started has ended. Its caller holds the
 * other ends of its pipes, so it needs no daemon once it has started. */
#pragma once

#include "daemon/keeper/calls.h"
#include "daemon/keeper/overlays.h"
#include "daemon/keeper/status.h"

typedef struct Commands Commands;

typedef struct {
    Site *site;
    Gate *gate;
    Idle *idle;
    Memory *memory;
    const Calls *calls;
    Notes *notes;
    Notices *notices;
    Overlays *overlays;
    Scanner *scanner;
    Sources *sources;
    Status *status;
} CommandParts;

Commands *commands_new(const Keeper *keeper, CommandParts parts);
/* From an "exec" message, whose pipes it takes. */
void commands_start(Commands *commands, Message *message);
/* In a run, prepares for its command while the client prints the summary. */
void commands_expect_first(Commands *commands);
/* The plan or the workspace may have changed, so nothing that was prepared for a command holds. */
void commands_outdate(Commands *commands);
/* Refuses new ones, and asks each to end before it is killed. The loop ends with the last. */
void commands_stop(Commands *commands);
bool commands_are_stopping(const Commands *commands);
