/* The formats that this folder defines. A writer is declared for its reader's file to list. */
#pragma once

#include "formats/format.h"

extern const StkFormat stk_format_firefox;
extern const StkFormat stk_format_folded;
extern const StkFormat stk_format_gecko;
extern const StkFormat stk_format_heaptrack;
extern const StkFormat stk_format_perf_script;
extern const StkFormat stk_format_pprof;
extern const StkFormat stk_format_speedscope;
extern const StkFormat stk_format_stoker;
extern const StkFormat stk_format_svg;
extern const StkFormat stk_format_trace_event;
extern const StkFormat stk_format_v8;

gboolean stk_firefox_write (const StkExport *export, GError **error);
gboolean stk_folded_write (const StkExport *export, GError **error);
gboolean stk_pprof_write (const StkExport *export, GError **error);
gboolean stk_speedscope_write (const StkExport *export, GError **error);
