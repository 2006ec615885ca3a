#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/findings.h"
#include "cli/terminal.h"
#include "formats/load.h"

#define MAX_PRINTED_NAME 80
#define SAFE_IN_SHELL G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+./:,@"

static char *
quote_for_shell (const char *text)
{
  g_autofree char *clean = stk_text_clean (text, -1);

  return clean[strspn (clean, SAFE_IN_SHELL)] == '\0' ? g_steal_pointer (&clean)
                                                      : g_shell_quote (clean);
}

char *
stk_finding_get_arguments (const StkProfile *profile, const StkFinding *finding)
{
  const StkSelection *selection = finding->selection;
  const char *name = stk_function_get_name (profile, finding->function);
  g_autofree char *function = quote_for_shell (name);
  GString *text;

  switch (finding->kind)
    {
    case STK_FINDING_LOCK:
      return g_strdup ("--view locks");
    case STK_FINDING_LEAK:
    case STK_FINDING_GROWTH:
    case STK_FINDING_PEAK:
      return g_strdup ("--view heap");
    case STK_FINDING_CROSS_THREAD:
      return g_strdup ("--view cross-thread");
    case STK_FINDING_FRAME:
      return g_strdup ("--view marks");
    default:
      break;
    }

  text = g_string_new (NULL);
  g_string_printf (text, "--metric %s", selection->metric);
  if (selection->threads != NULL && selection->threads->len == 1)
    g_string_append_printf (
        text, " --thread %" G_GINT64_FORMAT,
        profile->threads[g_array_index (selection->threads, StkThreadId, 0)].tid);
  if (strlen (name) <= MAX_PRINTED_NAME)
    g_string_append_printf (text, " --function %s", function);
  else
    g_string_append (text, " --view tree");
  return g_string_free (text, FALSE);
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
  if (path == NULL)
    return;

  file = quote_for_shell (path);
  command = g_strdup_printf ("%*sstoker report %s %s\n", indent, "", file, arguments);
  fprintf (stream, "%*s", indent, "");
  stk_print_wrapped (stream, STK_STYLE_DIM, indent, finding->advice);
  stk_print_styled (stream, STK_STYLE_DIM, command);
}

void
stk_print_findings (FILE *stream,
                    const StkProfile *profile,
                    const GPtrArray *findings,
                    guint limit,
                    const char *path)
{
  g_autofree guint8 *shown = g_new0 (guint8, findings->len);
  guint widest = 0;

  for (guint rank = 0; rank < findings->len; rank++)
    {
      guint n_of_kind[STK_N_FINDING_KINDS] = { 0 };

      for (guint i = 0; i < findings->len && limit > 0; i++)
        {
          StkFindingKind kind = ((const StkFinding *) findings->pdata[i])->kind;

          if (n_of_kind[kind]++ != rank)
            continue;
          shown[i] = TRUE;
          widest = MAX (widest, stk_text_get_width (stk_finding_kind_get_title (kind)));
          limit--;
        }
    }

  for (guint i = 0; i < findings->len; i++)
    if (shown[i])
      print_finding (stream, profile, findings->pdata[i], widest + 4, path);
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
    stk_cli_fail (error);
  else if (findings->len > 0)
    {
      fputc ('\n', stderr);
      stk_print_findings (stderr, profile, findings, STK_N_FINDING_KINDS, NULL);
      fputc ('\n', stderr);
    }
}
