/* Go's allocator samples its blocks for pprof, and counts those made and freed by stack and size.
 * This reads those counts from outside, and turns their changes into rows.
 *
 * The linker turns the sampling off in a program that has no means to read the result. In such a
 * program, if Stoker launched it, this turns it on again.
 */
#pragma once

#include "record/sources/go/process.h"

typedef struct _StkGoHeap StkGoHeap;

/* Returns NULL if the heap can't be followed. @memory_fd is the process's memory, for writing, or
 * -1.
 */
StkGoHeap *stk_go_heap_new (StkGoProcess *process, int memory_fd);
void stk_go_heap_free (StkGoHeap *self, gint64 end_ns);

void stk_go_heap_read (StkGoHeap *self, gint64 now_ns);
