/* Events and mappings are reported late, so what matters is what an address held at an event's
 * time, not what it holds now.
 *
 * This keeps the executable regions of one process. The present ones are sorted and don't overlap.
 * What an exec or a newer mapping replaced is kept for a while, with the time of its end.
 */
#pragma once

#include "stacks/code-files.h"

typedef struct
{
  guint64 start;
  guint64 end;
  guint64 offset;
  StkCodeFile *file; /* NULL for generated code */
  gint64 from_ns;
  gint64 until_ns; /* only of a past region */
} StkCodeRegion;

typedef struct
{
  /* In order, with unused places where the last one went in, as the next will be near it. */
  GArray *slots;
  guint gap_start;
  guint gap_size;

  GArray *past_regions;
  gint64 exec_ns;
  gint64 changed_ns; /* from this time on, only the present regions count */
  guint64 work;      /* the bytes that mapping has written or moved; for the owner to reset */
} StkAddressSpace;

void stk_address_space_init (StkAddressSpace *self);
void stk_address_space_clear (StkAddressSpace *self);

/* Returns whether some address now means something else. */
gboolean stk_address_space_map (StkAddressSpace *self, const StkCodeRegion *region);
/* Maps what @parent held at @time_ns. */
void
stk_address_space_inherit (StkAddressSpace *self, const StkAddressSpace *parent, gint64 time_ns);
void stk_address_space_exec (StkAddressSpace *self, gint64 time_ns);

/* The present StkCodeRegion, in order, until the next change. */
GArray *stk_address_space_get_regions (StkAddressSpace *self);

/* Returns NULL if nothing was there. The result lasts until the next change. */
const StkCodeRegion *
stk_address_space_find (const StkAddressSpace *self, guint64 address, gint64 time_ns);

static inline guint64
stk_code_region_get_offset (const StkCodeRegion *self, guint64 address)
{
  return address - self->start + self->offset;
}
