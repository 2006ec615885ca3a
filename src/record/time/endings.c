#include "record/time/endings.h"

/* Where there is no room, the least of them loses its stack. */
void
stk_endings_add (StkEndings *self, StkEnding ending)
{
  StkEnding *least = &self->items[1];

  g_return_if_fail (ending.weight_ns >= 0);

  self->total_ns += ending.weight_ns;
  for (StkEnding *item = self->items; item < self->items + STK_MAX_ENDINGS; item++)
    if (item->stack == ending.stack)
      {
        item->weight_ns += ending.weight_ns;
        return;
      }
    else if (item->weight_ns < least->weight_ns && item != self->items)
      least = item;

  self->items[0].weight_ns += MIN (least->weight_ns, ending.weight_ns);
  if (least->weight_ns < ending.weight_ns)
    *least = ending;
}

void
stk_endings_move (StkEndings *self, StkEndings *from)
{
  for (guint i = 0; i < STK_MAX_ENDINGS; i++)
    stk_endings_add (self, from->items[i]);
  *from = (StkEndings){ 0 };
}

StkEndings
stk_endings_take (StkEndings *self, gint64 weight_ns)
{
  double part = weight_ns < self->total_ns ? (double) weight_ns / (double) self->total_ns : 1;
  StkEndings taken = *self;

  g_return_val_if_fail (weight_ns >= 0, (StkEndings){ 0 });

  taken.total_ns = 0;
  for (guint i = 0; i < STK_MAX_ENDINGS; i++)
    {
      taken.items[i].weight_ns = (gint64) ((double) self->items[i].weight_ns * part);
      taken.total_ns += taken.items[i].weight_ns;
      self->items[i].weight_ns -= taken.items[i].weight_ns;
    }
  self->total_ns -= taken.total_ns;
  return taken;
}
