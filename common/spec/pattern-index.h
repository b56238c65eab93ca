/* Finds the few patterns of a long list that could match a name, without trying the others. */
#pragma once

#include "common/spec/pattern.h"

typedef struct PatternIndex PatternIndex;
typedef bool PatternTest(const Pattern *pattern, const void *data);

/* Each pattern must outlive it. */
PatternIndex *pattern_index_new(const GPtrArray *patterns);
void pattern_index_free(PatternIndex *index);

/* The last pattern whose last part matches `name`, and that passes `test` if there is one. */
const Pattern *pattern_index_find(const PatternIndex *index, const char *name, PatternTest *test,
                                  const void *data);
