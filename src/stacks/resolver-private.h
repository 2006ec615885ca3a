/* What resolver.c, which keeps the address spaces, shares with the resolver's other files. */
#pragma once

#include "stacks/frame-chain.h"
#include "stacks/jit-frames.h"
#include "stacks/resolver.h"

typedef struct
{
  StkProcessId id;
  pid_t pid;
  StkAddressSpace space;
  guint64 generation; /* names the present state of the space, among those of all processes */
  gboolean has_program;
  gint64 maps_read_ns;
  guint64 unreadable_generation; /* in which its memory could not be read */
  gint64 runtime_due_us;         /* a runtime that was loading is left alone until then */
  StkJitFrames *jit;             /* NULL until it is needed */
  StkInterpreter *interpreter;   /* NULL until one is found */
} StkResolvedProcess;

typedef struct _StkStackCaches StkStackCaches;
typedef struct _StkWalkBuffers StkWalkBuffers;

struct _StkResolver
{
  StkBuilder *builder;
  gboolean is_live;
  gint64 epoch_ns;
  gboolean shows_machinery;
  StkCodeFiles *files;
  StkFrameChain chain;
  GHashTable *files_without_runtime;

  GPtrArray *processes; /* by id; NULL where there is none */
  GPtrArray *processes_with_jit;
  guint64 last_generation;
  guint64 work;
  StkStackCaches *caches;
  StkWalkBuffers *walk_buffers; /* these two are NULL until they are needed */
  StkBlockCache *blocks;
};

StkResolvedProcess *stk_resolver_get_process (StkResolver *self, StkProcessId id);
StkJitFrames *stk_resolver_get_jit_frames (StkResolver *self, StkResolvedProcess *process);

/* Returns NULL if nothing was mapped there. In a live process it first has another look, unless the
 * last one was less than @patience_ns before @time_ns.
 */
const StkCodeRegion *stk_resolver_find_region (StkResolver *self,
                                               StkResolvedProcess *process,
                                               gint64 time_ns,
                                               guint64 address,
                                               gint64 patience_ns);

/* Sets the process's interpreter, if it has none and the file of @region holds one. */
void stk_resolver_look_for_runtime (StkResolver *self,
                                    StkResolvedProcess *process,
                                    const StkCodeRegion *region);

StkStackCaches *stk_stack_caches_new (void);
void stk_stack_caches_free (StkStackCaches *self);
