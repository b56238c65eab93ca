#include "daemon/engine/core/quota.h"

typedef struct {
    uid_t uid;
    void (*run)(void *data);
    void *data;
} Waiter;

static Waiter *take_next(Limiter *limiter) {
    if (limiter->running.total >= limiter->total_limit)
        return NULL;
    for (GList *link = limiter->waiting.head; link; link = link->next) {
        Waiter *waiter = link->data;
        if (quota_take(&limiter->running, waiter->uid)) {
            g_queue_delete_link(&limiter->waiting, link);
            return waiter;
        }
    }
    return NULL;
}

/* What is run may enter or leave at once; this loop then does that work too. */
static void admit(Limiter *limiter) {
    if (limiter->admitting)
        return;
    limiter->admitting = true;
    for (Waiter *waiter = NULL; (waiter = take_next(limiter)); g_free(waiter))
        waiter->run(waiter->data);
    limiter->admitting = false;
}

void limiter_enter(Limiter *limiter, uid_t uid, void (*run)(void *data), void *data) {
    g_queue_push_tail(&limiter->waiting, g_memdup2(&(Waiter){uid, run, data}, sizeof(Waiter)));
    admit(limiter);
}

void limiter_leave(Limiter *limiter, uid_t uid) {
    quota_give_back(&limiter->running, uid);
    admit(limiter);
}
