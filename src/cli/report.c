/* stoker report */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/heap/suppressions.h"
#include "analysis/trees/diff.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/findings.h"
#include "cli/input.h"
#include "cli/views/views.h"

static const struct
{
  const char *name;
  gboolean (*show) (const StkReport *report, GError **error);
  StkTopics topics; /* whose notices it shows; 0 for that of the metric */
} views[] = {
  { "summary", stk_report_summary, STK_TOPICS_ALL },
  { "functions", stk_report_functions },
  { "tree", stk_report_tree },
  { "threads", stk_report_threads, 1U << STK_TOPIC_CPU | 1U << STK_TOPIC_WAITING },
  { "processes", stk_report_processes },
  { "waits", stk_report_waits, 1U << STK_TOPIC_WAITING },
  { "heap", stk_report_heap, 1U << STK_TOPIC_MEMORY },
  { "cross-thread", stk_report_cross_thread, 1U << STK_TOPIC_CROSS_THREAD },
  { "locks", stk_report_locks, 1U << STK_TOPIC_LOCKS },
  { "marks", stk_report_marks, 1U << STK_TOPIC_OTHER },
};

typedef struct
{
  char *view;
  char *format;
  char *function;
  char *suppressions;
  char *fail_on;
  int limit;
  gboolean list;
  gboolean disassemble;
} Options;

static void
clear_options (Options *options)
{
  g_free (options->view);
  g_free (options->format);
  g_free (options->function);
  g_free (options->suppressions);
  g_free (options->fail_on);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Options, clear_options)

static int
choose_view (const Options *options, GError **error)
{
  const char *names[G_N_ELEMENTS (views) + 1] = { NULL };
  const char *implied = options->function != NULL ? "functions"
                        : options->list           ? "cross-thread"
                                                  : "summary";

  for (guint i = 0; i < G_N_ELEMENTS (views); i++)
    names[i] = views[i].name;
  return stk_cli_choose (_ ("view"), options->view != NULL ? options->view : implied, names, error);
}

static GStrv
read_suppressions (const char *path, GError **error)
{
  g_autofree char *text = NULL;
  GStrv patterns;

  if (!g_file_get_contents (path, &text, NULL, error))
    return NULL;
  patterns = stk_suppressions_parse (text, error);
  if (patterns == NULL)
    g_prefix_error (error, "%s: ", path);
  return patterns;
}

static int
judge (const StkReport *report, guint kinds)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) findings = stk_findings_new_with_suppressions (
      report->profile, report->selection, report->suppressions, NULL, &error);

  if (findings == NULL)
    return stk_cli_fail (error);
  for (guint i = 0; i < findings->len; i++)
    {
      const StkFinding *finding = findings->pdata[i];

      if (kinds & 1U << finding->kind)
        {
          fflush (stdout);
          stk_cli_note (_ ("There is a finding of the kind %s: %s"),
                        stk_finding_kind_get_name (finding->kind), finding->text);
          return STK_EXIT_REGRESSION;
        }
    }
  return EXIT_SUCCESS;
}

