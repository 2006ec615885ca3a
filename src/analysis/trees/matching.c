#include "analysis/trees/matching.h"

#include "analysis/query/labels.h"
#include "analysis/query/names.h"
#include "base/arithmetic.h"

#define MAX_PATH_PARTS 8

typedef struct
{
  const char *name;
  gsize name_length;
  const char *path;
  const char *file; /* the end of the path */
  guint32 line;
  guint side;
  guint32 *number;
} Entry;

static int
compare_names (gconstpointer a, gconstpointer b)
{
  const Entry *x = a, *y = b;

  if (x->name_length != y->name_length)
    return STK_COMPARE (x->name_length, y->name_length);
  return x->name == y->name ? 0 : memcmp (x->name, y->name, x->name_length);
}

static int
compare_places (gconstpointer a, gconstpointer b)
{
  const Entry *x = a, *y = b;
  int order = strcmp (x->file, y->file);

  if (order != 0)
    return order;
  return x->side != y->side ? STK_COMPARE (x->side, y->side) : STK_COMPARE (x->line, y->line);
}

/* Sorts by the fewest parts of a path that tell each side's files apart. */
static void
sort_by_place (Entry *entries, guint n_entries)
{
  gboolean is_ambiguous = TRUE;

  for (guint n_parts = 1; is_ambiguous && n_parts <= MAX_PATH_PARTS; n_parts++)
    {
      for (guint i = 0; i < n_entries; i++)
        entries[i].file = stk_path_get_tail (entries[i].path, n_parts);
      qsort (entries, n_entries, sizeof *entries, compare_places);

      is_ambiguous = FALSE;
      for (const Entry *entry = entries + 1; entry < entries + n_entries; entry++)
        is_ambiguous |= entry->side == entry[-1].side && g_str_equal (entry->file, entry[-1].file)
                        && !g_str_equal (entry->path, entry[-1].path);
    }
}

static gint64
get_distance (const Entry *a, const Entry *b)
{
  return ABS ((gint64) a->line - b->line);
}

/* Both lists are by line. Each of the few takes the nearest of the many that keeps the order. */
static void
match_in_file (const Entry *few, guint n_few, const Entry *many, guint n_many, guint32 *last)
{
  for (guint i = 0; i < n_many; i++)
    *many[i].number = i > 0 && many[i].line == many[i - 1].line ? *last : ++*last;
  for (guint i = 0, j = 0; i < n_few; i++, j++)
    {
      while (n_many - j > n_few - i
             && get_distance (&few[i], &many[j + 1]) <= get_distance (&few[i], &many[j]))
        j++;
      *few[i].number = *many[j].number;
    }
}

static void
match_namesakes (Entry *entries, guint n_entries, guint32 *last)
{
  gboolean is_one = n_entries == 2 && entries[0].side != entries[1].side;

  for (guint i = 0; i < n_entries; i++)
    is_one |= *entries[i].path == '\0';
  if (is_one)
    {
      ++*last;
      for (guint i = 0; i < n_entries; i++)
        *entries[i].number = *last;
      return;
    }

  sort_by_place (entries, n_entries);
  for (Entry *first = entries, *end = entries; first < entries + n_entries; first = end)
    {
      guint counts[2] = { 0 };

      for (; end < entries + n_entries && g_str_equal (end->file, first->file); end++)
        counts[end->side]++;
      if (counts[0] < counts[1])
        match_in_file (first, counts[0], first + counts[0], counts[1], last);
      else
        match_in_file (first + counts[0], counts[1], first, counts[0], last);
    }
}

static Entry
make_entry (const StkMatchSide *sides, guint side, StkFunctionId id)
{
  const StkProfile *profile = sides[side].profile;
  const StkFunction *function = &profile->functions[id];
  const char *name = stk_function_get_plain_name (profile, id);
  /* V8's "(anonymous app.js:12)" changes with its line. */
  const char *line = function->file != 0 && g_str_has_prefix (name, "(anonymous ")
                             && g_str_has_suffix (name, ")") && strstr (name, "::") == NULL
                         ? strrchr (name, ':')
                         : NULL;

  return (Entry){ .name = name,
                  .name_length = line != NULL ? (gsize) (line - name) : strlen (name),
                  .path = profile->strings[function->file],
                  .line = function->line,
                  .side = side,
                  .number = &sides[side].numbers[id] };
}

guint32
stk_match_functions (const StkMatchSide sides[2])
{
  g_autoptr (GArray) list = g_array_new (FALSE, FALSE, sizeof (Entry));
  guint32 last = 0;
  Entry *entries;

  for (guint side = 0; side < 2; side++)
    for (StkFunctionId id = 0; id < sides[side].profile->n_functions; id++)
      if (sides[side].numbers[id] != 0)
        {
          Entry entry = make_entry (sides, side, id);

          g_array_append_val (list, entry);
        }

  g_array_sort (list, compare_names);
  entries = (Entry *) list->data;
  for (guint first = 0, end = 0; first < list->len; first = end)
    {
      while (end < list->len && compare_names (&entries[first], &entries[end]) == 0)
        end++;
      match_namesakes (entries + first, end - first, &last);
    }
  return last;
}
