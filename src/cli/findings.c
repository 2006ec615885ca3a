#include "config.h"

#include <glib/gi18n.h>

#include "analysis/findings/quality.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/findings.h"
#include "cli/terminal.h"
#include "formats/load.h"

#define MAX_PRINTED_NAME 200
#define MAX_NAMED_THREADS 8
#define SAFE_IN_SHELL G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+./:,@"

static char *
quote_for_shell (const char *text)
{
  g_autofree char *clean = stk_text_clean (text, -1);

  return clean[strspn (clean, SAFE_IN_SHELL)] == '\0' ? g_steal_pointer (&clean)
                                                      : g_shell_quote (clean);
}

static void
add_argument (GString *text, const char *option, const char *value)
{
  g_autofree char *quoted = value != NULL ? quote_for_shell (value) : NULL;

  g_string_append_printf (text, "%s%s%s%s", text->len > 0 ? " " : "", option,
                          quoted != NULL ? " " : "", quoted != NULL ? quoted : "");
}

static void
add_time (GString *text, const char *option, gint64 time_ns)
{
  char seconds[G_ASCII_DTOSTR_BUF_SIZE];

  if (time_ns != STK_TIME_MIN && time_ns != STK_TIME_MAX)
    add_argument (text, option,
                  g_ascii_formatd (seconds, sizeof seconds, "%.12g", (double) time_ns / 1e9));
}

static void
add_selection (GString *text, const StkProfile *profile, const StkSelection *selection)
{
  static const char *const options[] = {
    [STK_TRANSFORM_FOCUS] = "--focus",       [STK_TRANSFORM_DROP] = "--drop",
    [STK_TRANSFORM_HIDE] = "--hide",         [STK_TRANSFORM_FOLD_RECURSION] = "--fold-recursion",
    [STK_TRANSFORM_OWN_CODE] = "--own-code", [STK_TRANSFORM_COLLAPSE] = "--collapse",
  };
  g_autoptr (GString) states = g_string_new (NULL);
  g_autofree guint8 *is_named = g_new0 (guint8, profile->n_processes);

  add_time (text, "--from", selection->from_ns);
  add_time (text, "--to", selection->to_ns);
  for (guint i = 0; selection->threads != NULL && i < selection->threads->len; i++)
    {
      const StkThread *thread =
          &profile->threads[g_array_index (selection->threads, StkThreadId, i)];
      gboolean is_one_of_few = selection->threads->len <= MAX_NAMED_THREADS;
      g_autofree char *id =
          g_strdup_printf ("%" G_GINT64_FORMAT,
                           is_one_of_few ? thread->tid : profile->processes[thread->process].pid);

      if (is_one_of_few || !is_named[thread->process])
        add_argument (text, is_one_of_few ? "--thread" : "--pid", id);
      is_named[thread->process] = TRUE;
    }

  for (StkThreadState state = 0; state < STK_N_STATES; state++)
    if (selection->states & 1U << state)
      g_string_append_printf (states, ",%s", stk_state_get_name (state));
  if (states->len > 0)
    add_argument (text, "--state", states->str + 1);

  for (guint i = 0; i < selection->transforms->len; i++)
    {
      const StkTransform *transform = &g_array_index (selection->transforms, StkTransform, i);

      add_argument (text, options[transform->kind],
                    transform->pattern != NULL ? transform->pattern : transform->library);
    }
}

static const char *
choose_view (const StkFinding *finding)
{
  if (finding->process != 0)
    return "processes";
  if (finding->kind == STK_FINDING_LOCK)
    return "locks";
  if (finding->kind == STK_FINDING_FRAME)
    return "marks";
  if (stk_finding_kind_is_of_memory (finding->kind)
      && !g_str_equal (finding->selection->metric, STK_METRIC_RESIDENT_BYTES))
    return "heap";
  return NULL;
}

char *
stk_finding_get_arguments (const StkProfile *profile, const StkFinding *finding)
{
  const char *name = stk_function_get_name (profile, finding->function);
  const char *view = choose_view (finding);
  GString *text = g_string_new (NULL);

  if (view == NULL || finding->process != 0)
    add_argument (text, "--metric", finding->selection->metric);
  add_selection (text, profile, finding->selection);
  if (view == NULL && strlen (name) <= MAX_PRINTED_NAME)
    add_argument (text, "--function", name);
  else
    add_argument (text, "--view", view != NULL ? view : "functions");
  return g_string_free (text, FALSE);
}

