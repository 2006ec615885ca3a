#pragma once

#include "formats/export.h"

gboolean stk_firefox_write (const StkExport *export, GError **error);
