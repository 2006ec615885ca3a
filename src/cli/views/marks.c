/* Marks, by name and one by one, and counters. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/own-code.h"
#include "cli/views/views.h"

#define TEXT_LIMIT 20
#define SLOW_TEXT_LIMIT 5
#define MAX_TEXT_SERIES 3
#define MAX_SERIES 20

static void
report_series (const StkReport *report, const StkMarkSeries *series, const StkFunctionId *own)
{
  const StkProfile *profile = report->profile;
  g_autoptr (GArray) causes = stk_mark_series_list_causes (profile, series, own);
  g_autoptr (GArray) slow = stk_mark_series_list_slow (series);
  g_autofree char *title =
      g_strdup_printf (_ ("Where “%s” Was Slow"), profile->strings[series->group.name]);

  if (report->data != NULL)
    {
      stk_data_begin_object (report->data, NULL);
      stk_data_add_cells (report->data,
                          (StkTableRows){ &stk_series_table, series, 1, .profile = profile }, 0,
                          "category,name");
      stk_data_add_table (report->data, "marks", stk_member_rows (profile, series, slow));
      stk_data_add_table (report->data, "causes", stk_cause_rows (profile, series, causes));
      stk_data_end (report->data);
      return;
    }

  stk_report_print_table (report, title, stk_member_rows (profile, series, slow), NULL,
                          SLOW_TEXT_LIMIT);
  putchar ('\n');
  stk_report_print_table (report, NULL, stk_cause_rows (profile, series, causes),
                          "count,slow_ns,usual_ns,function+place", SLOW_TEXT_LIMIT);
}

/* The series with slow marks, the worst first. */
static void
report_slow (const StkReport *report, const GArray *all)
{
  g_autofree StkFunctionId *own = stk_own_functions_new (report->profile, report->selection);
  const guint worst = stk_mark_series_find_worst (all);
  guint n_left = report->data != NULL ? MAX_SERIES : MAX_TEXT_SERIES;

  for (guint i = 0; i < all->len && n_left > 0; i++)
    {
      const StkMarkSeries *series =
          &g_array_index (all, StkMarkSeries, i == 0 ? worst : i - (i <= worst));

      if (series->n_slow > 0)
        {
          report_series (report, series, own);
          n_left--;
        }
    }
}

gboolean
stk_report_marks (const StkReport *self, GError **error)
{
  g_autoptr (GArray) marks = stk_marks_list (self->profile, self->selection);
  g_autoptr (GArray) groups = stk_mark_series_list (self->profile, self->selection);
  g_autoptr (GArray) counters = stk_counters_summarize (self->profile, self->selection);

  if (self->data != NULL)
    {
      stk_data_add_main_table (self->data, "rows",
                               stk_report_limit_rows (self, stk_mark_rows (self->profile, marks)));
      stk_data_add_table (self->data, "groups", stk_series_rows (self->profile, groups));
      stk_data_begin_list (self->data, "slow");
      report_slow (self, groups);
      stk_data_end (self->data);
      stk_data_add_table (self->data, "counters", stk_counter_rows (self->profile, counters));
      return TRUE;
    }

  stk_print_line (STK_STYLE_BOLD, "%s", _ ("Marks"));
  stk_report_print_selection (self);
  if (marks->len == 0)
    printf ("  %s\n", _ ("There are none. GTK sends them, and any program can through stoker.h."));
  stk_report_print_table (self, NULL, stk_series_rows (self->profile, groups), NULL, TEXT_LIMIT);
  report_slow (self, groups);
  stk_report_print_table (self, _ ("In Order"), stk_mark_rows (self->profile, marks), NULL,
                          TEXT_LIMIT);
  stk_report_print_table (self, _ ("Counters"), stk_counter_rows (self->profile, counters), NULL,
                          TEXT_LIMIT);
  return TRUE;
}
