/* Ports, and what the file needs of the machine. */
#include <string.h>

#include "client/devcontainer/parts.h"
#include "common/base/process.h"
#include "common/base/quantity.h"
#include "common/spec/net-rule.h"

/* Only root may bind the ports below it, so those are published 8000 higher. */
enum { FIRST_FREE_PORT = 1024, LOW_PORT_SHIFT = 8000 };

bool ports_publish(Reader *reader, const char *text, GError **error) {
    if (g_str_has_suffix(text, "/udp"))
        return refuse(error, "%s: only TCP ports can be published", text);
    g_autofree char *ports =
        g_strndup(text, strlen(text) - (g_str_has_suffix(text, "/tcp") ? strlen("/tcp") : 0));
    Publication publication;
    if (!publication_parse(ports, &publication, error))
        return false;
    if (publication.host_port < FIRST_FREE_PORT) {
        publication.host_port += LOW_PORT_SHIFT;
        reader_warn(reader, "on the host, the port %u is %u", publication.port,
                    publication.host_port);
    }
    g_autofree char *normal = publication_format(&publication);
    return spec_set_text(reader->result->spec, KEY_PUBLISH, normal, error);
}

static bool read_forwarded_port(Reader *reader, const YamlNode *node, GError **error) {
    g_autofree char *text = reader_text(reader, node, error);
    if (!text)
        return false;
    const char *colon = strrchr(text, ':');
    g_autofree char *host = colon ? g_strndup(text, colon - text) : g_strdup("localhost");
    /* Some write these as for Docker, with the host's port first. */
    if (g_ascii_isdigit(*host) && !strchr(host, '.'))
        return ports_publish(reader, text, error);
    if (!g_strv_contains(ARGV("localhost", "127.0.0.1"), host))
        return refuse(error, "%s is another container's port; a stack's members publish their own",
                      text);
    return ports_publish(reader, colon ? colon + 1 : text, error);
}

bool read_forward_ports(Reader *reader, const YamlNode *node, GError **error) {
    return reader_each(reader, read_forwarded_port, node, error);
}

static bool read_published_port(Reader *reader, const YamlNode *node, GError **error) {
    g_autofree char *text = reader_text(reader, node, error);
    return text && ports_publish(reader, text, error);
}

bool read_app_port(Reader *reader, const YamlNode *node, GError **error) {
    return node->kind == NODE_SEQUENCE ? reader_each(reader, read_published_port, node, error)
                                       : read_published_port(reader, node, error);
}

/* A requirement is a minimum, so it can raise a limit and never lowers one. */
static bool raise_limit(Reader *reader, KeyId id, const YamlNode *node, GError **error) {
    Spec *spec = reader->result->spec;
    const Spec *so_far =
        spec_has(spec, id) || !reader->query->defaults ? spec : reader->query->defaults;
    g_autofree char *text = reader_text(reader, node, error);
    double needed = 0;
    if (!text || !(id == KEY_CPUS ? parse_number : parse_bytes)(text, &needed, error))
        return false;
    double there = id == KEY_CPUS ? g_get_num_processors()
                                  : (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    if (needed > there)
        reader_warn(reader, "this machine has less than %s%s", text, id == KEY_CPUS ? " CPUs" : "");
    return needed <= spec_number(so_far, id) || spec_set_text(spec, id, text, error);
}

bool read_host_requirements(Reader *reader, const YamlNode *node, GError **error) {
    const YamlNode *cpus = jsonc_member(node, "cpus");
    const YamlNode *memory = jsonc_member(node, "memory");
    const YamlNode *gpu = jsonc_member(node, "gpu");
    if (!reader_expect(reader, node, NODE_MAPPING, error))
        return false;
    FOR_EACH_MEMBER(pair, node) {
        reader->line = pair[0]->line;
        if (!g_strv_contains(ARGV("cpus", "memory", "gpu", "storage"), pair[0]->text))
            reader_warn(reader, "'%s' is ignored; the keys are cpus, memory, storage and gpu",
                        pair[0]->text);
    }
    if (cpus && !raise_limit(reader, KEY_CPUS, cpus, error))
        return context(error, "cpus");
    if (memory && !raise_limit(reader, KEY_MEMORY, memory, error))
        return context(error, "memory");
    if (!gpu || (gpu->kind == NODE_SCALAR && g_strv_contains(ARGV("false", "optional"), gpu->text)))
        return true;
    reader->line = gpu->line;
    return refuse(error,
                  "gpu: the file cannot pass one; write \"optional\", and give --device gpu");
}
