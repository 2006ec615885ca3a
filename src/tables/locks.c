/* The tables of locks, of their waiters and holders, and of the waits that never ended. */

#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "tables/tables.h"

#define MAX_COMPARED_NAMES 1000

#define SITE(field) offsetof (StkLockSite, field)
#define COST(field) offsetof (StkLockCost, field)
#define WAIT(field) offsetof (StkOpenWait, field)

static void
fill_place (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  const StkLockSite *site = row;

  stk_cell_set_place (cell, site->function,
                      stk_stack_find_location (rows->profile, site->stack, site->function));
}

#define SITE_COLUMNS(function_title, time_title)                                                   \
  { "function", (function_title), STK_CELL_FUNCTION, SITE (function), stk_fill_function },         \
      { "module", NULL, STK_CELL_TEXT, SITE (function), stk_fill_module },                         \
      { "place", NULL, STK_CELL_TEXT, 0, fill_place, .flags = STK_COLUMN_FOR_PEOPLE },             \
      { "wait_ns", (time_title), STK_CELL_SHARE, SITE (wait_ns), NULL, STK_UNIT_NANOSECONDS },     \
  {                                                                                                \
    "stack", NULL, STK_CELL_STACK, SITE (stack), stk_fill_uint32                                   \
  }

static const StkColumnSpec waiter_columns[] = {
  SITE_COLUMNS (N_ ("Waiters"), N_ ("Waited")),
  { "count", N_ ("Waits"), STK_CELL_VALUE, SITE (count) },
  { NULL },
};

static const StkColumnSpec holder_columns[] = {
  SITE_COLUMNS (N_ ("Holders"), N_ ("Waiting Caused")),
  { NULL },
};

const StkTableSpec stk_waiter_table = { waiter_columns, "function+place,wait_ns" };
const StkTableSpec stk_holder_table = { holder_columns, "function+place,wait_ns" };

StkTableRows
stk_waiter_rows (const StkProfile *profile, const StkLockCost *lock)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_waiter_table, lock->callers), profile,
                         .whole = lock->wait_ns };
}

StkTableRows
stk_holder_rows (const StkProfile *profile, const StkLockCost *lock)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_holder_table, lock->holders), profile,
                         .whole = lock->wait_ns };
}

static gconstpointer
resolve_cost (const StkTableRows *rows, gconstpointer pointer)
{
  return *(const StkLockCost *const *) pointer;
}

static const StkLock *
get_lock (const StkTableRows *rows, gconstpointer cost)
{
  return &rows->profile->locks[((const StkLockCost *) cost)->lock];
}

/* Locks that one place created share a name, and their addresses tell them apart. */
static void
fill_label (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  const GPtrArray *costs = ((const StkLockReport *) rows->source)->locks;
  const StkLockCost *cost = row;

  cell->text = cost->name;
  cell->dimmed = cost->is_idle;
  for (guint i = 0; i < MIN (costs->len, MAX_COMPARED_NAMES) && cell->owned_text == NULL; i++)
    {
      const StkLockCost *other = costs->pdata[i];

      if (other->lock != cost->lock && g_str_equal (other->name, cost->name))
        cell->owned_text = g_strdup_printf ("%s (0x%" G_GINT64_MODIFIER "x)", cost->name,
                                            get_lock (rows, cost)->address);
    }
}

static void
fill_kind (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  const StkLockCost *cost = row;
  const StkLockType type = get_lock (rows, cost)->type;
  const char *detail = NULL;

  if (cost->is_idle)
    detail = _ ("idle");
  else if (cost->event == STK_WAIT_SLEEP_SHARED)
    detail = _ ("to read");
  else if (cost->event == STK_WAIT_SPIN && type != STK_LOCK_SPINLOCK)
    detail = _ ("spinning");
  else if (type == STK_LOCK_RWLOCK)
    detail = _ ("to write");
  cell->owned_text = g_strjoin (", ", stk_lock_get_kind (rows->profile, cost->lock), detail, NULL);
}

static void
fill_type (const StkTableRows *rows, gconstpointer cost, StkCell *cell)
{
  cell->text = stk_lock_type_get_name (get_lock (rows, cost)->type);
}

static void
fill_event (const StkTableRows *rows, gconstpointer cost, StkCell *cell)
{
  cell->text = stk_wait_event_get_name (((const StkLockCost *) cost)->event);
}

/* Idle waits are no part of the contention. */
static void
fill_wait (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  const StkLockCost *cost = row;

  cell->value = cost->wait_ns;
  cell->whole = cost->is_idle ? 0 : rows->whole;
}

