/* The tables of allocation sites, and of blocks that another thread freed. */

#include "config.h"

#include <glib/gi18n.h>

#include "tables/tables.h"

#define SITE(field) offsetof (StkHeapSite, field)
#define HANDOFF(field) offsetof (StkCrossThreadRow, field)

static void
fill_place (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  const StkHeapSite *site = row;

  stk_cell_set_place (cell, site->function, site->location);
}

static void
fill_leak (const StkTableRows *rows, gconstpointer site, StkCell *cell)
{
  cell->text = stk_leak_kind_get_name (((const StkHeapSite *) site)->leak);
}

static void
fill_pattern (const StkTableRows *rows, gconstpointer site, StkCell *cell)
{
  StkLeakKind leak = ((const StkHeapSite *) site)->leak;

  if (((const StkHeapSite *) site)->leaked_count == 0 && leak == STK_LEAK_ONCE
      && rows->profile->n_allocations > 0)
    return;
  /* A file that holds only totals does not tell how they grew. */
  if (leak != STK_LEAK_NONE && (leak != STK_LEAK_ONCE || rows->profile->n_allocations > 0))
    cell->text = stk_leak_kind_get_title (leak);
  cell->emphasized = leak == STK_LEAK_STEADY;
  cell->dimmed = leak > STK_LEAK_PASSING;
}

/* Where nobody looked, a zero would be a claim. */
static void
fill_lost (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  cell->value = *(const gint64 *) field;
  if (rows->totals != NULL)
    cell->whole = ((const StkHeapSite *) rows->totals)->lost_bytes;
  cell->absent = !(rows->profile->info.data & STK_DATA_LOSSES);
}

static void
fill_resident (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  cell->value = *(const gint64 *) field;
  if (rows->totals != NULL)
    cell->whole = ((const StkHeapSite *) rows->totals)->resident_bytes;
  cell->absent = !(rows->profile->info.data & STK_DATA_RESIDENT);
}

static const StkColumnSpec site_columns[] = {
  STK_FUNCTION_COLUMNS (SITE (function)),
  { "file", NULL, STK_CELL_TEXT, SITE (location), stk_fill_file },
  { "line", NULL, STK_CELL_ID, SITE (location), stk_fill_line },
  { "place", N_ ("Place"), STK_CELL_TEXT, 0, fill_place, .flags = STK_COLUMN_FOR_PEOPLE },
  { "alloc_bytes", N_ ("Allocated"), STK_CELL_PART, SITE (alloc_bytes), NULL, STK_UNIT_BYTES },
  { "alloc_count", N_ ("Blocks"), STK_CELL_PART, SITE (alloc_count) },
  { "peak_bytes", N_ ("At Peak"), STK_CELL_PART, SITE (peak_bytes), NULL, STK_UNIT_BYTES },
  { "leaked_bytes", N_ ("Not Freed"), STK_CELL_PART, SITE (leaked_bytes), NULL, STK_UNIT_BYTES },
  { "leaked_count", N_ ("Blocks"), STK_CELL_PART, SITE (leaked_count) },
  { "lost_bytes", N_ ("Lost"), STK_CELL_PART, SITE (lost_bytes), fill_lost, STK_UNIT_BYTES },
  { "lost_count", N_ ("Blocks"), STK_CELL_VALUE, SITE (lost_count), fill_lost },
  { "resident_bytes", N_ ("Resident"), STK_CELL_PART, SITE (resident_bytes), fill_resident,
    STK_UNIT_BYTES },
  { "temporary_count", N_ ("Temporary"), STK_CELL_PART, SITE (temporary_count) },
  { "growth_bytes", NULL, STK_CELL_PART, SITE (growth_bytes), NULL, STK_UNIT_BYTES },
  { "leak", NULL, STK_CELL_TEXT, 0, fill_leak },
  { "pattern", N_ ("Pattern"), STK_CELL_TEXT, 0, fill_pattern, .flags = STK_COLUMN_FOR_PEOPLE },
  { "stack", NULL, STK_CELL_STACK, SITE (stack), stk_fill_uint32 },
  { NULL },
};

const StkTableSpec stk_site_table = {
  site_columns,
  "function+place,leaked_bytes,pattern,lost_bytes,peak_bytes,resident_bytes,alloc_bytes,"
  "alloc_count,temporary_count",
  "function,module,file,line,alloc_bytes,alloc_count,peak_bytes,leaked_bytes,leaked_count,"
  "temporary_count,growth_bytes,leak,stack",
};

StkTableRows
stk_site_rows (const StkHeapReport *report, GArray *sites)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_site_table, sites), report->profile,
                         .totals = &report->total, .estimated = report->estimated };
}

