/* stoker diff */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/findings/quality.h"
#include "analysis/query/units.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/views/views.h"
#include "formats/comparison.h"

#define TEXT_LIMIT 20

static void
add_diff (const StkReport *report, const StkDiff *diff)
{
  StkData *data = report->data;

  stk_data_add_text (data, "metric", diff->metric->name);
  stk_data_add_text (data, "unit", stk_unit_get_name (diff->metric->unit));
  stk_data_add_integer (data, "before", diff->before);
  stk_data_add_integer (data, "after", diff->after);
  stk_data_add_boolean (data, "within_noise",
                        stk_noise_explains (diff->noise, diff->before, diff->after));
  stk_data_add_main_table (data, "rows", stk_report_limit_rows (report, stk_change_rows (diff)));
}

static void
print_diff (const StkReport *report, const StkDiff *diff)
{
  const StkDiffRow *rows = (const StkDiffRow *) diff->rows->data;
  g_autofree char *change =
      stk_describe_change (diff->metric, diff->noise, diff->before, diff->after);
  guint n_changed = 0;

  while (n_changed < diff->rows->len && rows[n_changed].self_before != rows[n_changed].self_after)
    n_changed++;

  stk_print_line (STK_STYLE_BOLD, "%s: %s", diff->metric->title, change);
  stk_report_print_selection (report);
  if (n_changed > 0)
    putchar ('\n');
  stk_report_print_table (report, NULL, stk_table_slice (stk_change_rows (diff), 0, n_changed),
                          NULL, TEXT_LIMIT);
}

typedef struct
{
  const char *path;
  StkProfile *profile;
  StkSelection *selection;
} Side;

static void
clear_side (Side *side)
{
  g_clear_pointer (&side->selection, stk_selection_free);
  g_clear_pointer (&side->profile, stk_profile_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Side, clear_side)

static gboolean
load_side (Side *side, const StkInputOptions *input, GError **error)
{
  if (side->profile == NULL
      && (side->profile = stk_input_options_load (input, side->path, error)) == NULL)
    return FALSE;
  if ((side->selection = stk_input_options_select (input, side->profile, error)) == NULL)
    g_prefix_error (error, "%s: ", side->path);
  return side->selection != NULL;
}

static gboolean
has_match (const StkTransform *transform, const StkProfile *profile)
{
  g_autofree guint8 *matches = stk_transform_match (transform, profile);

  return memchr (matches, TRUE, profile->n_functions) != NULL;
}

/* A total that did not grow proves nothing if there was nothing to measure. Returns why, or NULL.
 */
static char *
find_blind_spot (const StkDiff *diff, const Side *before, const Side *after)
{
  const GArray *transforms = after->selection->transforms;
  StkTopic topic = diff->metric->topic;

  if (after->profile->info.truncated)
    return g_strdup_printf (_ ("“%s” is truncated"), after->path);
  if (stk_profile_is_empty (after->profile))
    return g_strdup_printf (_ ("“%s” is empty"), after->path);
  if (after->selection->from_ns >= MAX (after->profile->info.duration_ns, 1))
    return g_strdup_printf (_ ("“%s” ends before --from"), after->path);

  for (guint i = 0; i < transforms->len; i++)
    {
      const StkTransform *transform = &g_array_index (transforms, StkTransform, i);

      if (transform->kind == STK_TRANSFORM_FOCUS && !has_match (transform, before->profile)
          && !has_match (transform, after->profile))
        return g_strdup_printf (_ ("neither profile has a function that matches “%s”"),
                                transform->pattern);
    }

  /* No leak and no wait are results. Code that ran has used the CPU. */
  if (topic == STK_TOPIC_CPU && diff->before == 0 && diff->after == 0)
    return g_strdup (_ ("the selection is empty in both profiles"));
  return NULL;
}

static int
judge (const StkDiff *diff, const Side *before, const Side *after, double threshold)
{
  g_autofree char *earlier = stk_format_value (diff->before, diff->metric->unit);
  g_autofree char *later = stk_format_value (diff->after, diff->metric->unit);
  g_autofree char *blind_spot = find_blind_spot (diff, before, after);

  fflush (stdout);
  if (stk_diff_exceeds (diff, threshold))
    {
      stk_cli_note (_ ("Regression: %s went from %s to %s, which is up by more than %g %%"),
                    diff->metric->name, earlier, later, threshold);
      return STK_EXIT_REGRESSION;
    }
  if (blind_spot == NULL)
    return EXIT_SUCCESS;
  stk_cli_note (_ ("Cannot check for a regression: %s"), blind_spot);
  return STK_EXIT_FAILURE;
}

/* @threshold is NULL without --fail-above. */
static int
compare (const StkInputOptions *input,
         Side *before,
         Side *after,
         StkOutputFormat format,
         int limit,
         const double *threshold)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (StkDiff) diff = NULL;
  StkData *data;

  if (!load_side (before, input, &error) || !load_side (after, input, &error)
      || (diff = stk_diff_new (before->profile, before->selection, after->profile, after->selection,
                               NULL, &error))
             == NULL)
    return stk_cli_fail (error);

  stk_warn_if_incomplete (before->profile, before->path, 1U << diff->metric->topic);
  stk_warn_if_incomplete (after->profile, after->path, 1U << diff->metric->topic);
  data = stk_data_new (format);
  (data != NULL ? add_diff : print_diff) (
      &(StkReport){ after->profile, after->selection, after->path, data, limit }, diff);
  g_clear_pointer (&data, stk_data_free);
  return threshold != NULL ? judge (diff, before, after, *threshold) : EXIT_SUCCESS;
}

