/* The findings and the top functions, short enough to paste into a bug tracker. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/findings/quality.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "analysis/query/units.h"
#include "base/text.h"
#include "cli/findings.h"
#include "cli/views/views.h"

#define N_TOP_FUNCTIONS 5
#define NAME_COLUMNS 80

/* What makes markup, a link, a mention or a reference, in CommonMark and the trackers' dialects. */
#define SPECIAL "\\`*_[]<>|#&~!@:$"

/* An underscore within a word and a colon before a space are plain, and too common to clutter. */
static void
print_text (const char *text)
{
  for (const char *c = text; *c != '\0'; c++)
    {
      gboolean is_plain =
          (*c == '_' && c > text && g_ascii_isalnum (c[-1]) && g_ascii_isalnum (c[1]))
          || (*c == ':' && (c[1] == ' ' || g_ascii_isdigit (c[1])));

      if (strchr (SPECIAL, *c) != NULL && !is_plain)
        putchar ('\\');
      putchar (*c);
    }
}

/* Prints @format, which is Markdown, with each %s in it as plain text. */
static void G_GNUC_PRINTF (1, 2) print_markdown (const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  for (; *format != '\0'; format++)
    if (g_str_has_prefix (format, "%s"))
      {
        print_text (va_arg (arguments, const char *));
        format++;
      }
    else
      putchar (*format);
  va_end (arguments);
}

static void
print_title (const StkReport *report)
{
  const StkProfile *profile = report->profile;
  const char *command = stk_profile_get_property (profile, STK_PROPERTY_COMMAND);
  g_autofree char *file = g_path_get_basename (report->path);
  g_autofree char *name = stk_text_clean (command != NULL ? command : file, -1);
  g_autofree char *title = stk_text_ellipsize (name, NAME_COLUMNS);
  g_autofree char *duration = NULL;
  gint64 from_ns, to_ns;

  stk_selection_get_range (report->selection, profile, &from_ns, &to_ns);
  duration = stk_format_value (to_ns - from_ns, STK_UNIT_NANOSECONDS);
  print_markdown ("### %s\n\n", title);
  print_markdown ("Stoker %s%s%s\n\n", STK_VERSION, to_ns > from_ns ? " · " : "",
                  to_ns > from_ns ? duration : "");
}

static void
print_findings (const StkProfile *profile, const GPtrArray *findings)
{
  if (findings->len == 0)
    print_markdown ("%s\n", _ ("Nothing stands out."));
  for (guint i = 0; i < findings->len; i++)
    {
      const StkFinding *finding = findings->pdata[i];
      g_autofree char *place = stk_location_describe (profile, finding->location);

      printf ("%u. ", i + 1);
      print_markdown ("**%s.** %s", stk_finding_kind_get_title (finding->kind), finding->text);
      if (*place != '\0')
        print_markdown (" (%s)", place);
      if (*finding->advice != '\0')
        print_markdown (" *%s*", finding->advice);
      putchar ('\n');
    }
}

static void
print_functions (const StkReport *report, const StkFunctionList *list)
{
  guint n_rows = stk_report_limit (report, list->rows->len, N_TOP_FUNCTIONS);

  for (guint i = 0; i < n_rows && g_array_index (list->rows, StkFunctionCost, i).self > 0; i++)
    {
      const StkFunctionCost *row = &g_array_index (list->rows, StkFunctionCost, i);
      g_autofree char *name =
          stk_name_shorten (stk_function_get_name (report->profile, row->function), NAME_COLUMNS);
      g_autofree char *self = stk_format_value (row->self, list->metric->unit);
      g_autofree char *share = stk_format_percent (row->self, list->total);

      if (i == 0)
        print_markdown ("\n| %s | %s | %s |\n|---|--:|--:|\n", _ ("Function"), list->metric->title,
                        _ ("Share"));
      print_markdown ("| %s | %s | %s |\n", name, self, share);
    }
}

gboolean
stk_report_markdown (const StkReport *self, GError **error)
{
  g_autoptr (StkFunctionList) functions = NULL;
  g_autoptr (GPtrArray) notes = NULL;
  g_autoptr (GPtrArray) findings = NULL;

  if ((functions = stk_function_list_new (self->profile, self->selection, NULL, error)) == NULL
      || (notes = stk_quality_notes_new (self->profile, NULL, error)) == NULL
      || (findings = stk_findings_new_with_suppressions (self->profile, self->selection,
                                                         self->suppressions, NULL, error))
             == NULL)
    return FALSE;

  print_title (self);
  print_findings (self->profile, findings);
  print_functions (self, functions);
  for (guint i = 0; i < notes->len; i++)
    print_markdown ("%s> - %s\n", i == 0 ? "\n" : "",
                    ((const StkQualityNote *) notes->pdata[i])->text);
  return TRUE;
}
