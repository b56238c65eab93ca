/* Signal masks. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* `numbers` ends with 0. */
bool signals_block_list(const int *numbers);
#define signals_block(...) signals_block_list((const int[]){__VA_ARGS__, 0})

/* Blocks them too, and gives a descriptor for them that does not block; or -1. */
int signals_watch_list(const int *numbers);
#define signals_watch(...) signals_watch_list((const int[]){__VA_ARGS__, 0})

void signals_unblock_all(void);
