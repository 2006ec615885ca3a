/* Marks, by name and one by one, and counters. */
#include "config.h"

#include <glib/gi18n.h>

#include "cli/report.h"

#define TEXT_LIMIT 20

gboolean
stk_report_marks (const StkReport *self, GError **error)
{
  g_autoptr (GArray) marks = stk_marks_list (self->profile, self->selection);
  g_autoptr (GArray) groups = stk_marks_group (self->profile, marks);
  g_autoptr (GArray) counters = stk_counters_summarize (self->profile, self->selection);

  if (self->data != NULL)
    {
      stk_data_add_main_table (self->data, "rows",
                               stk_report_limit_rows (self, stk_mark_rows (self->profile, marks)));
      stk_data_add_table (self->data, "groups", stk_mark_group_rows (self->profile, groups));
      stk_data_add_table (self->data, "counters", stk_counter_rows (self->profile, counters));
      return TRUE;
    }

  stk_print_line (STK_STYLE_BOLD, "%s", _ ("Marks"));
  stk_report_print_selection (self);
  if (marks->len == 0)
    printf ("  %s\n", _ ("There are none. A program adds them through stoker.h."));
  stk_report_print_table (self, NULL, stk_mark_group_rows (self->profile, groups), NULL,
                          TEXT_LIMIT);
  stk_report_print_table (self, _ ("In Order"), stk_mark_rows (self->profile, marks), NULL,
                          TEXT_LIMIT);
  stk_report_print_table (self, _ ("Counters"), stk_counter_rows (self->profile, counters), NULL,
                          TEXT_LIMIT);
  return TRUE;
}
