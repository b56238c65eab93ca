#include "daemon/engine/api/reply-size.h"

#include "common/base/error.h"
#include "common/base/quantity.h"
#include "common/wire/bus-message.h"
#include "common/wire/bus-names.h"
#include "daemon/engine/core/job.h"
#include "daemon/engine/core/manager.h"
#include "daemon/engine/core/workspace.h"

#define NAMES_MAX (4 * KIB)
/* Its path, and the names of its interfaces and properties. */
#define JOB_BYTES 512

/* An unknown name is quoted whole in the error. */
static bool check_names(sd_bus_message *call, GError **error) {
    bool fits = message_weigh(call, NAMES_MAX) < NAMES_MAX;
    return (sd_bus_message_rewind(call, true) >= 0 && fits) ||
           fail(error, ERROR_LIMIT_EXCEEDED, "no property or interface has so long a name");
}

static bool check_listing(GError **error) {
    g_autoptr(GPtrArray) list = manager_list(manager.caller);
    g_autoptr(GPtrArray) jobs = job_list(manager.caller);
    size_t size = 0;
    FOR_EACH (Job, job, jobs)
        size += JOB_BYTES + strlen(job->step) + (job->error ? strlen(job->error->message) : 0);
    FOR_EACH (Workspace, workspace, list)
        size += size > REPLY_BYTES_MAX ? 0 : workspace_listed_size(workspace);
    return size <= REPLY_BYTES_MAX ||
           fail(error, ERROR_LIMIT_EXCEEDED, "the listing would be larger than 16 MiB") ||
           hint(error, "Call ListWorkspaces, and then GetAll on each.");
}

bool reply_size_check(sd_bus_message *call, GError **error) {
    if (sd_bus_message_is_method_call(call, INTERFACE_PROPERTIES, NULL) > 0)
        return check_names(call, error);
    return sd_bus_message_is_method_call(call, INTERFACE_OBJECT_MANAGER, NULL) <= 0 ||
           check_listing(error);
}
