/* The formats that can be converted. A new one needs these two functions, and a row in
 * convert.c. */
#pragma once

#include "client/convert/conversion.h"

bool clarvis_recognise(const YamlNode *root);
void clarvis_convert(Conversion *conversion, Setting root);

bool claude_code_recognise(const YamlNode *root);
void claude_code_convert(Conversion *conversion, Setting root);

bool sandbox_runtime_recognise(const YamlNode *root);
void sandbox_runtime_convert(Conversion *conversion, Setting root);

bool codex_recognise(const YamlNode *root);
void codex_convert(Conversion *conversion, Setting root);
