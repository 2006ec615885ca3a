/* Paths know no lines, so this walks the profile's own stacks, and asks the paths only which of
 * them still hold the function after the transforms, and which end in it.
 */
#include "analysis/trees/source-lines.h"

#include "analysis/query/names.h"
#include "base/arithmetic.h"

#define NO_LINE G_MAXUINT32

typedef struct
{
  const StkProfile *profile;
  GArray *lines;
  guint32 *line_of_location;
  guint32 *n_on_stack; /* for each line */
  gint64 *totals;      /* for each stack */
} LineCounter;

static int
compare_locations (gconstpointer a, gconstpointer b, gpointer user_data)
{
  const StkProfile *profile = user_data;
  const StkLocation *x = &profile->locations[*(const StkLocationId *) a];
  const StkLocation *y = &profile->locations[*(const StkLocationId *) b];

  return x->file != y->file ? STK_COMPARE (x->file, y->file) : STK_COMPARE (x->line, y->line);
}

/* An inlined function has the same line in many locations. */
static guint32 *
collect_lines (const StkProfile *profile, StkFunctionId function, GArray *lines)
{
  g_autoptr (GArray) found = g_array_new (FALSE, FALSE, sizeof (StkLocationId));
  guint32 *line_of_location = g_new (guint32, profile->n_locations);

  for (StkLocationId id = 0; id < profile->n_locations; id++)
    {
      line_of_location[id] = NO_LINE;
      if (profile->locations[id].function == function && profile->locations[id].file != 0)
        g_array_append_val (found, id);
    }
  g_array_sort_with_data (found, compare_locations, (gpointer) profile);

  for (guint i = 0; i < found->len; i++)
    {
      const StkLocationId *id = &g_array_index (found, StkLocationId, i);
      StkLineCost line = { .file = profile->locations[*id].file,
                           .line = profile->locations[*id].line };

      if (i == 0 || compare_locations (id - 1, id, (gpointer) profile) != 0)
        g_array_append_val (lines, line);
      line_of_location[*id] = lines->len - 1;
    }
  return line_of_location;
}

static gint64 *
sum_stacks (const StkProfile *profile,
            const StkWeights *weights,
            const StkPaths *paths,
            StkFunctionId function)
{
  g_autofree guint8 *has_function = g_new0 (guint8, paths->n_paths);
  gint64 *totals = g_new0 (gint64, profile->n_stacks);

  for (StkPathId path = 1; path < paths->n_paths; path++)
    has_function[path] = paths->functions[path] == function || has_function[paths->parents[path]];
  for (StkStackId stack = profile->n_stacks - 1; stack > 0; stack--)
    {
      if (paths->of_stack[stack] != STK_PATH_DROPPED && has_function[paths->of_stack[stack]])
        stk_accumulate (&totals[stack], weights->of_stack[stack]);
      stk_accumulate (&totals[profile->stacks[stack].parent], totals[stack]);
    }
  return totals;
}

static void
visit_stack (LineCounter *self, StkStackId stack, gboolean leaving)
{
  StkLocationId chain[STK_MAX_INLINE_DEPTH];
  guint length = stk_frame_get_locations (self->profile, self->profile->stacks[stack].frame, chain);

  for (guint i = 0; i < length; i++)
    {
      guint32 line = self->line_of_location[chain[i]];

      if (line == NO_LINE)
        continue;
      if (leaving)
        self->n_on_stack[line]--;
      else if (self->n_on_stack[line]++ == 0)
        stk_accumulate (&g_array_index (self->lines, StkLineCost, line).total, self->totals[stack]);
    }
}

static void
count_totals (LineCounter *self)
{
  const StkProfile *profile = self->profile;
  g_autofree StkStackId *first_child = g_new0 (StkStackId, profile->n_stacks);
  g_autofree StkStackId *next_sibling = g_new0 (StkStackId, profile->n_stacks);
  StkStackId stack = 0;

  for (StkStackId id = profile->n_stacks - 1; id > 0; id--)
    if (self->totals[id] != 0 || first_child[id] != 0)
      {
        next_sibling[id] = first_child[profile->stacks[id].parent];
        first_child[profile->stacks[id].parent] = id;
      }

  while (stack != 0 || first_child[0] != 0)
    {
      StkStackId child = first_child[stack];

      if (child != 0)
        first_child[stack] = next_sibling[child];
      visit_stack (self, child != 0 ? child : stack, child == 0);
      stack = child != 0 ? child : profile->stacks[stack].parent;
    }
}

/* A stack that ends in the function charges its innermost call of it. */
static void
count_selves (LineCounter *self,
              const StkWeights *weights,
              const StkPaths *paths,
              StkFunctionId function)
{
  const StkProfile *profile = self->profile;
  g_autofree StkLocationId *innermost = g_new0 (StkLocationId, profile->n_stacks);
  StkLocationId chain[STK_MAX_INLINE_DEPTH];

  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    {
      StkPathId path = paths->of_stack[stack];
      guint32 line;

      innermost[stack] = innermost[profile->stacks[stack].parent];
      for (guint i = stk_frame_get_locations (profile, profile->stacks[stack].frame, chain);
           i-- > 0;)
        if (profile->locations[chain[i]].function == function)
          innermost[stack] = chain[i];

      line = self->line_of_location[innermost[stack]];
      if (line != NO_LINE && path != STK_PATH_DROPPED && paths->functions[path] == function)
        stk_accumulate (&g_array_index (self->lines, StkLineCost, line).self,
                        weights->of_stack[stack]);
    }
}

GArray *
stk_source_lines_new (const StkProfile *profile,
                      const StkWeights *weights,
                      const StkPaths *paths,
                      StkFunctionId function)
{
  GArray *lines = g_array_new (FALSE, FALSE, sizeof (StkLineCost));
  g_autofree guint32 *line_of_location = collect_lines (profile, function, lines);
  g_autofree guint32 *n_on_stack = g_new0 (guint32, lines->len);
  g_autofree gint64 *totals = NULL;
  LineCounter self = { profile, lines, line_of_location, n_on_stack };
  guint n_kept = 0;

  if (lines->len == 0)
    return lines;

  self.totals = totals = sum_stacks (profile, weights, paths, function);
  count_totals (&self);
  count_selves (&self, weights, paths, function);

  for (guint i = 0; i < lines->len; i++)
    {
      StkLineCost line = g_array_index (lines, StkLineCost, i);

      if (line.self != 0 || line.total != 0)
        g_array_index (lines, StkLineCost, n_kept++) = line;
    }
  return g_array_set_size (lines, n_kept);
}
