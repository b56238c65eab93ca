#pragma once

#include "helpers/scanner/state/scan.h"

/* Deals with the changes that have been reported so far. */
void events_catch_up(void);
