#include "config.h"

#include <glib/gi18n.h>
#include <math.h>
#include <stdio.h>

#include "analysis/metrics/metric.h"
#include "analysis/query/names.h"
#include "analysis/query/origin.h"
#include "analysis/query/units.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "cli/cli.h"
#include "cli/input.h"
#include "cli/out-of-memory.h"
#include "cli/terminal.h"
#include "formats/load.h"

#define PROGRESS_DELAY_US 400000
#define PROGRESS_INTERVAL_US 100000

gboolean
stk_parse_number (const char *text, const char *suffix, double *value)
{
  char *end;

  *value = g_ascii_strtod (text, &end);
  return end > text && isfinite (*value) && (*end == '\0' || g_str_equal (end, suffix));
}

static gboolean
set_metric (const char *option, const char *value, gpointer data, GError **error)
{
  stk_selection_set_metric (data, value);
  return TRUE;
}

static gboolean
set_time (const char *option, const char *value, gpointer data, GError **error)
{
  StkSelection *selection = data;
  double seconds;

  if (!stk_parse_number (value, "s", &seconds) || seconds < 0)
    {
      g_set_error (error, STK_ERROR, STK_ERROR_USAGE,
                   _ ("%s needs the seconds since the profile's start, such as 1.5, not “%s”"),
                   option, value);
      return FALSE;
    }
  *(g_str_equal (option, "--from") ? &selection->from_ns : &selection->to_ns) =
      stk_round (seconds * 1e9);
  return TRUE;
}

static gboolean
add_fold (const char *option, const char *library, gpointer data, GError **error)
{
  if (library != NULL)
    stk_selection_collapse (data, library);
  else
    stk_selection_set_own_code (data, TRUE);
  return TRUE;
}

static gboolean
add_transform (const char *option, const char *value, gpointer data, GError **error)
{
  StkTransformKind kind = g_str_equal (option, "--focus")  ? STK_TRANSFORM_FOCUS
                          : g_str_equal (option, "--drop") ? STK_TRANSFORM_DROP
                          : g_str_equal (option, "--hide") ? STK_TRANSFORM_HIDE
                                                           : STK_TRANSFORM_FOLD_RECURSION;
  g_autofree char *pattern = value != NULL ? g_utf8_make_valid (value, -1) : NULL;

  return stk_selection_add_pattern (data, kind, pattern, error);
}

static gboolean
add_states (const char *option, const char *value, gpointer data, GError **error)
{
  g_auto (GStrv) words = g_strsplit (value, ",", -1);
  const char *names[STK_N_STATES + 1] = { NULL };

  for (StkThreadState state = 0; state < STK_N_STATES; state++)
    names[state] = stk_state_get_name (state);
  for (char **word = words; *word != NULL; word++)
    {
      int state = stk_cli_choose (_ ("state"), *word, names, error);

      if (state < 0)
        return FALSE;
      ((StkSelection *) data)->states |= 1U << state;
    }
  return TRUE;
}

void
stk_input_options_add_loading (StkInputOptions *self, GOptionContext *context)
{
  const GOptionEntry entries[] = {
    { "symbols", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->symbol_folders,
      N_ ("Name frames from the binaries and debug files in this folder"), N_ ("DIR") },
    { "sysroot", 0, 0, G_OPTION_ARG_FILENAME, &self->sysroot,
      N_ ("Name frames from this copy of the recording machine's files"), N_ ("DIR") },
    { "debuginfod", 0, 0, G_OPTION_ARG_NONE, &self->debuginfod,
      N_ ("Download missing debug files from the servers in DEBUGINFOD_URLS") },
    { "detail", 0, 0, G_OPTION_ARG_FILENAME, &self->detail,
      N_ ("Sum up a capture's events if they take more memory (default: 512)"), N_ ("MIB") },
    { NULL },
  };

  g_option_context_add_main_entries (context, entries, GETTEXT_PACKAGE);
}

