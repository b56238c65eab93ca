#include "common/confine/spawn-body.h"

#include <string.h>

#include "common/wire/guest-stream.h"

static char **take_strings(char **at, const char *end, size_t count) {
    if (!*at || count > (size_t)(end - *at))
        return NULL;
    char **strings = allocate((count + 1) * sizeof *strings);
    for (size_t i = 0; i < count && *at; i++) {
        strings[i] = *at;
        *at = memchr(*at, '\0', end - *at);
        *at = *at ? *at + 1 : NULL;
    }
    return strings;
}

bool spawn_body_read(const void *bytes, size_t size, SpawnBody *body) {
    const GuestSpawn *asked = &body->asked;
    size_t fixed = sizeof body->asked + sizeof body->session;
    char *at = (char *)bytes;
    const char *end = at + size;
    if (size < fixed)
        return false;
    memcpy(&body->asked, at, sizeof body->asked);
    memcpy(&body->session, at + sizeof body->asked, sizeof body->session);
    if (asked->input_size > size - fixed)
        return false;
    body->program = (Program){.session = asked->flags & SPAWN_HAS_SESSION ? &body->session : NULL,
                              .relayed = asked->flags & SPAWN_IS_RELAYED,
                              .input = asked->input_size ? at + fixed : NULL,
                              .input_size = asked->input_size};
    at += fixed + asked->input_size;
    char **names = take_strings(&at, end, 2);
    body->program.argv = take_strings(&at, end, asked->argument_count);
    body->program.environment = take_strings(&at, end, asked->variable_count);
    if (!at || !names || !body->program.argv || !body->program.environment)
        return false;
    body->program.cwd = names[0];
    body->member = names[1];
    return asked->argument_count > 0;
}
