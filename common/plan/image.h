/* Imported images. Each is a folder in IMAGES_DIR, with a record and its root. */
#pragma once

#include "common/plan/plan.h"

enum { IMAGE_VERSION = 1 };
#define IMAGE_PART "files"

/* Klangk's files name this image; unless there is such a one, it means the default. */
#define KLANGK_IMAGE "klangk-workspace"

char *image_path(const char *name, const char *file);

#define IMAGE_RECORD_FIELDS(F)                                                                     \
    F(UINT32, version, "version")                                                                  \
    F(TEXT, source, "source")                                                                      \
    F(UINT64, size, "size")                                                                        \
    F(UINT64, time, "time") /* in microseconds since 1970 */                                       \
    F(TEXTS, environment, "environment")
DICT_TYPE(ImageRecord, image_record, IMAGE_RECORD_FIELDS)

/* An a{sv} of each one's ImageRecord, by name. */
GVariant *images_load(void);

bool image_is_allowed(const Policy *policy, const char *name);

/* The image that a spec means, whether or not there is one. */
const char *image_name_of(const Spec *spec, const Policy *policy);

/* Settles the plan's image, and sudo. */
bool plan_image(Plan *plan, const Spec *spec, const Policy *policy, GError **error);
