#include "helpers/gate/sniff.h"

#include <fnmatch.h>
#include <string.h>

#include "common/spec/net-rule.h"

enum {
    TLS_FIRST_TYPE = 20,
    TLS_HANDSHAKE = 22,
    TLS_LAST_TYPE = 23,
    TLS_MAJOR = 3,
    CLIENT_HELLO = 1,
    RECORD_HEADER = 5,
    HELLO_HEADER = 4,
    VERSION_AND_RANDOM = 34,
    SERVER_NAME = 0
};

typedef struct {
    const guint8 *at;
    size_t left;
} Cursor;

static bool take(Cursor *cursor, size_t size, Cursor *part) {
    if (size > cursor->left)
        return false;
    *part = (Cursor){cursor->at, size};
    *cursor = (Cursor){cursor->at + size, cursor->left - size};
    return true;
}

static size_t number_in(Cursor bytes) {
    size_t number = 0;
    for (size_t i = 0; i < bytes.left; i++)
        number = number << 8 | bytes.at[i];
    return number;
}

/* A length of `width` bytes, and that many bytes. */
static bool take_vector(Cursor *cursor, size_t width, Cursor *vector) {
    Cursor length;
    return take(cursor, width, &length) && take(cursor, number_in(length), vector);
}

/* False if it is no host, or another than the one found before. */
static bool set_host(char **host, const char *text, size_t length) {
    g_autofree char *written = g_strndup(text, length);
    Address address;
    g_autofree char *normal =
        address_parse(written, &address) ? address_format(&address) : host_name_normalize(written);
    if (!normal || strlen(written) != length || (*host && !g_str_equal(*host, normal)))
        return false;
    g_free(*host);
    *host = g_steal_pointer(&normal);
    return true;
}

static Sniff read_hello(Cursor hello, char **host) {
    Cursor part;
    Cursor extensions = {0};
    /* The session, the ciphers and the compression methods come first. */
    if (!take(&hello, VERSION_AND_RANDOM, &part) || !take_vector(&hello, 1, &part) ||
        !take_vector(&hello, 2, &part) || !take_vector(&hello, 1, &part) ||
        (hello.left > 0 && !take_vector(&hello, 2, &extensions)) || hello.left > 0)
        return SNIFF_UNCLEAR;
    while (extensions.left > 0) {
        Cursor type;
        Cursor body;
        Cursor names = {0};
        if (!take(&extensions, 2, &type) || !take_vector(&extensions, 2, &body) ||
            (number_in(type) == SERVER_NAME && (!take_vector(&body, 2, &names) || body.left > 0)))
            return SNIFF_UNCLEAR;
        while (names.left > 0)
            if (!take(&names, 1, &part) || !take_vector(&names, 2, &part) ||
                !set_host(host, (const char *)part.at, part.left))
                return SNIFF_UNCLEAR;
    }
    return *host ? SNIFF_NAME : SNIFF_NO_NAME;
}

/* A hello may be spread over any number of records. */
static Sniff sniff_tls(Cursor records, char **host) {
    g_autoptr(GByteArray) handshake = g_byte_array_new();
    Cursor header;
    Cursor record;
    while (take(&records, RECORD_HEADER - 2, &header) && take_vector(&records, 2, &record)) {
        if (header.at[0] != TLS_HANDSHAKE || record.left == 0)
            return SNIFF_UNCLEAR;
        g_byte_array_append(handshake, record.at, record.left);
        Cursor message = {handshake->data + 1, handshake->len - 1};
        Cursor hello;
        if (handshake->data[0] != CLIENT_HELLO)
            return SNIFF_UNCLEAR;
        if (take_vector(&message, HELLO_HEADER - 1, &hello))
            return read_hello(hello, host);
    }
    return SNIFF_MORE;
}

static bool set_authority(char **host, const char *authority) {
    size_t length = strcspn(authority, "/?# \t");
    if (memchr(authority, '@', length))
        return false;
    bool bracketed = *authority == '[';
    return set_host(host, authority + bracketed,
                    MIN(length, strcspn(authority, bracketed ? "]" : ":")) - bracketed);
}

static Sniff read_head(char **lines, char **host) {
    const char *target = lines[0] + strcspn(lines[0], " \t");
    target += strspn(target, " \t");
    const char *authority = *target == '/' ? NULL : strstr(target, "://");
    if (authority && !set_authority(host, authority + strlen("://")))
        return SNIFF_UNCLEAR;
    for (char **line = lines + 1; line[0] && line[1]; line++) {
        if (g_str_equal(*line, "") || g_str_equal(*line, "\r"))
            return *host ? SNIFF_NAME : SNIFF_NO_NAME;
        char *colon = strchr(g_strchomp(*line), ':');
        if (!colon || g_ascii_isspace(**line) || strchr(*line, '\r'))
            return SNIFF_UNCLEAR;
        *colon = '\0';
        if (g_ascii_strcasecmp(g_strchomp(*line), "host") == 0 &&
            !set_authority(host, g_strchug(colon + 1)))
            return SNIFF_UNCLEAR;
    }
    return SNIFF_MORE;
}

static bool may_be_request(const char *start) {
    static const char *const methods[] = {"GET ",     "HEAD ",    "POST ",  "PUT ",  "DELETE ",
                                          "CONNECT ", "OPTIONS ", "TRACE ", "PATCH "};
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++)
        if (strncmp(start, methods[i], MIN(strlen(start), strlen(methods[i]))) == 0)
            return true;
    return false;
}

static Sniff sniff_http(const char *bytes, size_t size, char **host) {
    g_autofree char *text = g_strndup(bytes, size);
    bool has_nul = strlen(text) < size;
    /* Servers skip empty lines before a request. */
    g_auto(GStrv) lines = g_strsplit(text + strspn(text, "\r\n"), "\n", -1);
    if (!lines[0] || !lines[1])
        return has_nul                                    ? SNIFF_NO_NAME
               : may_be_request(lines[0] ? lines[0] : "") ? SNIFF_MAYBE
                                                          : SNIFF_NO_LINE;
    g_autofree char *request = g_strchomp(g_ascii_strup(lines[0], -1));
    if (fnmatch("*HTTP/1.?", request, 0) != 0)
        return SNIFF_NO_NAME;
    Sniff result = read_head(lines, host);
    return result == SNIFF_MORE && has_nul ? SNIFF_UNCLEAR : result;
}

Sniff sniff(const guint8 *bytes, size_t size, char **host) {
    g_autofree char *found = NULL;
    /* Some servers skip an alert or the like before the hello. */
    bool is_tls = size > 0 && bytes[0] >= TLS_FIRST_TYPE && bytes[0] <= TLS_LAST_TYPE &&
                  (size == 1 || bytes[1] == TLS_MAJOR);
    Sniff result = is_tls ? sniff_tls((Cursor){bytes, size}, &found)
                          : sniff_http((const char *)bytes, size, &found);
    *host = result == SNIFF_NAME ? g_steal_pointer(&found) : NULL;
    return result;
}
