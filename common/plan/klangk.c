#include "common/plan/klangk.h"

#include "common/plan/plan-network.h"
#include "common/spec/net-rule.h"

bool klangk_is_on(const Plan *plan) {
    return g_environ_getenv(plan->environment, KLANGK_SWITCH) != NULL;
}

bool klangk_has_proxy(const Plan *plan) {
    g_auto(PlanNetwork) network = plan_network_read(plan->network);
    FOR_EACH_CHILD (entry, network.credentials) {
        g_auto(PlanCredential) credential = plan_credential_read(entry);
        if (credential.port == KLANGK_PROXY_PORT)
            return true;
    }
    return false;
}

/* PORT:HOST_PORT, with commas between. */
static char *port_mappings(const Plan *plan) {
    g_auto(PlanNetwork) network = plan_network_read(plan->network);
    GString *text = g_string_new(NULL);
    for (const char *const *each = network.publish; *each; each++) {
        Publication publication;
        if (publication_parse(*each, &publication, NULL))
            g_string_append_printf(text, "%s%u:%u", text->len ? "," : "", publication.port,
                                   publication.host_port);
    }
    return g_string_free(text, false);
}

GStrv klangk_add_variables(const Plan *plan, GStrv environment) {
    if (!klangk_is_on(plan))
        return environment;
    g_autofree char *mappings = port_mappings(plan);
    environment = g_environ_setenv(environment, "KLANGK_PORT_MAPPINGS", mappings, false);
    if (klangk_has_proxy(plan))
        environment = g_environ_setenv(environment, KLANGK_PROXY_VARIABLE, KLANGK_PROXY_URL, true);
    /* Later versions of Klangk have another prefix. */
    static const char *const renamed[][2] = {
        {KLANGK_PROXY_VARIABLE, "KLANGKWS_LLM_PROXY_URL"},
        {KLANGK_MODEL_VARIABLE, "KLANGKWS_LLM_MODEL"},
        {"KLANGK_PORT_MAPPINGS", "KLANGKWS_PORT_MAPPINGS"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(renamed); i++) {
        const char *value = g_environ_getenv(environment, renamed[i][0]);
        if (value)
            environment = g_environ_setenv(environment, renamed[i][1], value, false);
    }
    return environment;
}
