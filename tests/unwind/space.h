/* A process's executable mappings, as an unwinder needs them. */
#pragma once

#include <glib.h>

#include "unwind/unwind.h"

#define MAX_FRAMES 256

typedef struct
{
  uint64_t start;
  uint64_t end;
  StkUnwindModule module;
} Mapping;

typedef struct
{
  StkUnwinder unwinder;
  pid_t pid;
  GArray *mappings;
  GPtrArray *files;
  GPtrArray *indexes;
} Space;

typedef struct
{
  StkUnwindResult result;
  uint64_t frames[MAX_FRAMES];
} Trace;

/* Reads modules from their files, as a recorder does. */
Space *space_new (pid_t pid);
void space_free (Space *self);
Mapping *space_find (Space *self, uint64_t address);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Space, space_free)

/* Reads modules from this process's memory, as the agent does. */
StkUnwinder live_unwinder (StkUnwindCache *cache);
StkUnwindStack live_stack (void);

void trace_take (Trace *self,
                 const StkUnwinder *unwinder,
                 const StkUnwindRegisters *registers,
                 const StkUnwindStack *stack);
/* Whether the frames of @self from number @first on are the first ones of @other. */
gboolean trace_is_prefix (const Trace *self, guint first, const Trace *other);
void trace_print (const Trace *self, const char *title);