static int
report (const Options *options, const StkInputOptions *input, const char *path)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkSelection) selection = NULL;
  g_autoptr (StkData) data = NULL;
  g_auto (GStrv) suppressions = NULL;
  int view = choose_view (options, &error);
  StkBinaryPlaces binaries = { (const char *const *) input->symbol_folders, input->sysroot,
                               input->debuginfod };
  gboolean is_markdown = g_strcmp0 (options->format, "markdown") == 0;
  StkOutputFormat format = STK_OUTPUT_TEXT;
  guint failing_kinds = 0;
  StkReport shown;

  if (view < 0 || (!is_markdown && !stk_output_format_parse (options->format, &format, &error))
      || (options->fail_on != NULL
          && !stk_finding_kinds_parse (options->fail_on, &failing_kinds, &error)))
    return stk_cli_fail (error);
  if (is_markdown && views[view].show != stk_report_summary)
    return stk_cli_fail_usage (_ ("%s goes only with --view %s"), "--format markdown", "summary");
  if (options->function != NULL && views[view].show != stk_report_functions)
    return stk_cli_fail_usage (_ ("%s goes only with --view %s"), "--function", "functions");
  if (options->disassemble && options->function == NULL)
    return stk_cli_fail_usage (_ ("--disassemble needs --function NAME"));
  if (options->list && views[view].show != stk_report_cross_thread)
    return stk_cli_fail_usage (_ ("%s goes only with --view %s"), "--list", "cross-thread");
  if (options->suppressions != NULL
      && (suppressions = read_suppressions (options->suppressions, &error)) == NULL)
    return stk_cli_fail (error);

  if ((profile = stk_input_options_load (input, path, &error)) == NULL
      || (selection = stk_input_options_select (input, profile, &error)) == NULL)
    return stk_cli_fail (error);
  if (options->view == NULL && views[view].show == stk_report_summary && !is_markdown
      && failing_kinds == 0 && stk_profile_has_baseline (profile))
    return stk_report_comparison (input, profile, path, format, MAX (options->limit, -1), NULL);
  if (views[view].show != stk_report_summary || format == STK_OUTPUT_CSV)
    stk_warn_if_incomplete (profile, path,
                            views[view].topics != 0
                                ? views[view].topics
                                : stk_selection_get_topics (selection, profile));

  data = stk_data_new (format);
  if (data != NULL)
    stk_data_set_selection (data, selection);
  shown = (StkReport){ profile,
                       selection,
                       path,
                       data,
                       MAX (options->limit, -1),
                       options->function,
                       options->list,
                       (const char *const *) suppressions,
                       options->disassemble ? &binaries : NULL };
  if (!(is_markdown ? stk_report_markdown : views[view].show) (&shown, &error))
    return stk_cli_fail (error);
  return failing_kinds != 0 ? judge (&shown, failing_kinds) : EXIT_SUCCESS;
}

static int
list_metrics (void)
{
  g_autofree const char **names = stk_metric_list_built_in ();

  for (const char **name = names; *name != NULL; name++)
    puts (*name);
  return EXIT_SUCCESS;
}

int
stk_command_report (int argc, char **argv)
{
  g_autoptr (GOptionContext) context = g_option_context_new (N_ ("FILE"));
  g_auto (StkInputOptions) input = { 0 };
  g_auto (Options) options = { .limit = G_MININT };
  g_autoptr (GError) error = NULL;
  gboolean lists_metrics = FALSE;
  const GOptionEntry entries[] = {
    { "view", 0, 0, G_OPTION_ARG_FILENAME, &options.view,
      N_ ("summary, functions, tree, threads, processes, waits, heap, cross-thread, locks or "
          "marks"),
      N_ ("VIEW") },
    { "format", 0, 0, G_OPTION_ARG_FILENAME, &options.format,
      N_ ("text, json or csv; for the summary also markdown"), N_ ("FORMAT") },
    { "limit", 0, 0, G_OPTION_ARG_INT, &options.limit, N_ ("At most this many rows; 0 for all"),
      "N" },
    { "function", 0, 0, G_OPTION_ARG_FILENAME, &options.function,
      N_ ("Show this function's callers, callees and source lines"), N_ ("NAME") },
    { "disassemble", 0, 0, G_OPTION_ARG_NONE, &options.disassemble,
      N_ ("With --function, show its instructions with their costs") },
    { "list", 0, 0, G_OPTION_ARG_NONE, &options.list,
      N_ ("List each block that another thread freed") },
    { "suppressions", 0, 0, G_OPTION_ARG_FILENAME, &options.suppressions,
      N_ ("Leaks to rank last, in LeakSanitizer's format"), N_ ("FILE") },
    { "fail-on", 0, 0, G_OPTION_ARG_FILENAME, &options.fail_on,
      N_ ("Exit with status 3 if there is a finding of these kinds, or of any"),
      N_ ("KIND,…|any") },
    { "list-metrics", 0, 0, G_OPTION_ARG_NONE, &lists_metrics,
      N_ ("Print the names of the metrics that Stoker knows") },
    { NULL },
  };

  g_option_context_set_summary (context, N_ ("Show a profile of any format as text, JSON or CSV."));
  stk_input_options_add_selection (&input, context);
  g_option_context_add_main_entries (context, entries, GETTEXT_PACKAGE);
  stk_input_options_add_loading (&input, context);
  if (!stk_cli_parse (context, &argc, &argv, &error))
    return stk_cli_fail (error);

  if (lists_metrics)
    return list_metrics ();
  if (argc != 2)
    return stk_cli_fail_usage (_ ("Name one file to report on"));
  if (options.limit < 0 && options.limit != G_MININT)
    return stk_cli_fail_usage (_ ("--limit must not be negative"));
  return report (&options, &input, argv[1]);
}
