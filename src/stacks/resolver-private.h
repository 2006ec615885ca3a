/* What resolver.c, which keeps the address spaces, shares with resolver-stacks.c. */
#pragma once

#include "stacks/address-space.h"
#include "stacks/jit-frames.h"
#include "stacks/namer.h"
#include "stacks/resolver.h"

typedef struct
{
  StkProcessId id;
  pid_t pid;
  StkAddressSpace space;
  guint64 generation; /* names the present state of the space, among those of all processes */
  gboolean has_program;
  gint64 maps_read_ns;
  StkJitFrames *jit; /* NULL until it is needed */
} StkResolvedProcess;

typedef struct _StkStackCaches StkStackCaches;

struct _StkResolver
{
  StkBuilder *builder;
  gboolean is_live;
  gint64 epoch_ns;
  char *hidden_suffix;
  StkCodeFiles *files;
  StkNamer *namer;
  StkKernelSymbols *kernel_symbols;
  guint64 kernel_shift;
  StkRegion kernel_text; /* empty unless there is a vmlinux to look for */

  GPtrArray *processes; /* by id; NULL where there is none */
  GPtrArray *processes_with_jit;
  guint64 last_generation;
  guint64 work;
  StkStackCaches *caches;
};

StkResolvedProcess *stk_resolver_get_process (StkResolver *self, StkProcessId id);
StkJitFrames *stk_resolver_get_jit_frames (StkResolver *self, StkResolvedProcess *process);

/* Returns NULL if nothing was mapped there. In a live process it first has another look, unless the
 * last one was less than @patience_ns before @time_ns.
 */
const StkRegion *stk_resolver_find_region (StkResolver *self,
                                           StkResolvedProcess *process,
                                           gint64 time_ns,
                                           guint64 address,
                                           gint64 patience_ns);

StkStackCaches *stk_stack_caches_new (void);
void stk_stack_caches_free (StkStackCaches *self);
