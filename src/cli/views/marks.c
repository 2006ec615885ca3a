/* Marks, by name and one by one, and counters. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "analysis/timeline/marks.h"
#include "cli/report.h"

#define TEXT_LIMIT 20
#define MESSAGE_COLUMNS 50
#define TIME_RESOLUTION_NS 1000000

static void
add_marks (const StkReport *report, const GArray *marks)
{
  const StkProfile *profile = report->profile;
  StkData *data = report->data;

  stk_data_begin_table (data, "rows", "time_ns,duration_ns,pid,tid,category,name,message");
  for (guint i = 0; i < stk_report_limit (report, marks->len, 0); i++)
    {
      const StkMark *mark = &profile->marks[g_array_index (marks, guint32, i)];
      const StkThread *thread = &profile->threads[mark->thread];

      stk_data_begin_object (data, NULL);
      stk_data_add_integer (data, "time_ns", mark->time_ns);
      stk_data_add_integer (data, "duration_ns", mark->span_ns);
      stk_data_add_integer (data, "pid", profile->processes[thread->process].pid);
      stk_data_add_integer (data, "tid", thread->tid);
      stk_data_add_text (data, "category", profile->strings[mark->category]);
      stk_data_add_text (data, "name", profile->strings[mark->name]);
      stk_data_add_text (data, "message", profile->strings[mark->message]);
      stk_data_end (data);
    }
  stk_data_end (data);
}

static void
add_groups (const StkReport *report, const GArray *groups)
{
  StkData *data = report->data;

  stk_data_begin_list (data, "groups");
  for (guint i = 0; i < groups->len; i++)
    {
      const StkMarkGroup *group = &g_array_index (groups, StkMarkGroup, i);

      stk_data_begin_object (data, NULL);
      stk_data_add_text (data, "category", report->profile->strings[group->category]);
      stk_data_add_text (data, "name", report->profile->strings[group->name]);
      stk_data_add_integer (data, "count", group->count);
      stk_data_add_integer (data, "total_ns", group->total_ns);
      stk_data_add_integer (data, "min_ns", group->min_ns);
      stk_data_add_integer (data, "median_ns", group->median_ns);
      stk_data_add_integer (data, "max_ns", group->max_ns);
      stk_data_end (data);
    }
  stk_data_end (data);
}

static void
add_counters (const StkReport *report, const GArray *counters)
{
  const StkProfile *profile = report->profile;
  StkData *data = report->data;

  stk_data_begin_list (data, "counters");
  for (guint i = 0; i < counters->len; i++)
    {
      const StkCounterSummary *summary = &g_array_index (counters, StkCounterSummary, i);
      const StkCounter *counter = &profile->counters[summary->counter];

      stk_data_begin_object (data, NULL);
      stk_data_add_text (data, "category", profile->strings[counter->category]);
      stk_data_add_text (data, "name", profile->strings[counter->name]);
      stk_data_add_integer (data, "pid", profile->processes[counter->process].pid);
      stk_data_add_text (data, "unit", stk_unit_get_name (counter->unit));
      stk_data_add_integer (data, "readings", summary->n_readings);
      stk_data_add_real (data, "min", summary->min);
      stk_data_add_real (data, "mean", summary->mean);
      stk_data_add_real (data, "max", summary->max);
      stk_data_add_real (data, "last", summary->last);
      stk_data_end (data);
    }
  stk_data_end (data);
}

static void
print_groups (const StkReport *report, const GArray *groups)
{
  static const StkSheetColumn columns[] = {
    { N_ ("Count") },
    { N_ ("Total") },
    { N_ ("Median") },
    { N_ ("Longest") },
    { N_ ("Name"), STK_SHEET_NAME },
    { N_ ("Category"), STK_SHEET_NAME, STK_STYLE_DIM },
  };
  g_autoptr (StkSheet) sheet = stk_sheet_new (columns, G_N_ELEMENTS (columns));
  guint n_rows = stk_report_limit (report, groups->len, TEXT_LIMIT);

  for (guint i = 0; i < n_rows; i++)
    {
      const StkMarkGroup *group = &g_array_index (groups, StkMarkGroup, i);

      stk_sheet_add_value (sheet, group->count, STK_UNIT_COUNT);
      stk_sheet_add_value (sheet, group->total_ns, STK_UNIT_NANOSECONDS);
      stk_sheet_add_value (sheet, group->median_ns, STK_UNIT_NANOSECONDS);
      stk_sheet_add_value (sheet, group->max_ns, STK_UNIT_NANOSECONDS);
      stk_sheet_add (sheet, report->profile->strings[group->name]);
      stk_sheet_add (sheet, report->profile->strings[group->category]);
    }
  stk_sheet_print (sheet);
  stk_report_print_rest (n_rows, groups->len);
}

static void
print_marks (const StkReport *report, const GArray *marks)
{
  static const StkSheetColumn columns[] = {
    { N_ ("Time") },
    { N_ ("Length") },
    { N_ ("Name"), STK_SHEET_NAME },
    { N_ ("Thread"), STK_SHEET_TEXT, STK_STYLE_DIM },
    { N_ ("Message"), STK_SHEET_TEXT },
  };
  const StkProfile *profile = report->profile;
  g_autoptr (StkSheet) sheet = stk_sheet_new (columns, G_N_ELEMENTS (columns));
  guint n_rows = stk_report_limit (report, marks->len, TEXT_LIMIT);

  for (guint i = 0; i < n_rows; i++)
    {
      const StkMark *mark = &profile->marks[g_array_index (marks, guint32, i)];

      stk_sheet_take (sheet, stk_format_time (mark->time_ns, TIME_RESOLUTION_NS));
      stk_sheet_add_value (sheet, mark->span_ns, STK_UNIT_NANOSECONDS);
      stk_sheet_add (sheet, profile->strings[mark->name]);
      stk_sheet_take (sheet, mark->thread != 0 ? stk_thread_describe (profile, mark->thread)
                                               : g_strdup (""));
      stk_sheet_take (sheet, stk_text_ellipsize (profile->strings[mark->message], MESSAGE_COLUMNS));
    }
  if (n_rows > 0)
    stk_print_heading (_ ("In Order"));
  stk_sheet_print (sheet);
  stk_report_print_rest (n_rows, marks->len);
}

static void
print_counters (const StkReport *report, const GArray *counters)
{
  static const StkSheetColumn columns[] = {
    { N_ ("Lowest") },
    { N_ ("Mean") },
    { N_ ("Highest") },
    { N_ ("Last") },
    { N_ ("Name"), STK_SHEET_NAME },
    { N_ ("Category"), STK_SHEET_NAME, STK_STYLE_DIM },
    { "PID", STK_SHEET_NUMBER, STK_STYLE_DIM },
  };
  const StkProfile *profile = report->profile;
  g_autoptr (StkSheet) sheet = stk_sheet_new (columns, G_N_ELEMENTS (columns));
  guint n_rows = stk_report_limit (report, counters->len, TEXT_LIMIT);

  for (guint i = 0; i < n_rows; i++)
    {
      const StkCounterSummary *summary = &g_array_index (counters, StkCounterSummary, i);
      const StkCounter *counter = &profile->counters[summary->counter];

      stk_sheet_take (sheet, stk_format_reading (summary->min, counter->unit));
      stk_sheet_take (sheet, stk_format_reading (summary->mean, counter->unit));
      stk_sheet_take (sheet, stk_format_reading (summary->max, counter->unit));
      stk_sheet_take (sheet, stk_format_reading (summary->last, counter->unit));
      stk_sheet_add (sheet, profile->strings[counter->name]);
      stk_sheet_add (sheet, profile->strings[counter->category]);
      stk_sheet_add_id (sheet, profile->processes[counter->process].pid);
    }
  if (n_rows > 0)
    stk_print_heading (_ ("Counters"));
  stk_sheet_print (sheet);
  stk_report_print_rest (n_rows, counters->len);
}

gboolean
stk_report_marks (const StkReport *self, GError **error)
{
  g_autoptr (GArray) marks = stk_marks_list (self->profile, self->selection);
  g_autoptr (GArray) groups = stk_marks_group (self->profile, marks);
  g_autoptr (GArray) counters = stk_counters_summarize (self->profile, self->selection);

  if (self->data != NULL)
    {
      add_marks (self, marks);
      add_groups (self, groups);
      add_counters (self, counters);
      return TRUE;
    }

  stk_print_line (STK_STYLE_BOLD, "%s", _ ("Marks"));
  stk_report_print_selection (self);
  if (marks->len == 0)
    printf ("  %s\n", _ ("There are none. A program adds them through stoker.h."));
  print_groups (self, groups);
  print_marks (self, marks);
  print_counters (self, counters);
  return TRUE;
}
