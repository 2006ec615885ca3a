/* Paths know no lines, so this walks the profile's own stacks, and asks the paths only which of
 * them still hold the function after the transforms, and which end in it.
 */
#include "analysis/trees/source-lines.h"

#include "analysis/query/names.h"
#include "base/arithmetic.h"

#define NO_ROW G_MAXUINT32

/* What both kinds of row start with. */
typedef struct
{
  gint64 self;
  gint64 total;
} Cost;

typedef struct
{
  const StkProfile *profile;
  StkFunctionId function;
  GArray *rows;
  guint32 *row_of_location; /* one of these two */
  guint32 *row_of_frame;
  guint32 *n_on_stack; /* for each row */
  gint64 *totals;      /* for each stack */
} Counter;

static inline guint32
get_row (const Counter *self, StkFrameId frame, StkLocationId location)
{
  if (self->row_of_location != NULL)
    return self->row_of_location[location];
  return self->profile->locations[location].function == self->function ? self->row_of_frame[frame]
                                                                       : NO_ROW;
}

static Cost *
get_cost (const Counter *self, guint32 row)
{
  return (Cost *) (self->rows->data + (gsize) row * g_array_get_element_size (self->rows));
}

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
      line_of_location[id] = NO_ROW;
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
visit_stack (Counter *self, StkStackId stack, gboolean leaving)
{
  StkFrameId frame = self->profile->stacks[stack].frame;
  StkLocationId chain[STK_MAX_INLINE_DEPTH];
  guint length = stk_frame_get_locations (self->profile, frame, chain);

  for (guint i = 0; i < length; i++)
    {
      guint32 row = get_row (self, frame, chain[i]);

      if (row == NO_ROW)
        continue;
      if (leaving)
        self->n_on_stack[row]--;
      else if (self->n_on_stack[row]++ == 0)
        stk_accumulate (&get_cost (self, row)->total, self->totals[stack]);
    }
}

static void
count_totals (Counter *self)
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
count_selves (Counter *self, const StkWeights *weights, const StkPaths *paths)
{
  const StkProfile *profile = self->profile;
  g_autofree guint32 *innermost = g_new (guint32, profile->n_stacks);
  StkLocationId chain[STK_MAX_INLINE_DEPTH];

  innermost[0] = NO_ROW;
  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    {
      StkFrameId frame = profile->stacks[stack].frame;
      StkPathId path = paths->of_stack[stack];

      innermost[stack] = innermost[profile->stacks[stack].parent];
      for (guint i = stk_frame_get_locations (profile, frame, chain); i-- > 0;)
        if (profile->locations[chain[i]].function == self->function)
          innermost[stack] = get_row (self, frame, chain[i]);

      if (innermost[stack] != NO_ROW && path != STK_PATH_DROPPED
          && paths->functions[path] == self->function)
        stk_accumulate (&get_cost (self, innermost[stack])->self, weights->of_stack[stack]);
    }
}

/* Fills in the rows' costs, and drops those that have none. */
static GArray *
count (Counter *self, const StkWeights *weights, const StkPaths *paths)
{
  g_autofree guint32 *n_on_stack = g_new0 (guint32, self->rows->len);
  g_autofree gint64 *totals = NULL;
  guint n_kept = 0;

  if (self->rows->len == 0)
    return self->rows;

  self->n_on_stack = n_on_stack;
  self->totals = totals = sum_stacks (self->profile, weights, paths, self->function);
  count_totals (self);
  count_selves (self, weights, paths);

  for (guint i = 0; i < self->rows->len; i++)
    if (get_cost (self, i)->self != 0 || get_cost (self, i)->total != 0)
      memmove (get_cost (self, n_kept++), get_cost (self, i),
               g_array_get_element_size (self->rows));
  return g_array_set_size (self->rows, n_kept);
}

GArray *
stk_source_lines_new (const StkProfile *profile,
                      const StkWeights *weights,
                      const StkPaths *paths,
                      StkFunctionId function)
{
  GArray *lines = g_array_new (FALSE, FALSE, sizeof (StkLineCost));
  g_autofree guint32 *row_of_location = collect_lines (profile, function, lines);

  return count (&(Counter){ profile, function, lines, row_of_location }, weights, paths);
}

GArray *
stk_frame_costs_new (const StkProfile *profile,
                     const StkWeights *weights,
                     const StkPaths *paths,
                     StkFunctionId function)
{
  GArray *frames = g_array_new (FALSE, FALSE, sizeof (StkFrameCost));
  g_autofree guint32 *row_of_frame = g_new0 (guint32, profile->n_frames);
  StkLocationId chain[STK_MAX_INLINE_DEPTH];

  for (StkFrameId frame = 1; frame < profile->n_frames; frame++)
    for (guint i = stk_frame_get_locations (profile, frame, chain); i-- > 0;)
      if (profile->locations[chain[i]].function == function)
        {
          row_of_frame[frame] = frames->len;
          g_array_append_vals (frames, &(StkFrameCost){ .frame = frame }, 1);
          break;
        }
  return count (&(Counter){ profile, function, frames, .row_of_frame = row_of_frame }, weights,
                paths);
}
