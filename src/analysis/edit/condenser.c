#include "config.h"

#include "analysis/edit/condenser.h"

#include <glib/gi18n.h>

#include "analysis/edit/condense-heap.h"
#include "analysis/edit/condense-rows.h"
#include "analysis/edit/forget.h"
#include "analysis/query/units.h"
#include "base/arithmetic.h"
#include "base/memory-limits.h"

/* Queries need several times the memory of the rows. */
#define MACHINE_PER_LIMIT 4
/* Once detail is given up, the rest had better open quickly too. */
#define LIMIT_PER_TARGET 8
/* Steps start at a pixel of a wide timeline, and leave a timeline at all unless memory is at stake.
 */
#define MOST_STEPS 4096
#define FEWEST_STEPS 256

typedef struct
{
  StkGrid grid;
  guint32 n_done; /* rows that the last pass left */
  guint64 bytes[STK_N_ZONES];
} Table;

struct _StkCondenser
{
  StkBuilder *builder;
  guint64 limit_bytes;
  guint64 next_check_bytes;
  gboolean is_over_limit[STK_N_ZONES];
  gboolean has_range;
  gboolean is_complete;
  gint64 start_ns; /* of what has not been forgotten */
  gint64 first_duration_ns;
  double progress;
  Table tables[STK_N_TABLES];
  StkHeapCondenser heap;
};

StkCondenser *
stk_condenser_new (StkBuilder *builder, guint64 limit_bytes)
{
  StkCondenser *self;

  g_return_val_if_fail (builder != NULL, NULL);

  self = g_new0 (StkCondenser, 1);
  self->builder = builder;
  self->limit_bytes = limit_bytes != 0 ? limit_bytes
                                       : MIN (STK_CONDENSER_DEFAULT_LIMIT,
                                              stk_memory_get_limit () / MACHINE_PER_LIMIT);
  stk_condenser_set_range (self, G_MININT64, G_MAXINT64);
  return self;
}

void
stk_condenser_free (StkCondenser *self)
{
  stk_heap_condenser_clear (&self->heap);
  g_free (self);
}

void
stk_condenser_set_range (StkCondenser *self, gint64 from_ns, gint64 to_ns)
{
  self->has_range = from_ns != G_MININT64 || to_ns != G_MAXINT64;
  for (StkTableId table = 0; table < STK_N_TABLES; table++)
    self->tables[table].grid = (StkGrid){ from_ns, MAX (from_ns, to_ns) };
}

static guint64
measure_all (StkCondenser *self)
{
  guint64 bytes = 0;

  for (StkTableId table = STK_TABLE_FIRST_EVENT; table < STK_N_TABLES; table++)
    bytes += stk_builder_count_rows (self->builder, table) * stk_table_schemas[table].row_size;
  return bytes;
}

/* These are condensed together with another table. */
static gboolean
is_follower (StkTableId table)
{
  return table == STK_TABLE_FREES || table == STK_TABLE_SUBJECTS;
}

static void
measure_table (StkCondenser *self, StkTableId id)
{
  Table *table = &self->tables[id];
  gsize row_size = stk_table_schemas[id].row_size;
  guint64 n_in_zone[STK_N_ZONES] = { 0 };
  guint32 n_rows;
  const guint8 *rows = stk_profile_get_rows (stk_builder_peek (self->builder), id, &n_rows);

  if (id == STK_TABLE_ALLOCATIONS)
    {
      stk_heap_condenser_count (&self->heap, self->builder, &table->grid, n_in_zone);
      row_size += sizeof (StkFree);
    }
  else if (!self->has_range)
    n_in_zone[STK_ZONE_INSIDE] = n_rows;
  else
    for (guint32 i = 0; i < n_rows; i++)
      n_in_zone[stk_grid_get_zone (&table->grid, *(const gint64 *) (rows + i * row_size))]++;

  for (StkZone zone = 0; zone < STK_N_ZONES; zone++)
    table->bytes[zone] = n_in_zone[zone] * row_size;
}

