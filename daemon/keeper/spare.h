/* Root's keeper while it is a spare: see daemon/system/spare.h.
 *
 * After a run, the daemon tells it that the next will probably have the same plan. It then builds
 * that plan's views ahead, and its scanner surveys the project. Nothing runs there, and nothing of
 * the owner's is copied or changed, until the claim. The views are kept only if the claim's plan is
 * the same to the byte and they still show what they would if built now (native/stamps.h).
 * Otherwise they are dropped, and the keeper builds as any other does.
 *
 * A client says when its run begins, some milliseconds before it has a spec. The keeper uses that
 * time to have the owner's settings read or, if the project is another, to drop the views. */
#pragma once

#include "daemon/keeper/driver.h"
#include "daemon/keeper/native/namespaces.h"

/* Returns once the plan is there, and gives whether its views are built; the keeper then has
 * that plan already. The process ends if the
 * daemon's connection does. */
bool spare_wait_for_claim(Site *site, Namespaces *namespaces, int listener);

/* The processes of views that were dropped may take longer to end than new views take to build. */
void spare_reap_later(sd_event *loop);
