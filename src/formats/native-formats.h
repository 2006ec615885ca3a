/* The formats whose frames are addresses, and the naming of such frames. */
#pragma once

#include "formats/format.h"
#include "symbols/debug-search.h"

extern const StkFormat stk_format_gperftools_cpu;
extern const StkFormat stk_format_gperftools_heap;
extern const StkFormat stk_format_perf_data;
extern const StkFormat stk_format_syscap;

/* Ends with NULL. */
extern const StkFormat *const stk_native_formats[];

/* Returns a search that includes the folders and the sysroot that the user gave. */
StkDebugSearch *stk_import_make_search (const StkImport *import);

/* Names the frames that have an offset and no name, as far as their binaries can be found. Those
 * that have only a name get lines and inlined functions.
 */
void stk_native_name_frames (StkImport *import);