static void
condense_table (StkCondenser *self, StkTableId id, gboolean only_new_rows)
{
  Table *table = &self->tables[id];
  Table *subjects = &self->tables[STK_TABLE_SUBJECTS];
  guint32 first = only_new_rows ? table->n_done : 0;

  if (id == STK_TABLE_ALLOCATIONS)
    stk_heap_condenser_run (&self->heap, self->builder, &table->grid,
                            self->is_complete ? STK_CONDENSE_COMPLETE
                            : only_new_rows   ? STK_CONDENSE_NEW
                                              : STK_CONDENSE_ALL);
  else if (id == STK_TABLE_SAMPLES)
    {
      stk_condense_samples (self->builder, &table->grid, first,
                            only_new_rows ? subjects->n_done : 0);
      subjects->n_done = stk_builder_count_rows (self->builder, STK_TABLE_SUBJECTS);
    }
  else
    stk_condense_rows (self->builder, id, &table->grid, first);
  table->n_done = stk_builder_count_rows (self->builder, id);
}

static gboolean
needs_pass (StkCondenser *self, StkTableId id)
{
  const Table *table = &self->tables[id];

  if (table->grid.shift[STK_ZONE_INSIDE] == 0 && table->grid.shift[STK_ZONE_OUTSIDE] == 0)
    return FALSE;
  /* A pass over the heap takes all its live blocks, so it waits for as many new ones. */
  return id != STK_TABLE_ALLOCATIONS || self->is_complete
         || stk_builder_count_rows (self->builder, id) - table->n_done
                >= table->n_done - self->heap.n_closed;
}

/* How long the zone will be once all is read. */
static gint64
estimate_length (StkCondenser *self, StkZone zone)
{
  const StkGrid *grid = &self->tables[0].grid;
  gint64 end_ns = stk_builder_get_info (self->builder)->duration_ns;

  /* A recorder states the time so far, and an export all of it. */
  if (self->progress > 0 && end_ns > self->first_duration_ns)
    end_ns = stk_round ((double) end_ns / self->progress);
  if (zone == STK_ZONE_OUTSIDE)
    return end_ns;
  return MAX (stk_subtract (MIN (end_ns, grid->to_ns), MAX (self->start_ns, grid->from_ns)), 0);
}

/* The largest table whose steps are worth widening, or 0. */
static StkTableId
choose_table (StkCondenser *self, StkZone zone, gint64 length_ns)
{
  StkTableId largest = 0;
  guint64 bytes = 0;

  for (StkTableId id = STK_TABLE_FIRST_EVENT; id < STK_N_TABLES; id++)
    bytes += self->tables[id].bytes[zone];
  self->is_over_limit[zone] |= bytes > self->limit_bytes;
  if (!self->is_over_limit[zone] || bytes <= self->limit_bytes / LIMIT_PER_TARGET)
    return 0;

  for (StkTableId id = STK_TABLE_FIRST_EVENT; id < STK_N_TABLES; id++)
    {
      const Table *table = &self->tables[id];
      gboolean loses_rows = id != STK_TABLE_ALLOCATIONS && !stk_table_has_sums (id);
      gint64 n_steps = length_ns >> table->grid.shift[zone];

      if (table->bytes[zone] > self->tables[largest].bytes[zone]
          && table->bytes[zone] > (loses_rows ? self->limit_bytes / 4 : bytes / 8)
          && n_steps > (bytes > self->limit_bytes ? 0 : FEWEST_STEPS))
        largest = id;
    }
  return largest;
}

static void
widen_steps (StkCondenser *self, StkZone zone)
{
  gint64 length_ns = estimate_length (self, zone);
  guint stride = 1;

  for (StkTableId id; (id = choose_table (self, zone, length_ns)) != 0;)
    {
      Table *table = &self->tables[id];
      guint64 old_bytes = table->bytes[zone];

      table->grid.shift[zone] =
          CLAMP (table->grid.shift[zone] + stride, g_bit_storage (length_ns / MOST_STEPS), 62);
      condense_table (self, id, FALSE);
      measure_table (self, id);
      stride = table->bytes[zone] > old_bytes / 4 * 3 ? 2 : 1;
      if (table->grid.shift[zone] == 62)
        break;
    }
}

