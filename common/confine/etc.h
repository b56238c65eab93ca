/* A view's /etc: Cordon's own files, and a link for each of the host's. A mount over one of the
 * host's files would fall off when the host replaced that file; a link always finds the new one. */
#pragma once

#include "common/base/account.h"
#include "common/base/inside.h"
#include "common/plan/plan.h"

#define HOST_ETC HOST_DIR "/etc"
#define IMAGES_GIT_CONFIG "/etc/gitconfig.image"
/* Most profiles set PATH anew, which would lose the workspace's. */
#define PROFILE_START "cordon_path=$PATH\n"
#define PROFILE_END "\nPATH=$cordon_path\nunset cordon_path\n"

/* An a{say} of the files that are Cordon's own in any image. Floating. */
GVariant *etc_own_files(const Plan *plan);
/* For the host's system. `etc` is an empty folder, and `init` may be NULL. */
bool etc_fill(int etc, const Plan *plan, View view, const Account *init, GError **error);
