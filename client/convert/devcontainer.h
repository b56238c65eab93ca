/* A devcontainer.json as a project file. It has a reader of its own, which --devcontainer
 * shares. */
#pragma once

#include "client/convert/convert.h"
#include "common/base/yaml-tree.h"

bool devcontainer_recognise(const char *path, const YamlNode *root);
char *devcontainer_convert(const ConvertRequest *request, const YamlNode *root, GError **error);
