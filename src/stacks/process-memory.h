/* Reads another process's memory without stopping it, as a runtime's module wants it read.
 *
 * Containers often filter process_vm_readv and still allow /proc/PID/mem, so that is tried too.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "runtimes/memory.h"

/* Blocks of memory that have been read, for many small reads that may see one moment's state. */
typedef struct _StkBlockCache StkBlockCache;

/* Free it with g_free(). */
StkBlockCache *stk_block_cache_new (void);
/* Empties @self, and returns it. */
StkBlockCache *stk_block_cache_reset (StkBlockCache *self);

typedef struct
{
  pid_t tid; /* of any living thread */
  /* Optional: bytes that have been copied already, such as a stack. */
  StkMemoryRange copied;
  const void *copy;
  StkBlockCache *blocks; /* optional */
} StkProcessMemory;

/* The result refers to @self. */
StkMemory stk_process_memory_open (StkProcessMemory *self);

/* For a process under a seccomp filter that kills for that system call. */
void stk_process_memory_use_only_file (void);

/* Returns the number of bytes read, up to the first that can't be, or -1. */
gssize stk_process_memory_read (pid_t tid, guint64 address, void *buffer, gsize size);