int
stk_report_comparison (const StkInputOptions *input,
                       const StkProfile *profile,
                       const char *path,
                       StkOutputFormat format,
                       int limit,
                       const double *threshold)
{
  g_auto (Side) before = { path, stk_comparison_get_side (profile, STK_SIDE_BEFORE) };
  g_auto (Side) after = { path, stk_comparison_get_side (profile, STK_SIDE_AFTER) };

  if (before.profile == NULL)
    return stk_cli_fail_usage (_ ("Name two files to compare"));
  return compare (input, &before, &after, format, limit, threshold);
}

int
stk_command_diff (int argc, char **argv)
{
  g_autoptr (GOptionContext) context = g_option_context_new (N_ ("BEFORE AFTER"));
  g_auto (StkInputOptions) input = { 0 };
  g_autoptr (GError) error = NULL;
  g_auto (Side) before = { 0 };
  g_auto (Side) after = { 0 };
  g_autofree char *format_name = NULL;
  g_autofree char *fail_above = NULL;
  StkOutputFormat format;
  double threshold = 0;
  int limit = -1;
  const GOptionEntry entries[] = {
    { "fail-above", 0, 0, G_OPTION_ARG_FILENAME, &fail_above,
      N_ ("Exit with status 3 if the total grew by more than this"), N_ ("PERCENT") },
    { "format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, N_ ("text, json or csv"),
      N_ ("FORMAT") },
    { "limit", 0, 0, G_OPTION_ARG_INT, &limit, N_ ("At most this many rows; 0 for all"), "N" },
    { NULL },
  };

  g_option_context_set_summary (context,
                                N_ ("Compare two profiles of any formats, function by function."));
  stk_input_options_add_selection (&input, context);
  g_option_context_add_main_entries (context, entries, GETTEXT_PACKAGE);
  stk_input_options_add_loading (&input, context);
  if (!stk_cli_parse (context, &argc, &argv, &error)
      || !stk_output_format_parse (format_name, &format, &error))
    return stk_cli_fail (error);

  if (argc != 2 && argc != 3)
    return stk_cli_fail_usage (_ ("Name two files to compare"));
  if (fail_above != NULL && !stk_parse_number (fail_above, "%", &threshold))
    return stk_cli_fail_usage (_ ("--fail-above needs a percentage such as 5, not “%s”"),
                               fail_above);

  before.path = argv[1];
  after.path = argv[argc - 1];
  if (argc == 3)
    return compare (&input, &before, &after, format, limit, fail_above != NULL ? &threshold : NULL);
  if ((before.profile = stk_input_options_load (&input, argv[1], &error)) == NULL)
    return stk_cli_fail (error);
  return stk_report_comparison (&input, before.profile, argv[1], format, limit,
                                fail_above != NULL ? &threshold : NULL);
}
