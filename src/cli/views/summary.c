/* The first page: what is wrong, what was recorded, and how good the recording is. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/findings/notices.h"
#include "analysis/findings/quality.h"
#include "analysis/query/names.h"
#include "analysis/query/runtime-work.h"
#include "analysis/query/units.h"
#include "base/arithmetic.h"
#include "base/text.h"
#include "cli/findings.h"
#include "cli/views/views.h"

#define N_TOP_FUNCTIONS 10

typedef struct
{
  const StkReport *report;
  const StkFunctionList *functions;
  GArray *threads;
  const GPtrArray *notes;
  const GPtrArray *findings;
} Summary;

typedef struct
{
  const char *name;
  const char *unit;
  gint64 estimated;
  StkTotal total;
} MetricRow;

static void
add_metrics (const StkReport *report)
{
  static const StkColumnSpec columns[] = {
    { "name", NULL, STK_CELL_TEXT, offsetof (MetricRow, name), stk_fill_text },
    { "unit", NULL, STK_CELL_TEXT, offsetof (MetricRow, unit), stk_fill_text },
    { "total", NULL, STK_CELL_VALUE, offsetof (MetricRow, total.value) },
    { "estimated", NULL, STK_CELL_BOOLEAN, offsetof (MetricRow, estimated) },
    { "error", NULL, STK_CELL_VALUE, offsetof (MetricRow, total.error) },
    { NULL },
  };
  static const StkTableSpec table = { columns, NULL, "name,unit,total,estimated,error" };
  guint n_metrics;
  const StkMetric *metrics = stk_metric_list (report->profile, &n_metrics);
  g_autofree MetricRow *rows = g_new (MetricRow, n_metrics);

  for (guint i = 0; i < n_metrics; i++)
    rows[i] = (MetricRow){ metrics[i].name, stk_unit_get_name (metrics[i].unit),
                           metrics[i].estimated, stk_report_get_total (report, &metrics[i]) };
  stk_data_add_main_table (report->data, "metrics",
                           (StkTableRows){ &table, rows, n_metrics, sizeof *rows });
}

static void
add_quality (StkData *data, const StkProfile *profile, const GPtrArray *notes)
{
  const StkProfileInfo *info = &profile->info;

  stk_data_begin_object (data, "quality");
  stk_data_add_integer (data, "lost_samples", stk_to_signed (info->lost_samples));
  stk_data_add_integer (data, "lost_records", stk_to_signed (info->lost_records));
  stk_data_add_integer (data, "cut_stacks", stk_to_signed (info->cut_stacks));
  stk_data_add_integer (data, "skipped_lines", stk_to_signed (info->skipped_lines));
  stk_data_add_boolean (data, "truncated", info->truncated != 0);
  stk_data_end (data);

  stk_data_begin_list (data, "notices");
  for (guint i = 0; i < notes->len; i++)
    {
      const StkQualityNote *note = notes->pdata[i];
      g_autofree const char **topics =
          stk_topics_list_names (stk_notice_get_topics (profile, note->kind));

      stk_data_begin_object (data, NULL);
      stk_data_add_text (data, "kind", note->kind);
      stk_data_add_text (data, "text", note->text);
      stk_data_add_text (data, "remedy", note->remedy);
      stk_data_begin_list (data, "affects");
      for (const char **topic = topics; *topic != NULL; topic++)
        stk_data_add_text (data, NULL, *topic);
      stk_data_end (data);
      stk_data_end (data);
    }
  stk_data_end (data);
}

static void
add_findings (StkData *data, const StkProfile *profile, const GPtrArray *findings)
{
  stk_data_begin_list (data, "findings");
  for (guint i = 0; i < findings->len; i++)
    {
      const StkFinding *finding = findings->pdata[i];
      g_autofree char *arguments = stk_finding_get_arguments (profile, finding);

      stk_data_begin_object (data, NULL);
      stk_data_add_text (data, "kind", stk_finding_kind_get_name (finding->kind));
      stk_data_add_text (data, "function", finding->name);
      stk_data_add_text (data, "module", stk_profile_get_module_name (profile, finding->function));
      stk_data_add_text (data, "file",
                         profile->strings[profile->locations[finding->location].file]);
      stk_data_add_integer (data, "line", profile->locations[finding->location].line);
      stk_data_add_text (data, "text", finding->text);
      stk_data_add_text (data, "advice", finding->advice);
      stk_data_add_text (data, "cause", finding->cause);
      stk_data_add_integer (data, "gain_ns", finding->gain_ns);
      stk_data_add_integer (data, "gain_bytes", finding->gain_bytes);
      stk_data_add_integer (data, "cost", finding->cost);
      stk_data_add_text (data, "unit", stk_unit_get_name (finding->unit));
      stk_data_add_text (data, "evidence", arguments);
      stk_data_end (data);
    }
  stk_data_end (data);
}

/* All zero for a profile without CPU time. */
static StkRuntimeWorkSums
sum_runtime_work (const StkReport *report)
{
  g_autoptr (StkSelection) cpu = stk_selection_copy_for_metric (report->selection, STK_METRIC_CPU);
  StkRuntimeWorkSums sums;

  stk_runtime_work_sum (report->profile, cpu, &sums, NULL, NULL);
  return sums;
}

static void
add_runtime_work (const StkReport *report)
{
  StkRuntimeWorkSums sums = sum_runtime_work (report);

  stk_data_begin_list (report->data, "runtime_work");
  for (StkRuntimeWork work = 1; work < STK_N_RUNTIME_WORKS; work++)
    if (sums.values[work] != 0)
      {
        stk_data_begin_object (report->data, NULL);
        stk_data_add_text (report->data, "kind", stk_runtime_work_get_name (work));
        stk_data_add_integer (report->data, "cpu_ns", sums.values[work]);
        stk_data_end (report->data);
      }
  stk_data_end (report->data);
}

