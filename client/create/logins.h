/* The client's part in a profile's login. cordon-carry shares it, and cordon-browser opens its
 * page. */
#pragma once

#include "client/create/draft.h"
#include "common/carry/table.h"

/* Whether the owner has a shared login for this profile, and the workspace would get it. */
bool login_is_there(const Draft *draft, const Spec *spec, const CarryRow *row);
/* Their part of a start's summary. */
void logins_announce(const Draft *draft);
/* The text that one of these profiles prints before a login's URL, or NULL. */
char *logins_url_label(const Draft *draft);
