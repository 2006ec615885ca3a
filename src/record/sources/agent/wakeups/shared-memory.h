/* Processes map a named semaphore or other shared memory at different addresses. This names a place
 * in it by its file and offset, on which they agree.
 */
#pragma once

#include "record/sources/agent/image.h"

typedef struct _StkSharedMemory StkSharedMemory;

StkSharedMemory *stk_shared_memory_new (void);
void stk_shared_memory_free (StkSharedMemory *self);

/* An odd number, or 0 if the address is not known to be shared. */
guint64 stk_shared_memory_name (StkSharedMemory *self,
                                const StkImage *image,
                                guint64 address,
                                gint64 time_ns);
void stk_shared_memory_forget (StkSharedMemory *self, const StkImage *image);
