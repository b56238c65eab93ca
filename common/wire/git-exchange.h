/* A git step has two halves. cordon-tool, inside, has the repository and no key; cordon-git, in a
 * unit of its own, has the key and a copy. Each sends the other one header and then one pack. */
#pragma once

#include "common/base/dict-type.h"

/* The header from inside, which is untrusted. A clone has only the URL. */
#define GIT_REQUEST_FIELDS(F)                                                                      \
    F(TEXT, url, "url")                                                                            \
    F(TEXT, branch, "branch") /* its name at the remote */                                         \
    F(TEXT, commit, "commit")                                                                      \
    F(TEXT, shallow, "shallow") /* the content of .git/shallow */
DICT_TYPE(GitRequest, git_request, GIT_REQUEST_FIELDS)

/* The header from outside. A push that succeeded has none of these. */
#define GIT_REPLY_FIELDS(F)                                                                        \
    F(OPTIONAL_TEXT, error, "error")                                                               \
    F(BYTES, refs, "refs") /* lines of "ID NAME" */                                                \
    F(BYTES, head, "head")
DICT_TYPE(GitReply, git_reply, GIT_REPLY_FIELDS)

/* `header` is a floating a{sv}. */
bool git_exchange_send(int socket, GVariant *header);
/* It reads no further than the header. NULL if none came. */
GVariant *git_exchange_receive(int socket);