void
stk_input_options_add_selection (StkInputOptions *self, GOptionContext *context)
{
  /* As file names, values arrive as they were typed, whatever the locale. */
  const int raw = G_OPTION_FLAG_FILENAME;
  StkSelection *selection = self->selection = stk_selection_new (NULL);
  const GOptionEntry entries[] = {
    { "metric", 0, raw, G_OPTION_ARG_CALLBACK, set_metric,
      N_ ("What to measure, such as cpu, wall, leaked-bytes or lock-wait"), N_ ("METRIC") },
    { "pid", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->pids, N_ ("Only this process"), "PID" },
    { "thread", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->threads,
      N_ ("Only the threads with this name or id"), N_ ("NAME|TID") },
    { "from", 0, raw, G_OPTION_ARG_CALLBACK, set_time, N_ ("Only from this time on"),
      N_ ("SECONDS") },
    { "to", 0, raw, G_OPTION_ARG_CALLBACK, set_time, N_ ("Only before this time"), N_ ("SECONDS") },
    { "state", 0, raw, G_OPTION_ARG_CALLBACK, add_states,
      N_ ("Only time in these states, such as sleep,poll"), N_ ("LIST") },
    { "focus", 0, raw, G_OPTION_ARG_CALLBACK, add_transform,
      N_ ("Only matching functions and what they call"), N_ ("REGEX") },
    { "drop", 0, raw, G_OPTION_ARG_CALLBACK, add_transform,
      N_ ("Leave out the stacks with a matching function"), N_ ("REGEX") },
    { "hide", 0, raw, G_OPTION_ARG_CALLBACK, add_transform,
      N_ ("Charge matching functions to their callers"), N_ ("REGEX") },
    { "own-code", 0, G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, add_fold,
      N_ ("Charge libraries and runtimes to their callers in your code") },
    { "collapse", 0, raw, G_OPTION_ARG_CALLBACK, add_fold,
      N_ ("Charge a library's insides to the function that enters it"), N_ ("LIBRARY") },
    { "fold-recursion", 0, G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, add_transform,
      N_ ("Show each function once in a stack") },
    { "invert", 0, 0, G_OPTION_ARG_NONE, &selection->invert,
      N_ ("Start stacks at their innermost function") },
    { NULL },
  };
  GOptionGroup *group = g_option_group_new ("selection", "", "", selection, NULL);

  /* As the main group, so that plain --help lists them. */
  g_option_group_set_translation_domain (group, GETTEXT_PACKAGE);
  g_option_context_set_main_group (context, group);
  g_option_group_add_entries (group, entries);
}

void
stk_input_options_clear (StkInputOptions *self)
{
  g_strfreev (self->symbol_folders);
  g_free (self->sysroot);
  g_free (self->detail);
  g_strfreev (self->pids);
  g_strfreev (self->threads);
  g_clear_pointer (&self->selection, stk_selection_free);
}

typedef struct
{
  gint64 next_us;
  gboolean is_shown;
} Progress;

static void
show_progress (guint64 done, guint64 total, gpointer data)
{
  Progress *progress = data;
  g_autofree char *amount = NULL;

  if (g_get_monotonic_time () < progress->next_us)
    return;

  amount = total > 0 ? stk_format_percent (stk_to_signed (done), stk_to_signed (total))
                     : stk_format_value (stk_to_signed (done), STK_UNIT_BYTES);
  fprintf (stderr, "\r%s %s\033[K", _ ("Loading…"), amount);
  *progress = (Progress){ g_get_monotonic_time () + PROGRESS_INTERVAL_US, TRUE };
}

static void
show_download (const char *line, gpointer data)
{
  if (stk_terminal_is_interactive (stderr))
    fputs ("\r\033[K", stderr);
  stk_cli_note ("%s", line);
}

static gboolean
check_folder (const char *option, const char *path, GError **error)
{
  if (path == NULL || g_file_test (path, G_FILE_TEST_IS_DIR))
    return TRUE;
  g_set_error (error, STK_ERROR, STK_ERROR_FAILED, _ ("%s needs a folder, and “%s” is not one"),
               option, path);
  return FALSE;
}

static gboolean
choose_detail (const StkInputOptions *self, StkLoadOptions *options, GError **error)
{
  double size_mib = 0;

  if (self->detail != NULL && (!stk_parse_number (self->detail, "M", &size_mib) || size_mib < 1))
    {
      g_set_error (error, STK_ERROR, STK_ERROR_USAGE,
                   _ ("--detail needs a number of MiB from 1 up, not “%s”"), self->detail);
      return FALSE;
    }
  options->max_event_bytes = stk_round (size_mib * (1 << 20));
  if (self->selection != NULL)
    {
      options->from_ns = self->selection->from_ns;
      options->to_ns = self->selection->to_ns;
    }
  return TRUE;
}

