/* Finds names for the kernel that a perf.data was recorded on, and never takes another's. */
#pragma once

#include "formats/perf/perf-file.h"
#include "stacks/resolver.h"

#define STK_PERF_KERNEL_PATH "[kernel.kallsyms]"

/* Whether the running kernel is the same build. */
gboolean stk_perf_file_is_from_this_kernel (const StkPerfFile *file);

/* @text is perf's mapping of the kernel: its path ends in the name of a symbol, and its offset is
 * that symbol's address.
 */
void stk_perf_find_kernel_names (const StkPerfFile *file,
                                 const StkLoadOptions *options,
                                 const StkMapping *text,
                                 StkResolver *resolver);
