/* The tools of a coding agent, declared once. The table drives MCP, the D-Bus methods and the
 * audit. */
#pragma once

#include "common/base/quantity.h"
#include "common/spec/spec-keys.h"
#include "common/spec/spec.h"

typedef enum {
    TOOL_RUN,
    TOOL_MONITOR_START,
    TOOL_MONITOR_POLL,
    TOOL_MONITOR_STOP,
    TOOL_READ_FILE,
    TOOL_WRITE_FILE,
    TOOL_EDIT_FILE,
    TOOL_LIST_FILES,
    TOOL_SEARCH,
    TOOL_GIT_CLONE,
    TOOL_GIT_PULL,
    TOOL_GIT_PUSH,
    TOOL_STATUS,
    TOOL_WIPE,
    TOOL_COUNT,
} ToolId;

typedef enum {
    TRAIT_READS_ONLY = 1 << 0,
    TRAIT_DESTROYS = 1 << 1,
    TRAIT_REACHES_OUT = 1 << 2,
    TRAIT_GUARDED = 1 << 3,     /* its first parameter is a command */
    TRAIT_SHOWS_FILES = 1 << 4, /* so its output stays out of the journal */
    TRAIT_GIT = 1 << 5,
} ToolTraits;

/* Over D-Bus, the required ones are the method's arguments and the rest are its options. */
typedef struct {
    const char *name;
    KeyKind kind; /* text, a count or seconds */
    bool required;
    const char *help;
    bool is_content; /* of a file, so that the journal gets only its size */
} ToolParameter;

enum { TOOL_PARAMETERS_MAX = 3, RUN_CHARACTERS = 30000, TOOL_CHARACTERS = 250000 };
#define TOOL_INPUT_MAX (8 * MIB)

typedef struct {
    const char *name;
    const char *method;
    ToolTraits traits;
    const char *help;
    ToolParameter parameters[TOOL_PARAMETERS_MAX + 1]; /* ends with an empty one */
} Tool;

extern const Tool tools[TOOL_COUNT];

const Tool *tool_find(const char *name);
GStrv tool_names(void);

/* guard.c, since this table must not depend on the code of a Spec, whose parser reads it. */
bool tool_check_offered(const Tool *tool, const Spec *spec, GError **error);
