#include "stacks/address-space.h"

#include <string.h>

#define MAX_PAST_REGIONS 2048

void
stk_address_space_init (StkAddressSpace *self)
{
  self->slots = g_array_new (FALSE, FALSE, sizeof (StkCodeRegion));
  self->gap_start = self->gap_size = 0;
  self->past_regions = g_array_new (FALSE, FALSE, sizeof (StkCodeRegion));
  self->exec_ns = G_MININT64;
  self->changed_ns = G_MININT64;
}

void
stk_address_space_clear (StkAddressSpace *self)
{
  g_clear_pointer (&self->slots, g_array_unref);
  g_clear_pointer (&self->past_regions, g_array_unref);
}

static StkCodeRegion *
get_region (const StkAddressSpace *self, guint index)
{
  return &g_array_index (self->slots, StkCodeRegion,
                         index + (index >= self->gap_start) * self->gap_size);
}

static guint
count_regions (const StkAddressSpace *self)
{
  return self->slots->len - self->gap_size;
}

static void
move_gap (StkAddressSpace *self, guint index)
{
  StkCodeRegion *low = (StkCodeRegion *) self->slots->data + MIN (index, self->gap_start);
  gsize size = (MAX (index, self->gap_start) - MIN (index, self->gap_start)) * sizeof *low;

  if (self->gap_size > 0)
    {
      if (index < self->gap_start)
        memmove (low + self->gap_size, low, size);
      else
        memmove (low, low + self->gap_size, size);
      self->work += size;
    }
  self->gap_start = index;
}

GArray *
stk_address_space_get_regions (StkAddressSpace *self)
{
  move_gap (self, count_regions (self));
  self->gap_size = 0;
  return g_array_set_size (self->slots, self->gap_start);
}

static void
replace_regions (
    StkAddressSpace *self, guint first, guint last, const StkCodeRegion *pieces, guint n_pieces)
{
  if (self->gap_size < n_pieces)
    {
      guint count = stk_address_space_get_regions (self)->len;

      self->gap_size = n_pieces + count / 2;
      g_array_set_size (self->slots, count + self->gap_size);
    }

  move_gap (self, last);
  memcpy (&g_array_index (self->slots, StkCodeRegion, first), pieces, n_pieces * sizeof *pieces);
  self->gap_start = first + n_pieces;
  self->gap_size += last - first - n_pieces;
  self->work += n_pieces * sizeof *pieces;
}

static guint
find_first_ending_after (const StkAddressSpace *self, guint64 address)
{
  guint low = 0;

  for (guint high = count_regions (self); low < high;)
    {
      guint middle = low + (high - low) / 2;

      if (get_region (self, middle)->end <= address)
        low = middle + 1;
      else
        high = middle;
    }
  return low;
}

static StkCodeRegion
clip (const StkCodeRegion *region, guint64 start, guint64 end)
{
  StkCodeRegion part = *region;

  part.start = MAX (start, region->start);
  part.end = MIN (end, region->end);
  part.offset = stk_code_region_get_offset (region, part.start);
  return part;
}

static gboolean
has_same_contents (const StkCodeRegion *a, const StkCodeRegion *b)
{
  return a->file == b->file && (a->file == NULL || a->start - a->offset == b->start - b->offset);
}

static void
add_past_region (StkAddressSpace *self, StkCodeRegion region, gint64 until_ns)
{
  if (self->past_regions->len == MAX_PAST_REGIONS)
    g_array_remove_range (self->past_regions, 0, MAX_PAST_REGIONS / 2);

  region.until_ns = until_ns;
  g_array_append_val (self->past_regions, region);
  self->changed_ns = MAX (self->changed_ns, until_ns);
}

/* Returns when something that is already known replaced @region, or G_MAXINT64. */
static gint64
find_end_time (const StkAddressSpace *self, const StkCodeRegion *region, guint first, guint last)
{
  gint64 until_ns = G_MAXINT64;

  if (region->from_ns < self->exec_ns)
    return self->exec_ns;
  for (guint i = first; i < last; i++)
    if (get_region (self, i)->from_ns > region->from_ns
        && (region->from_ns < self->changed_ns
            || !has_same_contents (get_region (self, i), region)))
      until_ns = MIN (until_ns, get_region (self, i)->from_ns);
  return until_ns;
}

