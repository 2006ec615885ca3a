#include "record/sources/agent/leaks/space.h"

#include <fcntl.h>
#include <unistd.h>

#include "stacks/process-memory.h"

#define PAGES_PER_LOOK 4096

gboolean
stk_space_open (StkSpace *self, pid_t tid, _Atomic uint64_t *heartbeat)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/mem", tid);

  *self = (StkSpace){ tid, stk_pagemap_open (tid), open (path, O_RDONLY | O_CLOEXEC),
                      stk_smaps_read (tid), g_malloc (STK_SPACE_BUFFER_SIZE) };
  self->heartbeat = heartbeat;
  return self->pagemap >= 0 && self->areas->len > 0;
}

void
stk_space_clear (StkSpace *self)
{
  if (self->areas == NULL)
    return;
  if (self->pagemap >= 0)
    close (self->pagemap);
  if (self->memory >= 0)
    close (self->memory);
  g_clear_pointer (&self->areas, g_array_unref);
  g_free (self->buffer);
}

const StkArea *
stk_space_find_area (const StkSpace *self, guint64 address)
{
  guint index = stk_smaps_find (self->areas, address);
  const StkArea *area = (const StkArea *) self->areas->data + index;

  return index < self->areas->len && area->start <= address ? area : NULL;
}

/* Only the file gives pages that the program has protected from itself. */
gboolean
stk_space_read (StkSpace *self, guint64 address, void *buffer, gsize size)
{
  ++*self->heartbeat;
  return stk_process_memory_read (self->tid, address, buffer, size) == (gssize) size
         || pread (self->memory, buffer, size, (off_t) address) == (gssize) size;
}

const guint64 *
stk_space_move_window (StkSpace *self, guint64 address, gsize size, guint64 limit)
{
  gsize length = MIN (limit - address, STK_SPACE_BUFFER_SIZE);

  self->window_start = self->window_end = address;
  if (limit < address || length < size || !stk_space_read (self, address, self->buffer, length))
    return NULL;
  self->window_end = address + length;
  return self->buffer;
}

gint64
stk_space_count_resident (StkSpace *self, StkAddressRange range)
{
  const guint64 page = getpagesize ();
  guint64 pages[PAGES_PER_LOOK];
  gint64 n_resident = 0;

  for (guint64 at = range.start; at < range.end; at += PAGES_PER_LOOK * page)
    {
      gsize n_pages = MIN ((range.end - at + page - 1) / page, PAGES_PER_LOOK);

      ++*self->heartbeat;
      if (!stk_pagemap_read (self->pagemap, at, pages, n_pages))
        break;
      for (gsize i = 0; i < n_pages; i++)
        n_resident += (pages[i] & (STK_PAGE_PRESENT | STK_PAGE_SWAPPED)) != 0;
    }
  return n_resident * (gint64) page;
}

static gboolean
is_shared (const StkArea *area)
{
  return area->permissions[3] == 's';
}

/* Reading a device's memory may have effects. */
static gboolean
may_hold_pointers (const StkArea *area)
{
  if (!is_shared (area))
    return area->anonymous_bytes + area->swapped_bytes > 0 || strstr (area->path, "anon_hugepage");
  return area->permissions[1] == 'w' && area->resident_bytes > 0
         && (g_str_has_prefix (area->path, "/dev/zero")
             || g_str_has_prefix (area->path, "/dev/shm/")
             || (!g_str_has_prefix (area->path, "/dev/") && area->path[0] == '/')
             || g_str_has_prefix (area->path, "[anon"));
}

static gboolean
is_written (const StkArea *area, guint64 page)
{
  return (page & (STK_PAGE_PRESENT | STK_PAGE_SWAPPED))
         && (is_shared (area) || !(page & STK_PAGE_OF_FILE));
}

/* Returns how far it has got. */
static guint64
visit_pages (
    StkSpace *self, const StkArea *area, StkAddressRange range, StkWordsFunc func, gpointer data)
{
  const guint64 page = getpagesize ();
  guint64 base = range.start & -page;
  gsize n_pages = MIN ((range.end - base + page - 1) / page, PAGES_PER_LOOK);
  guint64 limit = MIN (range.end, base + n_pages * page);
  guint64 pages[PAGES_PER_LOOK];
  guint64 at = range.start;

  ++*self->heartbeat;
  self->has_failed |= !stk_pagemap_read (self->pagemap, base, pages, n_pages);
  while (at < limit && !self->has_failed)
    {
      guint64 end = at;
      guint64 skip = 0;
      const guint64 *words;

      while (end < limit && end + page - at <= STK_SPACE_BUFFER_SIZE
             && is_written (area, pages[(end - base) / page]))
        end = MIN ((end & -page) + page, limit);
      if (end == at)
        end = (at & -page) + page;
      else if ((words = stk_space_peek (self, at, end - at, end)) != NULL)
        skip = func (words, (end - at) / sizeof *words, at, data);
      else
        self->has_failed = !is_shared (area);
      at = MAX (end, skip);
    }
  return at;
}

void
stk_space_visit (StkSpace *self, StkAddressRange range, StkWordsFunc func, gpointer data)
{
  guint64 at = range.start & -sizeof (guint64);

  for (guint i = stk_smaps_find (self->areas, at); i < self->areas->len; i++)
    {
      const StkArea *area = &g_array_index (self->areas, StkArea, i);
      guint64 end = MIN (range.end, area->end);

      if (area->start >= range.end)
        break;
      for (at = MAX (at, area->start); at < end && !self->has_failed && may_hold_pointers (area);)
        at = visit_pages (self, area, (StkAddressRange){ at, end }, func, data);
    }
}

static int
compare_ranges (gconstpointer a, gconstpointer b)
{
  guint64 x = ((const StkAddressRange *) a)->start, y = ((const StkAddressRange *) b)->start;

  return (x > y) - (x < y);
}

void
stk_ranges_sort (GArray *ranges)
{
  g_array_sort (ranges, compare_ranges);
}

GArray *
stk_ranges_subtract (StkAddressRange whole, GArray *holes)
{
  GArray *rest = g_array_new (FALSE, FALSE, sizeof (StkAddressRange));

  stk_ranges_sort (holes);
  for (guint i = 0; i < holes->len; i++)
    {
      StkAddressRange hole = g_array_index (holes, StkAddressRange, i);
      StkAddressRange before = { whole.start, MIN (hole.start, whole.end) };

      if (hole.start >= hole.end)
        continue;
      if (before.start < before.end)
        g_array_append_val (rest, before);
      whole.start = MAX (whole.start, hole.end);
    }
  if (whole.start < whole.end)
    g_array_append_val (rest, whole);
  return rest;
}
