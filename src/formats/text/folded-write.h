#pragma once

#include "formats/export.h"

gboolean stk_folded_write (const StkExport *export, GError **error);