static void
print_runtime_work (const StkReport *report)
{
  StkRuntimeWorkSums sums = sum_runtime_work (report);
  g_autofree char *shares = stk_runtime_work_describe (&sums);

  if (shares != NULL)
    stk_print_line (STK_STYLE_PLAIN, _ ("  The runtime's part of the CPU time: %s."), shares);
}

static void
add_summary (const Summary *self)
{
  const StkProfile *profile = self->report->profile;
  const StkTableRows threads = stk_thread_rows (profile, self->functions->metric, self->threads);
  StkData *data = self->report->data;

  stk_data_add_text (data, "format", profile->format);
  stk_data_add_text (data, "command", stk_profile_get_property (profile, STK_PROPERTY_COMMAND));
  stk_data_add_integer (data, "duration_ns", profile->info.duration_ns);
  add_metrics (self->report);

  stk_data_begin_list (data, "threads");
  for (guint i = 0; i < self->threads->len; i++)
    {
      StkThreadId thread = g_array_index (self->threads, StkThreadTime, i).thread;

      if (thread == 0)
        continue;
      stk_data_begin_object (data, NULL);
      stk_data_add_cells (data, threads, i, "pid,tid,name");
      stk_data_end (data);
    }
  stk_data_end (data);

  add_runtime_work (self->report);
  add_quality (data, profile, self->notes);
  add_findings (data, profile, self->findings);
}

static void
print_header (const Summary *self)
{
  const StkProfile *profile = self->report->profile;
  const char *command = stk_profile_get_property (profile, STK_PROPERTY_COMMAND);
  const char *status = stk_profile_get_property (profile, STK_PROPERTY_EXIT_STATUS);
  g_autofree char *name = stk_text_clean (command != NULL ? command : self->report->path, -1);
  g_autofree char *title = stk_text_ellipsize (name, stk_terminal_get_width (stdout));
  g_autofree char *duration = stk_format_value (profile->info.duration_ns, STK_UNIT_NANOSECONDS);
  g_autoptr (GString) facts = g_string_new (NULL);
  guint n_processes = profile->n_processes - 1;
  guint n_threads = profile->n_threads - 1;

  g_string_printf (facts, _ ("%s file"), profile->format);
  if (profile->info.duration_ns > 0)
    g_string_append_printf (facts, " · %s", duration);
  if (n_processes > 1)
    g_string_append_printf (g_string_append (facts, " · "),
                            ngettext ("%u process", "%u processes", n_processes), n_processes);
  if (n_threads > 0)
    g_string_append_printf (g_string_append (facts, " · "),
                            ngettext ("%u thread", "%u threads", n_threads), n_threads);
  if (status != NULL && !g_str_equal (status, "0"))
    g_string_append_printf (g_string_append (facts, " · "), _ ("exit status %s"), status);

  stk_print_line (STK_STYLE_BOLD, "%s", title);
  stk_print_line (STK_STYLE_DIM, "%s", facts->str);
  stk_report_print_selection (self->report);
}

static void
print_notes (const GPtrArray *notes)
{
  if (notes->len > 0)
    stk_print_heading (_ ("Notes"));
  for (guint i = 0; i < notes->len; i++)
    {
      const StkQualityNote *note = notes->pdata[i];

      stk_print_styled (stdout, STK_STYLE_WARNING, "  ! ");
      stk_print_wrapped (stdout, STK_STYLE_PLAIN, 4, note->text);
      if (*note->remedy == '\0')
        continue;
      fputs ("    ", stdout);
      stk_print_wrapped (stdout, STK_STYLE_DIM, 4, note->remedy);
    }
}

static void
print_summary (const Summary *self)
{
  const GArray *rows = self->functions->rows;
  g_autofree char *title =
      g_strdup_printf (_ ("Top Functions by %s"), self->functions->metric->title);
  guint n_rows = stk_report_limit (self->report, rows->len, N_TOP_FUNCTIONS);

  while (n_rows > 0 && g_array_index (rows, StkFunctionCost, n_rows - 1).self == 0)
    n_rows--;

  print_header (self);
  if (!stk_profile_is_empty (self->report->profile))
    {
      stk_print_heading (_ ("Findings"));
      if (self->findings->len == 0)
        printf ("  %s\n", _ ("Nothing stands out."));
      stk_print_findings (stdout, self->report->profile, self->findings, self->report->path);
      stk_print_heading (_ ("Totals"));
      stk_report_print_totals (self->report, G_MAXUINT);
      print_runtime_work (self->report);
    }
  stk_report_print_table (self->report, title,
                          stk_table_slice (stk_function_rows (self->functions), 0, n_rows), NULL,
                          N_TOP_FUNCTIONS);
  print_notes (self->notes);
}

gboolean
stk_report_summary (const StkReport *self, GError **error)
{
  g_autoptr (StkFunctionList) functions = NULL;
  g_autoptr (GArray) threads = NULL;
  g_autoptr (GPtrArray) notes = NULL;
  g_autoptr (GPtrArray) findings = NULL;

  if ((functions = stk_function_list_new (self->profile, self->selection, NULL, error)) == NULL
      || (threads = stk_thread_times_new (self->profile, self->selection, NULL, error)) == NULL
      || (notes = stk_quality_notes_new (self->profile, NULL, error)) == NULL
      || (findings = stk_findings_new_with_suppressions (self->profile, self->selection,
                                                         self->suppressions, NULL, error))
             == NULL)
    return FALSE;

  (self->data != NULL ? add_summary
                      : print_summary) (&(Summary){ self, functions, threads, notes, findings });
  return TRUE;
}
