/* --devcontainer: the file becomes a layer of the draft's settings, below the project file.
 *
 * What the file means depends on its image, which may be fetched only after the user's yes. So
 * without an image the file is read twice: once for the question, and again with the image
 * there. */
#pragma once

#include "client/create/draft.h"

/* Once the back end is known. It does nothing without the flag. */
bool devcontainer_load(Draft *draft, GError **error);
/* Gets the image that is missing, and reads the file anew. The result may need more approval. */
bool devcontainer_get_image(Draft *draft, GError **error);
/* For `draft->spec`, when that is complete. */
bool devcontainer_finish(Draft *draft, GError **error);
/* For the start line of a project that has a dev container and does not use it; or "". */
const char *devcontainer_mention(const Draft *draft);

void devcontainer_use_clear(DevContainerUse *use);