gboolean
stk_finding_kinds_parse (const char *list, guint *kinds, GError **error)
{
  g_auto (GStrv) words = g_strsplit (*list != '\0' ? list : ",", ",", -1);
  const char *names[STK_N_FINDING_KINDS + 2] = { [STK_N_FINDING_KINDS] = "any" };

  for (StkFindingKind kind = 0; kind < STK_N_FINDING_KINDS; kind++)
    names[kind] = stk_finding_kind_get_name (kind);
  for (char **word = words; *word != NULL; word++)
    {
      int kind = stk_cli_choose (_ ("kind of finding"), *word, names, error);

      if (kind < 0)
        return FALSE;
      *kinds |= kind == STK_N_FINDING_KINDS ? G_MAXUINT : 1U << kind;
    }
  return TRUE;
}

static void
print_finding (FILE *stream,
               const StkProfile *profile,
               const StkFinding *finding,
               guint indent,
               const char *path)
{
  const char *title = stk_finding_kind_get_title (finding->kind);
  g_autofree char *place = stk_location_describe (profile, finding->location);
  g_autofree char *text =
      *place != '\0' ? g_strdup_printf ("%s (%s)", finding->text, place) : g_strdup (finding->text);
  g_autofree char *arguments = stk_finding_get_arguments (profile, finding);
  g_autofree char *file = NULL;
  g_autofree char *command = NULL;

  fputs ("  ", stream);
  stk_print_styled (stream, STK_STYLE_WARNING, title);
  fprintf (stream, "%*s", indent - 2 - stk_text_get_width (title), "");
  stk_print_wrapped (stream, STK_STYLE_PLAIN, indent, text);
  if (*finding->advice != '\0')
    {
      fprintf (stream, "%*s", indent, "");
      stk_print_wrapped (stream, STK_STYLE_ACCENT, indent, finding->advice);
    }
  if (path == NULL)
    return;

  file = quote_for_shell (path);
  command = g_strdup_printf ("%*sstoker report %s %s\n", indent, "", file, arguments);
  stk_print_styled (stream, STK_STYLE_DIM, command);
}

void
stk_print_findings (FILE *stream,
                    const StkProfile *profile,
                    const GPtrArray *findings,
                    const char *path)
{
  guint widest = 0;

  for (guint i = 0; i < findings->len; i++)
    widest = MAX (widest, stk_text_get_width (stk_finding_kind_get_title (
                              ((const StkFinding *) findings->pdata[i])->kind)));
  for (guint i = 0; i < findings->len; i++)
    print_finding (stream, profile, findings->pdata[i], widest + 4, path);
}

/* The recorder has told its own notices. Of the rest, these say that a finding may be missing or
 * off.
 */
static void
print_notes (const StkProfile *profile, gboolean has_findings)
{
  static const char *const telling[] = { "no-symbols", "short-of-cpus", NULL };
  g_autoptr (GPtrArray) notes = stk_quality_notes_new (profile, NULL, NULL);

  for (guint i = 0; notes != NULL && i < notes->len; i++)
    {
      const StkQualityNote *note = notes->pdata[i];

      if (has_findings ? g_strv_contains (telling, note->kind)
                       : g_str_equal (note->kind, "no-symbols"))
        stk_cli_note ("%s %s", note->text, note->remedy);
    }
}

void
stk_cli_print_findings (const char *path)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (StkProfile) profile = stk_load_path (path, NULL, NULL, &error);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (GPtrArray) findings =
      profile != NULL ? stk_findings_new (profile, all, NULL, &error) : NULL;

  if (findings == NULL)
    {
      stk_cli_fail (error);
      return;
    }
  if (findings->len > 0)
    {
      fputc ('\n', stderr);
      stk_print_findings (stderr, profile, findings, NULL);
      fputc ('\n', stderr);
    }
  print_notes (profile, findings->len > 0);
}
