#include "config.h"

#include <glib/gi18n.h>

#include "base/error.h"
#include "record/session/options.h"

#define MAX_HEAP_INTERVAL (G_GUINT64_CONSTANT (1) << 40)

/* In the order of StkCollect's bits. */
static const char *const collect_names[] = {
  "cpu", "wall", "heap", "locks", "kernel-locks", "marks"
};

static StkCollect
find_kind (const char *name)
{
  for (guint i = 0; i < G_N_ELEMENTS (collect_names); i++)
    if (g_ascii_strcasecmp (name, collect_names[i]) == 0)
      return 1U << i;
  return 0;
}

gboolean
stk_record_options_parse_collect (StkRecordOptions *self, const char *list, GError **error)
{
  g_auto (GStrv) names = g_strsplit (*list != '\0' ? list : " ", ",", -1);
  guint collect = 0;

  for (guint i = 0; names[i] != NULL; i++)
    {
      StkCollect kind = find_kind (g_strstrip (names[i]));

      if (kind == 0)
        {
          g_set_error (error, STK_ERROR, STK_ERROR_USAGE,
                       _ ("Cannot collect “%s”; choose among cpu, wall, heap, locks, marks and "
                          "kernel-locks"),
                       names[i]);
          return FALSE;
        }
      collect |= kind;
    }

  self->collect = collect | (collect & STK_COLLECT_WALL ? STK_COLLECT_CPU : 0);
  return TRUE;
}

/* Takes 4096, 128K, 128 KiB or 1.5m. */
static gboolean
parse_size (const char *text, guint64 *size)
{
  static const char prefixes[] = "KMG";
  const char *prefix;
  char *unit;
  double value = g_ascii_strtod (text, &unit);

  while (*unit == ' ')
    unit++;
  if (*unit != '\0' && (prefix = strchr (prefixes, g_ascii_toupper (*unit))) != NULL)
    {
      value *= 1 << 10 * (prefix - prefixes + 1);
      unit += g_ascii_tolower (unit[1]) == 'i' ? 2 : 1;
    }
  if (g_ascii_toupper (*unit) == 'B')
    unit++;

  if (*unit != '\0' || !(value >= 1 && value <= MAX_HEAP_INTERVAL))
    return FALSE;
  *size = (guint64) value;
  return TRUE;
}

gboolean
stk_record_options_parse_heap_interval (StkRecordOptions *self, const char *text, GError **error)
{
  if (g_ascii_strcasecmp (text, "auto") == 0)
    self->heap_mode = STK_HEAP_MODE_AUTO;
  else if (g_ascii_strcasecmp (text, "exact") == 0)
    self->heap_mode = STK_HEAP_MODE_EXACT;
  else if (parse_size (text, &self->heap_interval))
    self->heap_mode = STK_HEAP_MODE_SAMPLED;
  else
    {
      g_set_error (error, STK_ERROR, STK_ERROR_USAGE,
                   _ ("“%s” is no heap interval; give auto, exact or a size such as 128K"), text);
      return FALSE;
    }
  return TRUE;
}