static void
check (StkCondenser *self)
{
  guint64 bytes;

  for (StkTableId id = STK_TABLE_FIRST_EVENT; id < STK_N_TABLES; id++)
    if (needs_pass (self, id))
      {
        condense_table (self, id, !self->is_complete);
        measure_table (self, id);
      }
    else if (!is_follower (id) && self->tables[id].n_done == 0)
      measure_table (self, id);

  for (StkZone zone = 0; zone < STK_N_ZONES; zone++)
    widen_steps (self, zone);
  bytes = measure_all (self);
  self->next_check_bytes = bytes + MAX (self->limit_bytes / 64, bytes / 16);
}

void
stk_condenser_update (StkCondenser *self, double progress)
{
  guint64 bytes = measure_all (self);

  self->progress = progress;
  if (self->first_duration_ns == 0)
    self->first_duration_ns = stk_builder_get_info (self->builder)->duration_ns;
  if (!self->is_over_limit[STK_ZONE_OUTSIDE])
    {
      /* A capture that will clearly not fit need not fill the memory first. */
      gboolean will_not_fit = progress > 0 && bytes > self->limit_bytes / LIMIT_PER_TARGET
                              && (double) bytes > 2 * progress * (double) self->limit_bytes;

      if (bytes <= self->limit_bytes && !will_not_fit)
        return;
      self->is_over_limit[STK_ZONE_OUTSIDE] = TRUE;
      self->is_over_limit[STK_ZONE_INSIDE] = !self->has_range;
    }
  if (bytes >= self->next_check_bytes)
    check (self);
}

void
stk_condenser_finish (StkCondenser *self)
{
  self->is_complete = TRUE;
  stk_condenser_update (self, 1);
  if (self->is_over_limit[STK_ZONE_OUTSIDE])
    check (self);
}

void
stk_condenser_forget_before (StkCondenser *self, gint64 time_ns)
{
  gboolean is_small;

  stk_forget_before (self->builder, time_ns);
  stk_heap_condenser_clear (&self->heap);
  self->start_ns = time_ns;
  self->next_check_bytes = 0;
  is_small = measure_all (self) < self->limit_bytes / LIMIT_PER_TARGET / 4;
  for (StkTableId id = STK_TABLE_FIRST_EVENT; id < STK_N_TABLES; id++)
    {
      self->tables[id].n_done = 0;
      for (StkZone zone = 0; zone < STK_N_ZONES && is_small; zone++)
        {
          self->tables[id].grid.shift[zone] = 0;
          self->is_over_limit[zone] = FALSE;
        }
    }
}

void
stk_condenser_add_notices (StkCondenser *self, StkBuilder *builder)
{
  const char *remedy =
      _ ("For all the detail of a part, choose it with --from and --to in “stoker report” or "
         "“stoker export”; or raise --detail.");
  g_autofree char *step = NULL;
  g_autofree char *text = NULL;
  gboolean has_lost_rows = FALSE;
  guint shift = 0;

  for (StkTableId id = STK_TABLE_FIRST_EVENT; id < STK_N_TABLES; id++)
    {
      guint own = self->tables[id].grid.shift[STK_ZONE_INSIDE];

      shift = MAX (shift, own);
      has_lost_rows |= own > 0 && id != STK_TABLE_ALLOCATIONS && !stk_table_has_sums (id);
    }
  if (shift == 0)
    return;

  step = stk_format_value ((gint64) 1 << shift, STK_UNIT_NANOSECONDS);
  text = g_strdup_printf (_ ("To fit in memory, events were summed up in steps of up to %s. Totals "
                             "are exact, but shorter ranges and the critical path are not."),
                          step);
  stk_builder_add_notice (builder, "condensed", text, remedy);
  if (has_lost_rows)
    stk_builder_add_notice (builder, "left-out",
                            _ ("Of each step's marks, counter readings or lines of output, only "
                               "the longest, the highest or the first may be left."),
                            remedy);
}