/* A cell of the matrix is a pair of threads, without stacks. */
static void
fill_handoff_stack (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  stk_fill_uint32 (rows, field, cell);
  cell->absent = rows->array == ((const StkCrossThreadReport *) rows->source)->cells;
}

static const StkColumnSpec handoff_columns[] = {
  { "pid", NULL, STK_CELL_ID, HANDOFF (alloc_thread), stk_fill_pid },
  { "alloc_thread", NULL, STK_CELL_ID, HANDOFF (alloc_thread), stk_fill_tid },
  { "free_thread", NULL, STK_CELL_ID, HANDOFF (free_thread), stk_fill_tid },
  { "alloc_thread_name", NULL, STK_CELL_TEXT, HANDOFF (alloc_thread), stk_fill_thread_name },
  { "free_thread_name", NULL, STK_CELL_TEXT, HANDOFF (free_thread), stk_fill_thread_name },
  { "allocated_by", N_ ("Allocated By"), STK_CELL_TEXT, HANDOFF (alloc_thread), stk_fill_thread,
    .flags = STK_COLUMN_FOR_PEOPLE },
  { "freed_by", N_ ("Freed By"), STK_CELL_TEXT, HANDOFF (free_thread), stk_fill_thread,
    .flags = STK_COLUMN_FOR_PEOPLE },
  { "allocated_in", N_ ("Allocated In"), STK_CELL_FUNCTION, HANDOFF (alloc_function),
    stk_fill_function, .flags = STK_COLUMN_FOR_PEOPLE },
  { "freed_in", N_ ("Freed In"), STK_CELL_FUNCTION, HANDOFF (free_function), stk_fill_function,
    .flags = STK_COLUMN_FOR_PEOPLE },
  { "count", N_ ("Blocks"), STK_CELL_PART, HANDOFF (count) },
  { "bytes", N_ ("Bytes"), STK_CELL_VALUE, HANDOFF (bytes), NULL, STK_UNIT_BYTES },
  { "mean_lifetime_ns", N_ ("Lifetime"), STK_CELL_VALUE, HANDOFF (mean_lifetime_ns), NULL,
    STK_UNIT_NANOSECONDS, STK_COLUMN_EXACT },
  { "max_lifetime_ns", NULL, STK_CELL_VALUE, HANDOFF (max_lifetime_ns) },
  { "alloc_stack", NULL, STK_CELL_STACK, HANDOFF (alloc_stack), fill_handoff_stack },
  { "free_stack", NULL, STK_CELL_STACK, HANDOFF (free_stack), fill_handoff_stack },
  { NULL },
};

const StkTableSpec stk_handoff_table = {
  handoff_columns,
  "allocated_in+allocated_by,freed_in+freed_by,count,bytes,mean_lifetime_ns",
  "pid,alloc_thread,free_thread,count,bytes,mean_lifetime_ns,max_lifetime_ns,alloc_stack,"
  "free_stack",
};

StkTableRows
stk_handoff_rows (const StkCrossThreadReport *report, GArray *rows)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_handoff_table, rows), report->profile, .source = report,
                         .whole = report->count, .estimated = report->estimated };
}

static gconstpointer
resolve_free (const StkTableRows *rows, gconstpointer index)
{
  return &rows->profile->frees[*(const guint32 *) index];
}

static const StkAllocation *
get_block (const StkTableRows *rows, gconstpointer free_row)
{
  return &rows->profile->allocations[((const StkFree *) free_row)->allocation];
}

static void
fill_allocator (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  stk_fill_tid (rows, &get_block (rows, row)->thread, cell);
}

static void
fill_size (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  cell->value = stk_to_signed (get_block (rows, row)->size);
}

static void
fill_birth (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  cell->value = get_block (rows, row)->time_ns;
}

StkTableRows
stk_free_rows (const StkProfile *profile, GArray *frees)
{
  static const StkColumnSpec columns[] = {
    { "pid", NULL, STK_CELL_ID, offsetof (StkFree, thread), stk_fill_pid },
    { "alloc_thread", NULL, STK_CELL_ID, 0, fill_allocator },
    { "free_thread", NULL, STK_CELL_ID, offsetof (StkFree, thread), stk_fill_tid },
    { "size", NULL, STK_CELL_VALUE, 0, fill_size },
    { "alloc_ns", NULL, STK_CELL_TIME, 0, fill_birth },
    { "free_ns", NULL, STK_CELL_TIME, offsetof (StkFree, time_ns) },
    { NULL },
  };
  static const StkTableSpec table = { columns, NULL,
                                      "pid,alloc_thread,free_thread,size,alloc_ns,free_ns",
                                      resolve_free };

  return (StkTableRows){ STK_ROWS_OF (&table, frees), profile };
}