gboolean
stk_address_space_map (StkAddressSpace *self, const StkCodeRegion *region)
{
  guint first = find_first_ending_after (self, region->start), last = first, n_pieces = 0;
  gboolean has_replaced = FALSE;
  StkCodeRegion added = *region;
  StkCodeRegion pieces[3];
  gint64 until_ns;

  g_return_val_if_fail (region->start < region->end, FALSE);

  while (last < count_regions (self) && get_region (self, last)->start < region->end)
    last++;
  if ((until_ns = find_end_time (self, region, first, last)) != G_MAXINT64)
    {
      add_past_region (self, *region, until_ns);
      return FALSE;
    }

  for (guint i = first; i < last; i++)
    if (!has_same_contents (get_region (self, i), region))
      {
        add_past_region (self, clip (get_region (self, i), region->start, region->end),
                         region->from_ns);
        has_replaced = TRUE;
      }
    else
      {
        /* Merging keeps a runtime that changes protections page by page from splitting it up. */
        added.start = MIN (added.start, get_region (self, i)->start);
        added.end = MAX (added.end, get_region (self, i)->end);
        added.from_ns = MIN (added.from_ns, get_region (self, i)->from_ns);
      }
  added.offset = stk_code_region_get_offset (region, added.start);

  if (first < last && get_region (self, first)->start < added.start)
    pieces[n_pieces++] = clip (get_region (self, first), 0, added.start);
  pieces[n_pieces++] = added;
  if (first < last && get_region (self, last - 1)->end > added.end)
    pieces[n_pieces++] = clip (get_region (self, last - 1), added.end, G_MAXUINT64);

  replace_regions (self, first, last, pieces, n_pieces);
  return has_replaced;
}

void
stk_address_space_inherit (StkAddressSpace *self, const StkAddressSpace *parent, gint64 time_ns)
{
  g_return_if_fail (self != parent);

  for (guint i = 0; time_ns >= parent->exec_ns && i < count_regions (parent); i++)
    {
      StkCodeRegion region = *get_region (parent, i);

      region.from_ns = time_ns;
      stk_address_space_map (self, &region);
    }

  for (guint i = parent->past_regions->len; time_ns < parent->changed_ns && i-- > 0;)
    {
      StkCodeRegion region = g_array_index (parent->past_regions, StkCodeRegion, i);

      if (region.from_ns > time_ns || region.until_ns <= time_ns)
        continue;
      region.from_ns = time_ns;
      stk_address_space_map (self, &region);
    }
}

void
stk_address_space_exec (StkAddressSpace *self, gint64 time_ns)
{
  GArray *regions = stk_address_space_get_regions (self);
  guint n_kept = 0;

  for (guint i = 0; i < regions->len; i++)
    if (get_region (self, i)->from_ns <= time_ns)
      add_past_region (self, *get_region (self, i), time_ns);
    else
      *get_region (self, n_kept++) = *get_region (self, i);

  g_array_set_size (regions, self->gap_start = n_kept);
  self->exec_ns = MAX (self->exec_ns, time_ns);
  self->changed_ns = MAX (self->changed_ns, time_ns);
}

/* A region that was reported late has only an upper bound for its end, so several may seem to cover
 * one time. The last to have begun by then is right; failing that, the first to end.
 */
static gboolean
is_likelier (const StkCodeRegion *a, const StkCodeRegion *b, gint64 time_ns)
{
  if (a->from_ns <= time_ns || b->from_ns <= time_ns)
    return a->from_ns <= time_ns && (b->from_ns > time_ns || a->from_ns > b->from_ns);
  return a->until_ns < b->until_ns;
}

const StkCodeRegion *
stk_address_space_find (const StkAddressSpace *self, guint64 address, gint64 time_ns)
{
  const StkCodeRegion *past = NULL;
  guint index;

  for (guint i = 0; time_ns < self->changed_ns && i < self->past_regions->len; i++)
    {
      const StkCodeRegion *region = &g_array_index (self->past_regions, StkCodeRegion, i);

      if (region->start <= address && address < region->end && time_ns < region->until_ns
          && (past == NULL || is_likelier (region, past, time_ns)))
        past = region;
    }
  if (past != NULL || time_ns < self->exec_ns)
    return past;

  index = find_first_ending_after (self, address);
  if (index < count_regions (self) && get_region (self, index)->start <= address)
    return get_region (self, index);
  return NULL;
}
