#include "config.h"

#include "formats/io/slices.h"

#include <glib/gi18n.h>

#include "base/arithmetic.h"
#include "formats/io/import.h"

#define ROUNDING_NS (2 * STK_NS_PER_US) /* by which a slice may outlast its caller's unremarked */

typedef struct
{
  gint64 end_ns;
  StkStackId stack;
} OpenSlice;

typedef struct
{
  StkBuilder *builder;
  GArray *open;
  StkThreadId thread;
  gint64 now_ns;
} Sweep;

void
stk_slices_report_bad_nesting (StkBuilder *builder)
{
  stk_builder_add_notice (builder, "bad-nesting",
                          _ ("Some calls in the file are not properly nested: they end out of "
                             "order, twice or never. The stacks around them are a guess."),
                          _ ("Report it to the makers of the program that wrote the file."));
}

static int
compare_slices (gconstpointer first, gconstpointer second)
{
  const StkSlice *a = first, *b = second;

  if (a->thread != b->thread)
    return STK_COMPARE (a->thread, b->thread);
  return a->start_ns != b->start_ns ? STK_COMPARE (a->start_ns, b->start_ns)
                                    : STK_COMPARE (b->end_ns, a->end_ns);
}

/* Charges the time up to @time_ns, and returns the innermost slice that is still open then. */
static OpenSlice
advance (Sweep *self, gint64 time_ns)
{
  OpenSlice top = { G_MAXINT64 };

  for (; self->open->len > 0; g_array_set_size (self->open, self->open->len - 1))
    {
      OpenSlice slice = g_array_index (self->open, OpenSlice, self->open->len - 1);
      gint64 span_ns = stk_subtract (MIN (slice.end_ns, time_ns), self->now_ns);

      if (span_ns > 0)
        {
          stk_builder_add_sample (self->builder,
                                  &(StkSample){ self->now_ns, span_ns, span_ns, slice.stack,
                                                self->thread, 0, STK_STATE_UNKNOWN });
          self->now_ns = MIN (slice.end_ns, time_ns);
        }
      if (slice.end_ns > time_ns)
        {
          top = slice;
          break;
        }
    }
  self->now_ns = time_ns;
  return top;
}

/* A slice that seems to end just inside the next, which lies mostly after it, is not its caller. */
static void
end_siblings (Sweep *self, const StkSlice *next)
{
  for (guint i = self->open->len; i-- > 0;)
    {
      OpenSlice *slice = &g_array_index (self->open, OpenSlice, i);
      gint64 overlap_ns = stk_subtract (slice->end_ns, next->start_ns);

      if (overlap_ns > 0
          && (overlap_ns > ROUNDING_NS || overlap_ns > stk_subtract (next->end_ns, slice->end_ns)))
        break;
      slice->end_ns = MIN (slice->end_ns, next->start_ns);
    }
}

gboolean
stk_slices_add_samples (GArray *slices, StkBuilder *builder, GError **error)
{
  g_autoptr (GArray) open = g_array_new (FALSE, FALSE, sizeof (OpenSlice));
  Sweep sweep = { builder, open };

  g_array_sort (slices, compare_slices); /* stably */
  for (guint i = 0; i < slices->len; i++)
    {
      const StkSlice *slice = &g_array_index (slices, StkSlice, i);
      OpenSlice caller, callee;

      if (slice->thread != sweep.thread)
        advance (&sweep, G_MAXINT64);
      sweep.thread = slice->thread;
      end_siblings (&sweep, slice);
      caller = advance (&sweep, slice->start_ns);
      if (stk_subtract (slice->end_ns, caller.end_ns) > ROUNDING_NS)
        stk_slices_report_bad_nesting (builder);
      callee = (OpenSlice){ slice->end_ns,
                            stk_builder_intern_stack (builder, caller.stack, slice->frame) };
      g_array_append_val (open, callee);
      if (!stk_check_stack_depth (open->len, error))
        return FALSE;
    }
  advance (&sweep, G_MAXINT64);
  if (slices->len > 0)
    stk_builder_get_info (builder)->data |= STK_DATA_WALL;
  return TRUE;
}
