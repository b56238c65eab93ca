/* The one error convention: return false (or NULL, or -1) and fill a GError. Its first line says
 * what failed and why; further lines say what to do. Every function here escapes what it formats,
 * so a user's text can neither add a line nor reach a terminal as a control sequence. */
#pragma once

#include "common/base/cleanup.h"

typedef enum {
    ERROR_FAILED,
    ERROR_INVALID_ARGUMENT,
    ERROR_NOT_FOUND,
    ERROR_EXISTS,
    ERROR_NOT_AUTHORIZED,
    ERROR_REFUSED,
    ERROR_NOT_SUPPORTED,
    ERROR_LIMIT_EXCEEDED,
    ERROR_CANCELLED,
    ERROR_NEEDS_ANSWER,
    ERROR_UNAVAILABLE, /* there is no daemon, or no such back end on this machine */
    ERROR_COUNT,
} ErrorCode;

/* Exit statuses that are not a command's own. */
enum {
    EXIT_USAGE = 2,
    EXIT_TIMED_OUT = 124,
    EXIT_CORDON_FAILED = 125,
    EXIT_NOT_RUNNABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

#define CORDON_ERROR error_domain()
GQuark error_domain(void);

void error_set(GError **error, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Ends the message with ": " and errno's text. Keeps errno. */
void error_set_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
void error_add_hint(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
void error_add_context(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* All are false, so that they chain: return fail(...) || hint(...); */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_errno(...) (error_set_errno(__VA_ARGS__), false)
#define hint(...) (error_add_hint(__VA_ARGS__), false)
#define context(...) (error_add_context(__VA_ARGS__), false)

/* For libsystemd's calls, which return a negative errno. */
static inline bool succeeded(int result, const char *what, GError **error) {
    if (result >= 0)
        return true;
    errno = -result;
    return fail_errno(error, "cannot %s", what);
}

ErrorCode error_code_of(const GError *error);

/* NULL if it has that code. */
static inline const GError *error_unless(const GError *error, ErrorCode code) {
    return g_error_matches(error, CORDON_ERROR, (int)code) ? NULL : error;
}

/* For an error that crosses from one process to another. */
GVariant *error_to_variant(const GError *error);
void error_from_variant(GError **error, GVariant *variant);
#define ERROR_VARIANT_TYPE G_VARIANT_TYPE("(us)")

/* Prints "cordon: " and the message to stderr, its further lines indented. */
void message_print(const char *message);
void warning_print(const char *format, ...) G_GNUC_PRINTF(1, 2);
