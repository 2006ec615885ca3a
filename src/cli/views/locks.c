/* Each lock with its waiters beside its holders, and the waits that never ended. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/units.h"
#include "cli/views/views.h"

#define TEXT_LIMIT 15
#define N_DETAILED_LOCKS 3
#define MAX_SITE_LINES 5
#define LOCK_LAYOUT "wait_ns,count,max_ns,label+kind,top_caller,top_holder"

static void
add_locks (const StkReport *report, const StkLockReport *locks)
{
  StkData *data = report->data;

  stk_data_add_integer (data, "count", locks->count);
  stk_data_add_integer (data, "wait_ns", locks->wait_ns);
  stk_data_add_main_table (data, "rows", stk_report_limit_rows (report, stk_lock_rows (locks)));
  stk_data_add_integer (data, "deadlocks", locks->n_cycles);
  stk_data_add_table (data, "open_waits", stk_open_wait_rows (locks));
}

void
stk_print_open_waits (FILE *stream, const StkLockReport *locks)
{
  for (guint i = 0; i < locks->open_waits->len; i++)
    {
      const StkOpenWait *wait = &g_array_index (locks->open_waits, StkOpenWait, i);
      g_autofree char *text = stk_open_wait_describe (locks->profile, wait);
      g_autofree char *time = stk_format_value (wait->waited_ns, STK_UNIT_NANOSECONDS);

      if (i == 0 || wait->cycle != wait[-1].cycle)
        {
          fputc ('\n', stream);
          stk_print_wrapped (stream, wait->cycle != 0 ? STK_STYLE_BAD : STK_STYLE_BOLD, 0,
                             wait->cycle != 0 ? _ ("Deadlock: a cycle of waits")
                                              : _ ("Still Waiting at the End"));
        }
      fprintf (stream, "  %s (%s)\n", text, time);
    }
}

static void
print_sites (StkTableRows rows, const char *names)
{
  g_autoptr (StkSheet) sheet = stk_sheet_new_for_table (
      stk_table_slice (rows, 0, MIN (rows.n_rows, MAX_SITE_LINES)), names, NULL);

  stk_sheet_print (sheet);
  if (rows.n_rows > 0)
    putchar ('\n');
}

static void
print_lock (const StkLockReport *locks, guint index)
{
  const StkTableRows rows = stk_lock_rows (locks);
  const StkLayout layout = stk_layout_parse (rows.spec, "label,kind");
  const StkLockCost *cost = locks->locks->pdata[index];
  g_auto (StkCell) label = stk_table_get_cell (&rows, index, layout.columns[0]);
  g_auto (StkCell) kind = stk_table_get_cell (&rows, index, layout.columns[1]);
  g_autofree char *title =
      g_strdup_printf ("%s: %s", stk_cell_peek_text (&label), stk_cell_peek_text (&kind));

  stk_print_heading (title);
  print_sites (stk_waiter_rows (locks->profile, cost), "wait_ns,count,function+place");
  print_sites (stk_holder_rows (locks->profile, cost), "wait_ns,function+place");
  stk_print_histogram (&cost->waits, STK_UNIT_NANOSECONDS);
}

static void
print_locks (const StkReport *report, const StkLockReport *locks)
{
  StkLockCost **costs = (StkLockCost **) locks->locks->pdata;
  const StkTableRows rows = stk_lock_rows (locks);
  guint n_contended = 0;

  while (n_contended < locks->locks->len && !costs[n_contended]->is_idle)
    n_contended++;

  stk_print_line (STK_STYLE_BOLD, "%s", _ ("Locks"));
  stk_report_print_selection (report);
  if (n_contended == 0)
    printf ("  %s\n", _ ("No thread had to wait for a lock."));
  stk_report_print_table (report, NULL, stk_table_slice (rows, 0, n_contended), LOCK_LAYOUT,
                          TEXT_LIMIT);
  stk_print_open_waits (stdout, locks);

  for (guint i = 0; i < stk_report_limit (report, n_contended, N_DETAILED_LOCKS); i++)
    print_lock (locks, i);
  stk_report_print_table (report, _ ("Idle Waits, Which Are Not Contention"),
                          stk_table_slice (rows, n_contended, rows.n_rows), LOCK_LAYOUT,
                          TEXT_LIMIT);
}

gboolean
stk_report_locks (const StkReport *self, GError **error)
{
  g_autoptr (StkLockReport) locks =
      stk_lock_report_new (self->profile, self->selection, NULL, error);

  if (locks != NULL)
    (self->data != NULL ? add_locks : print_locks) (self, locks);
  return locks != NULL;
}
