#include "config.h"

#include "app/model/flame-zoom.h"

#include "analysis/trees/flame.h"

#define NARROWEST 1e-10

typedef struct
{
  StkNodeId node;
  double start; /* 0 and 1 are the node's edges */
  double end;
  gboolean was_moved; /* by hand, which makes a level of its own */
} Level;

void
stk_flame_zoom_init (StkFlameZoom *self)
{
  *self = (StkFlameZoom){ 0, 1, g_array_new (FALSE, FALSE, sizeof (Level)) };
}

void
stk_flame_zoom_clear (StkFlameZoom *self)
{
  g_clear_pointer (&self->levels, g_array_unref);
}

static Level *
get_top (StkFlameZoom *self)
{
  return self->levels->len > 0 ? &g_array_index (self->levels, Level, self->levels->len - 1) : NULL;
}

static void
set_sight (StkFlameZoom *self, double start, double width)
{
  width = CLAMP (width, NARROWEST, 1);
  self->start = CLAMP (start, 0, 1 - width);
  self->end = self->start + width;
}

static void
show_top (StkFlameZoom *self, const StkCallTree *tree)
{
  const Level *top = get_top (self);
  double start, end;

  if (top == NULL)
    {
      set_sight (self, 0, 1);
      return;
    }

  stk_flame_get_extent (tree, top->node, &start, &end);
  set_sight (self, start + top->start * (end - start), (top->end - top->start) * (end - start));
}

void
stk_flame_zoom_enter (StkFlameZoom *self, const StkCallTree *tree, StkNodeId node)
{
  const Level *top = get_top (self);
  Level level = { node, 0, 1 };

  if (node == STK_NODE_ROOT)
    g_array_set_size (self->levels, 0);
  else if (top == NULL || top->node != node || top->was_moved)
    g_array_append_val (self->levels, level);

  show_top (self, tree);
}

gboolean
stk_flame_zoom_leave (StkFlameZoom *self, const StkCallTree *tree)
{
  if (self->levels->len == 0)
    return FALSE;

  g_array_set_size (self->levels, self->levels->len - 1);
  show_top (self, tree);
  return TRUE;
}

void
stk_flame_zoom_move (
    StkFlameZoom *self, const StkCallTree *tree, double pivot, double factor, double shift)
{
  const double width = self->end - self->start;
  const double new_width = CLAMP (width * factor, NARROWEST, 1);
  Level *top = get_top (self);
  Level level = { .node = top != NULL ? top->node : STK_NODE_ROOT, .was_moved = TRUE };
  double start, end;

  set_sight (self, self->start + pivot * (width - new_width) + shift * new_width, new_width);
  if (new_width > 1 - 1e-9)
    {
      stk_flame_zoom_enter (self, tree, STK_NODE_ROOT);
      return;
    }

  stk_flame_get_extent (tree, level.node, &start, &end);
  level.start = (self->start - start) / MAX (end - start, NARROWEST);
  level.end = (self->end - start) / MAX (end - start, NARROWEST);
  if (top != NULL && top->was_moved)
    *top = level;
  else
    g_array_append_val (self->levels, level);
}

void
stk_flame_zoom_reveal (StkFlameZoom *self, const StkCallTree *tree, StkNodeId node)
{
  const double width = self->end - self->start;
  double start, end, shown;

  stk_flame_get_extent (tree, node, &start, &end);
  shown = MIN (end - start, width);
  if (start >= self->end - NARROWEST)
    stk_flame_zoom_move (self, tree, 0, 1, (start + shown - self->end) / width);
  else if (end <= self->start + NARROWEST)
    stk_flame_zoom_move (self, tree, 0, 1, (end - shown - self->start) / width);
}

void
stk_flame_zoom_carry_over (StkFlameZoom *self, const StkCallTree *from, const StkCallTree *to)
{
  guint n_kept = 0;

  for (guint i = 0; i < self->levels->len; i++)
    {
      Level level = g_array_index (self->levels, Level, i);
      gboolean exact = FALSE;

      if (from != NULL && to != NULL)
        level.node = stk_call_tree_find_same (to, from, level.node, &exact);
      if (exact)
        g_array_index (self->levels, Level, n_kept++) = level;
    }

  g_array_set_size (self->levels, n_kept);
  show_top (self, to);
}
