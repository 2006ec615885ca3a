/* Where threads waited, on what, and who woke them. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/units.h"
#include "cli/views/views.h"
#include "tables/waits.h"

#define BLOCKED_LIMIT 20
#define IDLE_LIMIT 5

static void
print_part (
    const StkReport *self, const char *title, gint64 total_ns, StkTableRows rows, guint limit)
{
  g_autofree char *total = stk_format_value (total_ns, STK_UNIT_NANOSECONDS);
  g_autofree char *heading = g_strdup_printf ("%s: %s", title, total);

  stk_report_print_table (self, heading, rows, NULL, limit);
}

gboolean
stk_report_waits (const StkReport *self, GError **error)
{
  g_autoptr (StkWaitReport) waits = stk_wait_report_new (self->profile, self->selection, error);
  guint n_blocked = 0;
  StkTableRows rows;

  if (waits == NULL)
    return FALSE;

  rows = stk_wait_site_rows (waits);
  if (self->data != NULL)
    {
      stk_data_add_integer (self->data, "blocked_ns", waits->blocked_ns);
      stk_data_add_integer (self->data, "idle_ns", waits->idle_ns);
      stk_data_add_main_table (self->data, "rows", stk_report_limit_rows (self, rows));
      return TRUE;
    }

  while (n_blocked < rows.n_rows && !g_array_index (waits->sites, StkWaitSite, n_blocked).is_idle)
    n_blocked++;
  stk_print_line (STK_STYLE_BOLD, "%s", _ ("Waits"));
  stk_report_print_selection (self);
  if (n_blocked == 0)
    stk_print_line (STK_STYLE_PLAIN, "%s", _ ("No wait held up any work."));
  print_part (self, _ ("Blocked"), waits->blocked_ns, stk_table_slice (rows, 0, n_blocked),
              BLOCKED_LIMIT);
  print_part (self, _ ("Idle"), waits->idle_ns, stk_table_slice (rows, n_blocked, rows.n_rows),
              IDLE_LIMIT);
  return TRUE;
}
