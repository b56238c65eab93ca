#include "daemon/engine/core/turnstile.h"

typedef struct {
    uid_t uid;
    void (*run)(void *data);
    void *data;
} Waiter;

static Waiter *take_next(Turnstile *turnstile) {
    if (turnstile->running.total >= turnstile->total_limit)
        return NULL;
    for (GList *link = turnstile->waiting.head; link; link = link->next) {
        Waiter *waiter = link->data;
        if (quota_take(&turnstile->running, waiter->uid)) {
            g_queue_delete_link(&turnstile->waiting, link);
            return waiter;
        }
    }
    return NULL;
}

/* What is run may enter or leave at once; this loop then does that work too. */
static void admit(Turnstile *turnstile) {
    if (turnstile->admitting)
        return;
    turnstile->admitting = true;
    for (Waiter *waiter = NULL; (waiter = take_next(turnstile)); g_free(waiter))
        waiter->run(waiter->data);
    turnstile->admitting = false;
}

void turnstile_enter(Turnstile *turnstile, uid_t uid, void (*run)(void *data), void *data) {
    g_queue_push_tail(&turnstile->waiting, g_memdup2(&(Waiter){uid, run, data}, sizeof(Waiter)));
    admit(turnstile);
}

void turnstile_leave(Turnstile *turnstile, uid_t uid) {
    quota_give_back(&turnstile->running, uid);
    admit(turnstile);
}
