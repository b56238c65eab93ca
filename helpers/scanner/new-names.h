#pragma once

#include "helpers/scanner/state/scan.h"

/* Gives whether something waits for a calmer moment. */
bool new_names_update(Moment moment);
