/* Between the keeper and cordon-carry, which runs as the owner at each start. Its input is the
 * workspace's Boundary, and its output a CarryReport. The keeper trusts nothing in that. */
#pragma once

#include "common/base/dict-type.h"

/* Folders of the owner's, which it could not reach by their paths. Then a socket, which the
 * keeper shuts down as it ends, to wait briefly until the other side is closed. */
enum { CARRY_OWNERS_HOME = 3, CARRY_AGENTS_HOME, CARRY_INDEXES, CARRY_KEEPER, CARRY_FD_END };

/* With this argument, it waits for a byte on that socket before it reads any of the owner's files,
 * and for another before it changes anything. */
#define CARRY_IN_STEPS "in-steps"

enum { CARRY_HIDDEN_MAX = 2048, CARRY_RESTS_BYTES_MAX = 3 * 1024 * 1024 };

#define CARRY_REPORT_FIELDS(F)                                                                     \
    F(TEXTS, warnings, "warnings")                                                                 \
    F(BYTES_LIST, hidden, "hidden") /* the host's paths, in toolchains and caches */               \
    F(BYTES_LIST, rests, "rests")   /* the text that shows in the place of each */                 \
    F(VALUE, error, "error", "(us)")
DICT_TYPE(CarryReport, carry_report, CARRY_REPORT_FIELDS)
