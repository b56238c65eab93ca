#pragma once

#include "helpers/scanner/state/scan.h"

void scan_update(Moment moment);
/* Whether something is left for a moment at which no git is running. */
bool scan_is_waiting(void);
