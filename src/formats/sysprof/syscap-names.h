/* The stacks of a Sysprof capture, named by what the capture itself holds where it can be.
 *
 * That is jitmaps, and the embedded files `__symbols__` and /proc/kallsyms, which come last. So
 * all frames are offered first, and stacks are asked for afterwards. Other addresses are left to
 * the resolver.
 */
#pragma once

#include "base/cursor.h"
#include "formats/format.h"
#include "stacks/resolver.h"

typedef struct _StkSyscapNames StkSyscapNames;

StkSyscapNames *stk_syscap_names_new (StkBuilder *builder, StkResolver *resolver);
void stk_syscap_names_free (StkSyscapNames *self);

void stk_syscap_names_add_jitmap (StkSyscapNames *self, StkCursor frame);
void stk_syscap_names_add_file_chunk (StkSyscapNames *self, StkCursor frame);
/* Call it once, after those. */
void stk_syscap_names_prepare (StkSyscapNames *self, StkImport *import, gboolean swapped);

/* @addresses are innermost first. A stack @of_heap loses the allocator's own frames. */
StkStackId stk_syscap_names_intern_stack (StkSyscapNames *self,
                                          StkProcessId process,
                                          gint64 time_ns,
                                          StkCursor addresses,
                                          gboolean of_heap);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkSyscapNames, stk_syscap_names_free)
