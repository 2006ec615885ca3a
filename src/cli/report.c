/* stoker report */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/names.h"
#include "analysis/quality.h"
#include "analysis/units.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/report.h"

static const struct
{
  const char *name;
  gboolean (*show) (const StkReport *report, GError **error);
} views[] = {
  { "summary", stk_report_summary },
  { "functions", stk_report_functions },
  { "tree", stk_report_tree },
  { "threads", stk_report_threads },
};

typedef struct
{
  char *view;
  char *format;
  char *function;
  int limit;
  gboolean list;
} Options;

static void
clear_options (Options *options)
{
  g_free (options->view);
  g_free (options->format);
  g_free (options->function);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Options, clear_options)

guint
stk_report_limit (const StkReport *self, guint n_rows, guint text_limit)
{
  if (self->limit > 0)
    return MIN (n_rows, (guint) self->limit);
  return self->limit < 0 && self->data == NULL ? MIN (n_rows, text_limit) : n_rows;
}

void
stk_report_print_rest (guint n_shown, guint n_rows)
{
  g_autofree char *count = stk_format_value (n_rows - n_shown, STK_UNIT_COUNT);

  if (n_shown < n_rows)
    stk_print_line (STK_STYLE_DIM, _ ("… and %s more; --limit 0 shows all."), count);
}

char *
stk_format_total (const StkMetric *metric, StkTotal total)
{
  g_autofree char *value = stk_format_value (total.value, metric->unit);
  g_autofree char *error = stk_format_percent (total.error, total.value);

  if (!metric->estimated)
    return g_steal_pointer (&value);
  return total.error > 0 ? g_strdup_printf ("≈ %s ± %s", value, error)
                         : g_strdup_printf ("≈ %s", value);
}

static char *
describe_threads (const StkProfile *profile, const GArray *threads)
{
  if (threads->len == 1)
    return stk_thread_describe (profile, g_array_index (threads, StkThreadId, 0));
  return g_strdup_printf (ngettext ("%u thread", "%u threads", threads->len), threads->len);
}

static char *
describe_range (const StkProfile *profile, const StkSelection *selection)
{
  g_autofree char *from = NULL;
  g_autofree char *to = NULL;
  gint64 from_ns;
  gint64 to_ns;

  stk_selection_get_range (selection, profile, &from_ns, &to_ns);
  from = stk_format_time (from_ns, MAX ((to_ns - from_ns) / 100, 1000));
  to = stk_format_time (to_ns, MAX ((to_ns - from_ns) / 100, 1000));
  return g_strdup_printf ("%s – %s", from, to);
}

void
stk_report_print_selection (const StkReport *self)
{
  const StkSelection *selection = self->selection;
  g_autoptr (GPtrArray) steps = g_ptr_array_new_null_terminated (1, g_free, TRUE);
  g_autofree char *text = NULL;

  if (stk_selection_has_range (selection))
    g_ptr_array_add (steps, describe_range (self->profile, selection));
  if (selection->threads != NULL)
    g_ptr_array_add (steps, describe_threads (self->profile, selection->threads));
  for (StkThreadState state = 0; state < STK_N_STATES; state++)
    if (selection->states & 1U << state)
      g_ptr_array_add (steps, g_strdup (stk_state_get_name (state)));
  for (guint i = 0; i < selection->transforms->len; i++)
    g_ptr_array_add (
        steps, stk_transform_describe (&g_array_index (selection->transforms, StkTransform, i)));

  text = g_strjoinv (" › ", (char **) steps->pdata);
  if (steps->len > 0)
    stk_print_line (STK_STYLE_DIM, _ ("Selected: %s"), text);
}

void
stk_report_print_total (const StkReport *self, const StkMetric *metric)
{
  g_autofree char *value = NULL;
  StkTotal total;

  stk_metric_get_total (self->profile, self->selection, &total, NULL, NULL);
  value = stk_format_total (metric, total);
  stk_print_line (STK_STYLE_BOLD, "%s: %s", metric->title, value);
  stk_report_print_selection (self);
  putchar ('\n');
}

