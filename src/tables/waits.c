#include "config.h"

#include "tables/waits.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"

#define SITE(field) offsetof (StkWaitSite, field)
#define WAKER(field) offsetof (StkWaker, field)

static void
fill_reason (const StkTableRows *rows, gconstpointer state, StkCell *cell)
{
  cell->text = stk_state_get_name (*(const guint32 *) state);
}

static void
fill_on (const StkTableRows *rows, gconstpointer site, StkCell *cell)
{
  cell->text = ((const StkWaitSite *) site)->on;
}

static void
fill_top_waker (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  const StkWaitSite *site = row;
  g_autofree char *name = NULL;
  const StkWaker *waker;

  cell->text = "";
  if (site->wakers->len == 0)
    return;

  waker = &g_array_index (site->wakers, StkWaker, 0);
  if (waker->function != 0)
    name = g_strdup (stk_function_get_name (rows->profile, waker->function));
  else
    name = site->ended != 0 ? g_strdup (_ ("its end"))
                            : stk_thread_describe (rows->profile, waker->thread);
  cell->owned_text = g_strconcat (waker->is_inferred ? "≈ " : "", name, NULL);
}

static void
fill_waker_thread (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  const StkWaker *waker = row;
  g_autofree char *name = stk_thread_describe (rows->profile, waker->thread);

  cell->owned_text = g_strconcat (waker->is_inferred ? "≈ " : "", name, NULL);
}

static const StkColumnSpec waker_columns[] = {
  { "thread", N_ ("Woken By"), STK_CELL_TEXT, 0, fill_waker_thread,
    .flags = STK_COLUMN_FOR_PEOPLE },
  { "tid", NULL, STK_CELL_ID, WAKER (thread), stk_fill_tid },
  { "function", N_ ("Function"), STK_CELL_FUNCTION, WAKER (function), stk_fill_function },
  { "count", N_ ("Waits"), STK_CELL_VALUE, WAKER (count) },
  { "wait_ns", N_ ("Waited"), STK_CELL_VALUE, WAKER (wait_ns), NULL, STK_UNIT_NANOSECONDS },
  { "inferred", NULL, STK_CELL_BOOLEAN, WAKER (is_inferred), stk_fill_uint32 },
  { "stack", NULL, STK_CELL_STACK, WAKER (stack), stk_fill_uint32 },
  { NULL },
};

const StkTableSpec stk_waker_table = { waker_columns, "thread,wait_ns" };

static const StkColumnSpec site_columns[] = {
  { "tid", NULL, STK_CELL_ID, SITE (thread), stk_fill_tid },
  { "thread", N_ ("Thread"), STK_CELL_TEXT, SITE (thread), stk_fill_thread,
    .flags = STK_COLUMN_FOR_PEOPLE | STK_COLUMN_DIMMED },
  { "function", N_ ("Function"), STK_CELL_FUNCTION, SITE (function), stk_fill_function },
  { "reason", N_ ("Reason"), STK_CELL_TEXT, SITE (state), fill_reason },
  { "on", N_ ("On"), STK_CELL_TEXT, 0, fill_on },
  { "count", N_ ("Waits"), STK_CELL_VALUE, SITE (count) },
  { "wait_ns", N_ ("Waited"), STK_CELL_VALUE, SITE (wait_ns), NULL, STK_UNIT_NANOSECONDS },
  { "idle", NULL, STK_CELL_BOOLEAN, SITE (is_idle), stk_fill_uint32 },
  { "top_waker", N_ ("Mostly Woken By"), STK_CELL_TEXT, 0, fill_top_waker,
    .flags = STK_COLUMN_FOR_PEOPLE },
  { "stack", NULL, STK_CELL_STACK, SITE (stack), stk_fill_uint32 },
  { "wakers", NULL, STK_CELL_TABLE, SITE (wakers), stk_fill_pointer, .nested = &stk_waker_table },
  { NULL },
};

const StkTableSpec stk_wait_site_table = {
  site_columns,
  "wait_ns,count,thread,function,reason,on,top_waker",
  "tid,function,reason,on,count,wait_ns,idle,top_waker,stack",
};

StkTableRows
stk_wait_site_rows (const StkWaitReport *report)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_wait_site_table, report->sites), report->profile };
}

StkTableRows
stk_waker_rows (const StkProfile *profile, const StkWaitSite *site)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_waker_table, site->wakers), profile };
}
