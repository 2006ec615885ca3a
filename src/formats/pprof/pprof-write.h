#pragma once

#include "formats/export.h"

gboolean stk_pprof_write (const StkExport *export, GError **error);
