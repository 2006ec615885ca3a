#include "config.h"

#include "app/model/line-costs.h"

#include "base/arithmetic.h"

#define MAX_MOVE 200

static StkLineChange *
get_line (GHashTable *lines, guint number)
{
  StkLineChange *line = g_hash_table_lookup (lines, GUINT_TO_POINTER (number));

  if (line == NULL)
    g_hash_table_insert (lines, GUINT_TO_POINTER (number), line = g_new0 (StkLineChange, 1));
  return line;
}

static GStrv
split_lines (const char *text)
{
  GStrv lines = g_strsplit (text, "\n", -1);

  for (char **line = lines; *line != NULL; line++)
    g_strstrip (*line);
  return lines;
}

/* The number of the line with @text that is nearest to @guess, or 0. */
static guint
find_line (GStrv lines, gint64 n_lines, const char *text, gint64 guess)
{
  for (gint64 step = 0; step <= 2 * MAX_MOVE; step++)
    {
      gint64 number = guess + (step % 2 == 0 ? -step / 2 : step / 2 + 1);

      if (number >= 1 && number <= n_lines && g_str_equal (lines[number - 1], text))
        return number;
    }
  return 0;
}

static gint64
get_first_line (const StkFunctionDetails *details)
{
  return details->profile->functions[details->cost.function].line;
}

static void
add_earlier (GHashTable *lines,
             const StkFunctionDetails *details,
             const StkFunctionDetails *earlier,
             const StkSourceFile *file)
{
  const gint64 shift = get_first_line (details) > 0 && get_first_line (earlier) > 0
                           ? get_first_line (details) - get_first_line (earlier)
                           : 0;
  g_autofree char *old_text =
      file != NULL ? stk_source_file_recall (file->path, earlier->profile->info.started_at_us)
                   : NULL;
  g_auto (GStrv) old_lines = split_lines (old_text != NULL ? old_text : "");
  g_auto (GStrv) new_lines = split_lines (old_text != NULL ? file->text : "");
  const guint n_old = g_strv_length (old_lines), n_new = g_strv_length (new_lines);

  for (guint i = 0; i < earlier->lines->len; i++)
    {
      const StkLineCost *cost = &g_array_index (earlier->lines, StkLineCost, i);
      gint64 number = CLAMP (cost->line + shift, 0, G_MAXINT);

      if (cost->file != earlier->file || cost->line == 0)
        continue;
      if (cost->line <= n_old)
        number = find_line (new_lines, n_new, old_lines[cost->line - 1], number);
      stk_accumulate (&get_line (lines, number)->before, cost->total);
    }
}

GHashTable *
stk_line_costs_new (const StkFunctionDetails *details,
                    const StkFunctionDetails *earlier,
                    StkStringId path,
                    const StkSourceFile *file)
{
  GHashTable *lines = g_hash_table_new_full (NULL, NULL, NULL, g_free);

  for (guint i = 0; i < details->lines->len; i++)
    {
      const StkLineCost *cost = &g_array_index (details->lines, StkLineCost, i);

      if (cost->file == path && cost->line > 0 && cost->line <= G_MAXINT)
        get_line (lines, cost->line)->after = cost->total;
    }

  if (earlier != NULL)
    add_earlier (lines, details, earlier, file);
  return lines;
}