static void
fill_lock_pid (const StkTableRows *rows, gconstpointer cost, StkCell *cell)
{
  cell->value = rows->profile->processes[get_lock (rows, cost)->process].pid;
}

static void
fill_lock_address (const StkTableRows *rows, gconstpointer cost, StkCell *cell)
{
  cell->owned_text = g_strdup_printf ("0x%" G_GINT64_MODIFIER "x", get_lock (rows, cost)->address);
}

static void
fill_top_site (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  const GArray *sites = *(GArray *const *) field;

  if (sites->len > 0)
    cell->function = g_array_index (sites, StkLockSite, 0).function;
  else
    cell->text = "";
}

static const StkColumnSpec lock_columns[] = {
  { "lock", NULL, STK_CELL_TEXT, COST (name), stk_fill_text },
  { "label", N_ ("Lock"), STK_CELL_TEXT, 0, fill_label, .flags = STK_COLUMN_FOR_PEOPLE },
  { "kind", N_ ("Kind"), STK_CELL_TEXT, 0, fill_kind, .flags = STK_COLUMN_FOR_PEOPLE },
  { "type", NULL, STK_CELL_TEXT, 0, fill_type },
  { "event", NULL, STK_CELL_TEXT, 0, fill_event },
  { "count", N_ ("Waits"), STK_CELL_VALUE, COST (count) },
  { "wait_ns", N_ ("Waited"), STK_CELL_SHARE, 0, fill_wait, STK_UNIT_NANOSECONDS },
  { "max_ns", N_ ("Longest"), STK_CELL_VALUE, COST (max_ns), NULL, STK_UNIT_NANOSECONDS },
  { "pid", NULL, STK_CELL_ID, 0, fill_lock_pid },
  { "address", NULL, STK_CELL_TEXT, 0, fill_lock_address },
  { "top_caller", N_ ("Mostly In"), STK_CELL_FUNCTION, COST (callers), fill_top_site },
  { "top_holder", N_ ("Mostly Held By"), STK_CELL_FUNCTION, COST (holders), fill_top_site },
  { "callers", NULL, STK_CELL_TABLE, COST (callers), stk_fill_pointer,
    .nested = &stk_waiter_table },
  { "holders", NULL, STK_CELL_TABLE, COST (holders), stk_fill_pointer,
    .nested = &stk_holder_table },
  { "waits_ns", NULL, STK_CELL_HISTOGRAM, COST (waits), stk_fill_address },
  { NULL },
};

const StkTableSpec stk_lock_table = {
  lock_columns,
  "label+kind,wait_ns,count,max_ns",
  "lock,type,event,count,wait_ns,max_ns,pid,address,top_caller,top_holder",
  resolve_cost,
};

StkTableRows
stk_lock_rows (const StkLockReport *report)
{
  return (StkTableRows){ &stk_lock_table,   report->locks->pdata,       report->locks->len,
                         sizeof (gpointer), .profile = report->profile, .source = report,
                         report->wait_ns };
}

static void
fill_lock_name (const StkTableRows *rows, gconstpointer lock, StkCell *cell)
{
  cell->owned_text = stk_lock_describe (rows->profile, *(const StkLockId *) lock);
}

StkTableRows
stk_open_wait_rows (const StkLockReport *report)
{
  static const StkColumnSpec columns[] = {
    { "pid", NULL, STK_CELL_ID, WAIT (thread), stk_fill_pid },
    { "tid", NULL, STK_CELL_ID, WAIT (thread), stk_fill_tid },
    { "name", NULL, STK_CELL_TEXT, WAIT (thread), stk_fill_thread_name },
    { "lock", NULL, STK_CELL_TEXT, WAIT (lock), fill_lock_name },
    STK_FUNCTION_COLUMNS (WAIT (function)),
    { "holder", NULL, STK_CELL_ID, WAIT (holder), stk_fill_tid },
    { "inferred", NULL, STK_CELL_BOOLEAN, WAIT (is_holder_inferred), stk_fill_uint32 },
    { "wait_ns", NULL, STK_CELL_VALUE, WAIT (waited_ns) },
    { "deadlock", NULL, STK_CELL_ID, WAIT (cycle), stk_fill_uint32 },
    { "stack", NULL, STK_CELL_STACK, WAIT (stack), stk_fill_uint32 },
    { NULL },
  };
  static const StkTableSpec table = { columns };

  return (StkTableRows){ STK_ROWS_OF (&table, report->open_waits), report->profile };
}
