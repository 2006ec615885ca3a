#pragma once

#include "formats/export.h"

gboolean stk_speedscope_write (const StkExport *export, GError **error);
