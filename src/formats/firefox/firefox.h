/* The processed format comes as JSON or in slabs, and is the same tree in both. */
#pragma once

#include "formats/io/json.h"

gboolean stk_firefox_read_tree (StkImport *import, StkJson root, GError **error);
