/* What is written to the client. */
#include <string.h>

#include "client/mcp/mcp.h"
#include "common/base/file.h"
#include "common/base/text.h"

void mcp_send(json_t *message) {
    g_autoptr(json_t) owned = message;
    json_object_set_new(owned, "jsonrpc", json_string("2.0"));
    g_autofree char *text = json_dumps(owned, JSON_COMPACT | JSON_REAL_PRECISION(15));
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    /* If the client has gone, the loop hears of it next. */
    file_write_all(STDOUT_FILENO, line, strlen(line));
}

json_t *mcp_describe_server(void) {
    return json_pack("{ss ss}", "name", "cordon", "version", CORDON_VERSION);
}

void mcp_reply(const McpRequest *request, json_t *result) {
    if (request->is_stateless) {
        json_object_update_missing_new(result, json_pack("{ss}", "resultType", "complete"));
        json_object_set_new(result, "_meta",
                            json_pack("{so}", META "serverInfo", mcp_describe_server()));
    }
    mcp_send(json_pack("{sO so}", "id", request->id, "result", result));
}

void mcp_refuse(json_t *id, int code, const char *message, json_t *data) {
    g_autofree char *text = text_escape(message);
    mcp_send(json_pack("{sO? s{si ss so*}}", "id", id, "error", "code", code, "message", text,
                       "data", data));
}