void
stk_report_print_empty (const StkReport *self)
{
  stk_print_line (STK_STYLE_PLAIN, "%s",
                  stk_profile_is_empty (self->profile) ? _ ("The profile is empty.")
                                                       : _ ("The selection is empty."));
}

void
stk_report_add_total (const StkReport *self, const StkMetric *metric, gint64 total)
{
  stk_data_add_text (self->data, "metric", metric->name);
  stk_data_add_text (self->data, "unit", stk_unit_get_name (metric->unit));
  stk_data_add_integer (self->data, "total", total);
  stk_data_add_boolean (self->data, "estimated", metric->estimated);
}

static int
choose_view (const Options *options, GError **error)
{
  const char *names[G_N_ELEMENTS (views) + 1] = { NULL };
  const char *implied = options->function != NULL ? "functions" : "summary";

  for (guint i = 0; i < G_N_ELEMENTS (views); i++)
    names[i] = views[i].name;
  return stk_cli_choose (_ ("view"), options->view != NULL ? options->view : implied, names, error);
}

static int
report (const Options *options, const StkInputOptions *input, const char *path)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkSelection) selection = NULL;
  g_autoptr (StkData) data = NULL;
  int view = choose_view (options, &error);
  StkOutputFormat format;

  if (view < 0 || !stk_output_format_parse (options->format, &format, &error))
    return stk_cli_fail (error);
  if (options->function != NULL && views[view].show != stk_report_functions)
    return stk_cli_fail_usage (_ ("%s goes only with --view %s"), "--function", "functions");

  if ((profile = stk_input_options_load (input, path, &error)) == NULL
      || (selection = stk_input_options_select (input, profile, &error)) == NULL)
    return stk_cli_fail (error);
  if (views[view].show != stk_report_summary || format == STK_OUTPUT_CSV)
    stk_warn_if_incomplete (profile, path);

  data = stk_data_new (format);
  if (!views[view].show (&(StkReport){ profile, selection, path, data, MAX (options->limit, -1),
                                       options->function, options->list },
                         &error))
    return stk_cli_fail (error);
  return EXIT_SUCCESS;
}

int
stk_command_report (int argc, char **argv)
{
  g_autoptr (GOptionContext) context = g_option_context_new (N_ ("FILE"));
  g_auto (StkInputOptions) input = { 0 };
  g_auto (Options) options = { .limit = G_MININT };
  g_autoptr (GError) error = NULL;
  const GOptionEntry entries[] = {
    { "view", 0, 0, G_OPTION_ARG_FILENAME, &options.view,
      N_ ("summary, functions, tree, threads, heap, cross-thread, locks or marks"), N_ ("VIEW") },
    { "format", 0, 0, G_OPTION_ARG_FILENAME, &options.format, N_ ("text, json or csv"),
      N_ ("FORMAT") },
    { "limit", 0, 0, G_OPTION_ARG_INT, &options.limit, N_ ("At most this many rows; 0 for all"),
      "N" },
    { "function", 0, 0, G_OPTION_ARG_FILENAME, &options.function,
      N_ ("Show this function's callers, callees and source lines"), N_ ("NAME") },
    { NULL },
  };

  g_option_context_set_summary (context, N_ ("Show a profile of any format as text, JSON or CSV."));
  stk_input_options_add_selection (&input, context);
  g_option_context_add_main_entries (context, entries, GETTEXT_PACKAGE);
  stk_input_options_add_loading (&input, context);
  if (!stk_cli_parse (context, &argc, &argv, &error))
    return stk_cli_fail (error);

  if (argc != 2)
    return stk_cli_fail_usage (_ ("Name one file to report on"));
  if (options.limit < 0 && options.limit != G_MININT)
    return stk_cli_fail_usage (_ ("--limit must not be negative"));
  return report (&options, &input, argv[1]);
}
