/* A count for each uid, so that one user cannot use up what all need. */
#pragma once

#include <sys/types.h>

#include "common/base/cleanup.h"

typedef struct {
    unsigned limit;
    unsigned total;
    GHashTable *taken;
} Quota;

static inline unsigned quota_taken(Quota *quota, uid_t uid) {
    if (!quota->taken)
        quota->taken = g_hash_table_new(NULL, NULL);
    return GPOINTER_TO_UINT(g_hash_table_lookup(quota->taken, GUINT_TO_POINTER(uid)));
}

static inline bool quota_take(Quota *quota, uid_t uid) {
    unsigned taken = quota_taken(quota, uid);
    if (taken >= quota->limit)
        return false;
    g_hash_table_insert(quota->taken, GUINT_TO_POINTER(uid), GUINT_TO_POINTER(taken + 1));
    quota->total++;
    return true;
}

static inline void quota_give_back(Quota *quota, uid_t uid) {
    unsigned left = quota_taken(quota, uid) - 1;
    g_hash_table_insert(quota->taken, GUINT_TO_POINTER(uid), GUINT_TO_POINTER(left));
    quota->total--;
}

/* Whether `uid` has had fewer than `limit` in the present ten seconds, which began at `since`. */
static inline bool quota_take_rate(Quota *quota, gint64 *since, uid_t uid) {
    if (quota->taken && g_get_monotonic_time() - *since >= 10LL * G_USEC_PER_SEC) {
        g_hash_table_remove_all(quota->taken);
        quota->total = 0;
    }
    *since = quota->total == 0 ? g_get_monotonic_time() : *since;
    return quota_take(quota, uid);
}

/* Lets only so many things run at once, for each uid and in all; the rest wait their turn. */
typedef struct {
    Quota running;
    unsigned total_limit;
    GQueue waiting;
    bool admitting;
} Limiter;

/* Calls `run` now or later. Each call to it must be followed by one limiter_leave(). */
void limiter_enter(Limiter *limiter, uid_t uid, void (*run)(void *data), void *data);
void limiter_leave(Limiter *limiter, uid_t uid);
