/* What passes between the daemon and its workers: cordon-store, cordon-review, cordon-held and
 * cordon-git. All that a worker sends is untrusted. */
#pragma once

#include "common/base/dict-type.h"

/* The folders that a worker is shown; "" for none. */
#define WORK_FOLDER_FIELDS(F)                                                                      \
    F(TEXT, from, "from")                                                                          \
    F(TEXT, to, "to")

/* worker_start() adds these to each request, so its callers leave `from` and `to` NULL. A worker
 * that ends tidily takes SIGTERM as a wish to cancel. */
#define WORK_REQUEST_FIELDS(F)                                                                     \
    WORK_FOLDER_FIELDS(F)                                                                          \
    F(FLAG, ends_tidily, "ends-tidily")
DICT_TYPE(WorkRequest, work_request, WORK_REQUEST_FIELDS)

/* A worker's messages, each with the type of its body. */

#define WORK_OUTPUT "output"
#define WORK_OUTPUT_FIELDS(F) F(VALUE, bytes, "bytes", "ay")
DICT_TYPE(WorkOutput, work_output, WORK_OUTPUT_FIELDS)

#define WORK_PROGRESS "progress"
#define WORK_PROGRESS_FIELDS(F)                                                                    \
    F(NUMBER, fraction, "fraction")                                                                \
    F(TEXT, step, "step")
DICT_TYPE(WorkProgress, work_progress, WORK_PROGRESS_FIELDS)

/* The last one. An action's own result, such as an UnpackedImage, is in the same body. */
#define WORK_RESULT "result"
#define WORK_RESULT_FIELDS(F) F(VALUE, error, "error", "(us)") /* see error_to_variant() */
DICT_TYPE(WorkResult, work_result, WORK_RESULT_FIELDS)

/* cordon-store */

#define STORE_COPY "copy"
#define STORE_EXPORT "export"
#define STORE_IMPORT "import"
#define STORE_FETCH_IMAGE "fetch-image"
#define STORE_UNPACK_IMAGE "unpack-image"

#define STORE_REQUEST_FIELDS(F)                                                                    \
    WORK_FOLDER_FIELDS(F)                                                                          \
    F(TEXT, action, "action")                                                                      \
    F(TEXTS, parts, "parts")        /* to copy */                                                  \
    F(TEXT, path, "path")           /* of the archive to export or import */                       \
    F(VALUE, spec, "spec", "a{sv}") /* to export */                                                \
    F(TEXT, source, "source")       /* of the image to fetch */                                    \
    F(UINT64, room, "room")         /* the most bytes that an image may take, or 0 */              \
    F(TEXT, proxy, "proxy")         /* a URL, which may hold a password */                         \
    F(TEXTS, no_proxy, "no-proxy")  /* rules */                                                    \
    F(TEXT, ca_bundle, "ca-bundle")
DICT_TYPE(StoreRequest, store_request, STORE_REQUEST_FIELDS)

#define UNPACKED_IMAGE_FIELDS(F)                                                                   \
    F(TEXT, devcontainer_metadata, "devcontainer-metadata")                                        \
    F(TEXTS, environment, "environment")                                                           \
    F(UINT64, size, "size")
DICT_TYPE(UnpackedImage, unpacked_image, UNPACKED_IMAGE_FIELDS)

/* cordon-review and cordon-held */

#define CHANGES_DIFF "diff"
#define CHANGES_APPLY "apply"
#define CHANGES_DISCARD "discard"
#define REVIEW_KEEP_UNDO "keep-undo"

/* Apart from the action, these are the options of the D-Bus methods. */
#define CHANGES_REQUEST_FIELDS(F)                                                                  \
    WORK_FOLDER_FIELDS(F)                                                                          \
    F(TEXT, action, "action")                                                                      \
    F(TEXTS, paths, "paths")                                                                       \
    F(FLAG, stat, "stat")                                                                          \
    F(TEXT, output, "output")                                                                      \
    F(FLAG, force, "force")                                                                        \
    F(FLAG, undo, "undo")

#define REVIEW_REQUEST_FIELDS(F)                                                                   \
    CHANGES_REQUEST_FIELDS(F)                                                                      \
    F(TEXT, workspace, "workspace") /* its name */                                                 \
    F(TEXT, project, "project")                                                                    \
    F(VALUE, boundary, "boundary", "a{sv}")
DICT_TYPE(ReviewRequest, review_request, REVIEW_REQUEST_FIELDS)

#define HELD_REQUEST_FIELDS(F)                                                                     \
    CHANGES_REQUEST_FIELDS(F)                                                                      \
    F(TEXT, shown, "shown") /* the digest of the changes that the user saw */
DICT_TYPE(HeldRequest, held_request, HELD_REQUEST_FIELDS)

/* cordon-git's stdin. The key for hosts[N] is key-N: see key-file.h. */

/* Any other action is a pull. */
#define GIT_CLONE "clone"
#define GIT_PUSH "push"

#define GIT_SETTINGS_FIELDS(F)                                                                     \
    F(TEXT, action, "action")                                                                      \
    F(TEXT, folder, "folder") /* its own; "" for /var/tmp */                                       \
    F(TEXTS, hosts, "hosts")                                                                       \
    F(TEXT, ca_bundle, "ca-bundle")
DICT_TYPE(GitSettings, git_settings, GIT_SETTINGS_FIELDS)