StkProfile *
stk_input_options_load (const StkInputOptions *self, const char *path, GError **error)
{
  Progress progress = { g_get_monotonic_time () + PROGRESS_DELAY_US };
  StkLoadOptions options = { .symbol_folders = (const char *const *) self->symbol_folders,
                             .sysroot = self->sysroot,
                             .progress =
                                 stk_terminal_is_interactive (stderr) ? show_progress : NULL,
                             .progress_data = &progress,
                             .debuginfod = self->debuginfod,
                             .tell = show_download };
  StkProfile *profile;

  g_return_val_if_fail (self != NULL && path != NULL, NULL);

  for (char **folder = self->symbol_folders; folder != NULL && *folder != NULL; folder++)
    if (!check_folder ("--symbols", *folder, error))
      return NULL;
  if (!check_folder ("--sysroot", self->sysroot, error) || !choose_detail (self, &options, error))
    return NULL;

  stk_out_of_memory_watch ();
  profile = stk_load_path (path, &options, NULL, error);
  if (progress.is_shown)
    fputs ("\r\033[K", stderr);
  return profile;
}

static gboolean
has_own_code (const StkProfile *profile)
{
  for (StkFunctionId function = 0; function < profile->n_functions; function++)
    if (stk_function_get_origin (profile, function) == STK_ORIGIN_USER)
      return TRUE;
  return FALSE;
}

static void
warn_of_idle_transforms (const StkSelection *selection, const StkProfile *profile)
{
  for (guint i = 0; i < selection->transforms->len; i++)
    {
      const StkTransform *transform = &g_array_index (selection->transforms, StkTransform, i);
      g_autofree guint8 *matches = stk_transform_match (transform, profile);

      if (transform->kind == STK_TRANSFORM_OWN_CODE)
        {
          if (!has_own_code (profile))
            stk_cli_note (_ ("None of the functions is known to be of your own code"));
        }
      else if (memchr (matches, TRUE, profile->n_functions) != NULL)
        continue;
      else if (transform->library != NULL)
        stk_cli_note (
            _ ("No function is in “%s”; name a module such as libc, a package, or stdlib"),
            transform->library);
      else
        stk_cli_note (_ ("No function matches “%s”"), transform->pattern);
    }
}

StkSelection *
stk_input_options_select (const StkInputOptions *self, const StkProfile *profile, GError **error)
{
  g_autoptr (StkSelection) selection = stk_selection_copy (self->selection);

  if (selection->from_ns > selection->to_ns)
    {
      g_set_error (error, STK_ERROR, STK_ERROR_USAGE, _ ("--from must not be later than --to"));
      return NULL;
    }
  if (stk_selection_has_range (selection) && !(profile->info.data & STK_DATA_TIMES))
    {
      g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
                   _ ("This profile holds totals without times; leave out --from and --to"));
      return NULL;
    }
  if (stk_metric_find (profile, selection->metric, error) == NULL
      || !stk_selection_match_threads (selection, profile, (const char *const *) self->pids,
                                       (const char *const *) self->threads, error))
    return NULL;

  warn_of_idle_transforms (selection, profile);
  return g_steal_pointer (&selection);
}

void
stk_warn_if_incomplete (const StkProfile *profile, const char *path, StkTopics topics)
{
  g_auto (GStrv) notices = stk_notices_list (profile, topics);

  if (profile->info.truncated)
    stk_cli_note (_ ("“%s” is truncated; this is what it holds"), path);
  if (profile->info.skipped_lines > 0)
    stk_cli_note (_ ("Some lines of “%s” made no sense and were skipped; its summary says more"),
                  path);
  for (char **notice = notices; *notice != NULL; notice++)
    stk_cli_note ("%s", *notice);
}

StkTopics
stk_selection_get_topics (const StkSelection *selection, const StkProfile *profile)
{
  const StkMetric *metric = stk_metric_find (profile, selection->metric, NULL);

  return metric != NULL ? 1U << metric->topic : 0;
}
