/* The flame graph, with the root at the top. Only boxes in sight are laid out and drawn. */
#include "config.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/query/names.h"
#include "app/model/flame-zoom.h"
#include "app/model/searched-tree.h"
#include "app/model/wording.h"
#include "app/views/views.h"
#include "app/widgets/canvas.h"
#include "app/widgets/helpers.h"

#define MIN_BOX_WIDTH 1.5

G_DECLARE_FINAL_TYPE (StkFlameGraph, stk_flame_view, STK, FLAME_VIEW, StkCanvas)

struct _StkFlameGraph
{
  StkCanvas parent_instance;

  const StkCallTree *tree; /* the answer's, or NULL if it is empty */
  StkFlameZoom zoom;
  StkNodeId selected;
  StkNodeId hovered;
  gboolean is_choosing;
  gboolean must_find_chosen; /* it was chosen elsewhere, and the tree was not there yet */
};

G_DEFINE_FINAL_TYPE (StkFlameGraph, stk_flame_view, STK_TYPE_CANVAS)

static graphene_rect_t
get_node_rect (StkFlameGraph *self, StkNodeId node)
{
  const double scale = stk_canvas_get_width (self) / (self->zoom.end - self->zoom.start);
  const double row_height = stk_canvas_get_row_height (self);
  double start, end;

  stk_flame_get_extent (self->tree, node, &start, &end);
  start = round ((CLAMP (start, self->zoom.start, self->zoom.end) - self->zoom.start) * scale);
  end = round ((CLAMP (end, self->zoom.start, self->zoom.end) - self->zoom.start) * scale);
  return *STK_RECT (start,
                    self->tree->nodes[node].depth * row_height - stk_canvas_get_scroll (self),
                    end - start - 1, row_height - 1);
}

static StkNodeId
pick (StkFlameGraph *self, StkPoint point)
{
  double fraction = point.x / stk_canvas_get_width (self);
  double depth = (point.y + stk_canvas_get_scroll (self)) / stk_canvas_get_row_height (self);

  if (self->tree == NULL || depth < 0)
    return STK_NODE_NONE;

  return stk_flame_hit_test (self->tree,
                             self->zoom.start + fraction * (self->zoom.end - self->zoom.start),
                             (guint32) depth);
}

static gboolean
is_chosen (StkFlameGraph *self, StkNodeId node)
{
  StkFunctionId function = stk_panel_get_state (self)->function;

  return function != 0 && self->tree->baseline == NULL
         && self->tree->nodes[node].function == function;
}

static void
draw_box (StkFlameGraph *self, const StkPainter *painter, const StkFlameBox *box)
{
  const StkSearchedTree *result = stk_panel_get_result (self);
  const double row_height = stk_canvas_get_row_height (self);
  const double y = box->depth * row_height - stk_canvas_get_scroll (self);
  StkBoxStyle style = {
    .name = stk_call_tree_get_name (self->tree, box->node),
    .color = stk_flame_get_color (self->tree, box->node, painter->dark),
    .inlined = (self->tree->nodes[box->node].flags & STK_NODE_INLINED) != 0,
    .found = stk_searched_tree_is_found (result, box->node),
    .chosen = is_chosen (self, box->node),
  };

  style.faded = result->search != NULL && !style.found;
  stk_paint_box (painter, &style, STK_RECT (box->x, y, box->width, row_height));
}

static void
draw (StkCanvas *canvas, const StkPainter *painter)
{
  StkFlameGraph *self = STK_FLAME_VIEW (canvas);
  const double row_height = stk_canvas_get_row_height (self);
  StkFlameView view = {
    .start = self->zoom.start,
    .end = self->zoom.end,
    .width = painter->width,
    .min_width = MIN_BOX_WIDTH,
    .first_depth = (guint32) (stk_canvas_get_scroll (self) / row_height),
    .n_depths = (guint32) (painter->height / row_height) + 2,
  };
  g_autoptr (GArray) boxes = NULL;

  if (self->tree == NULL)
    {
      if (stk_panel_get_answer (self) != NULL)
        stk_paint_empty (painter);
      return;
    }

  boxes = stk_flame_layout (self->tree, &view);
  for (guint i = 0; i < boxes->len; i++)
    draw_box (self, painter, &g_array_index (boxes, StkFlameBox, i));
}

static void
draw_overlay (StkCanvas *canvas, const StkPainter *painter, const StkPoint *pointer)
{
  StkFlameGraph *self = STK_FLAME_VIEW (canvas);
  StkNodeId node = pointer != NULL ? pick (self, *pointer) : STK_NODE_NONE;
  graphene_rect_t rect;

  if (node != STK_NODE_NONE)
    {
      rect = get_node_rect (self, node);
      stk_paint_rect (painter, stk_rgba_fade (painter->text_color, 0.15f), &rect);
    }
  if (self->selected != STK_NODE_NONE)
    {
      rect = get_node_rect (self, self->selected);
      stk_paint_outline (painter, painter->text_color, 2, &rect);
    }
}

static void
update_status (StkFlameGraph *self)
{
  StkNodeId node = self->hovered != STK_NODE_NONE ? self->hovered : self->selected;
  g_autofree char *cost = NULL;
  g_autofree char *name = NULL;

  if (self->tree == NULL)
    {
      stk_canvas_set_status (self, NULL);
      return;
    }

  if (node == STK_NODE_NONE)
    node = STK_NODE_ROOT;
  cost = stk_describe_node_cost (self->tree, node);
  name = stk_name_shorten (node == STK_NODE_ROOT ? self->tree->metric->title
                                                 : stk_call_tree_get_name (self->tree, node),
                           70);
  stk_canvas_set_status (self, g_strdup_printf ("%s: %s", name, cost));
}

static void
hover (StkCanvas *canvas, const StkPoint *pointer)
{
  StkFlameGraph *self = STK_FLAME_VIEW (canvas);

  self->hovered = pointer != NULL ? pick (self, *pointer) : STK_NODE_NONE;
  update_status (self);
}

static void
describe (StkCanvas *canvas, StkPoint point, GString *markup)
{
  StkFlameGraph *self = STK_FLAME_VIEW (canvas);
  StkNodeId node = pick (self, point);
  g_autofree char *cost = NULL;

  if (node == STK_NODE_NONE)
    return;

  cost = stk_describe_node_cost (self->tree, node);
  stk_markup_add_line (markup, "b", stk_call_tree_get_name (self->tree, node));
  stk_markup_add_line (markup, NULL, cost);
  stk_markup_add_line (
      markup, "small",
      stk_profile_get_module_name (self->tree->profile, self->tree->nodes[node].function));
  if ((self->tree->nodes[node].flags & STK_NODE_INLINED) != 0)
    stk_markup_add_line (markup, "small", _ ("Inlined into its caller"));
}

static void
select_node (StkFlameGraph *self, StkNodeId node)
{
  if (self->tree == NULL)
    return;

  self->selected = node;
  self->is_choosing = TRUE;
  stk_document_choose_equivalent (stk_panel_get_document (self), self->tree->profile,
                                  node != STK_NODE_NONE ? self->tree->nodes[node].function : 0);
  self->is_choosing = FALSE;
  self->hovered = STK_NODE_NONE;
  update_status (self);
  stk_canvas_redraw (self);
}

static void
zoom (StkCanvas *canvas, double x, double factor, double shift)
{
  StkFlameGraph *self = STK_FLAME_VIEW (canvas);
  double width = stk_canvas_get_width (self);

  if (self->tree != NULL)
    stk_flame_zoom_move (&self->zoom, self->tree, x / width, factor, shift / width);
  stk_canvas_redraw (self);
}

static void
click (StkCanvas *canvas, StkPoint point, int n_press, GdkModifierType modifiers)
{
  StkFlameGraph *self = STK_FLAME_VIEW (canvas);
  StkNodeId node = pick (self, point);

  if (n_press == 2 && self->tree != NULL)
    stk_flame_zoom_enter (&self->zoom, self->tree, node != STK_NODE_NONE ? node : STK_NODE_ROOT);
  select_node (self, node);
}

/* Where an arrow key leads. Sideways it stays among the calls of one caller. */
static StkNodeId
find_neighbour (const StkCallTree *tree, StkNodeId from, guint keyval)
{
  const StkNode *node, *parent;

  if (from == STK_NODE_NONE || keyval == GDK_KEY_Home)
    return STK_NODE_ROOT;

  node = &tree->nodes[from];
  if (keyval == GDK_KEY_Down)
    return node->n_children > 0 ? node->first_child : from;
  if (from == STK_NODE_ROOT)
    return from;

  parent = &tree->nodes[node->parent];
  if (keyval == GDK_KEY_Left)
    return MAX (from - 1, parent->first_child);
  if (keyval == GDK_KEY_Right)
    return MIN (from + 1, parent->first_child + parent->n_children - 1);
  return node->parent;
}

static void
reveal_row (StkFlameGraph *self, StkNodeId node)
{
  const double row_height = stk_canvas_get_row_height (self);
  const double top = self->tree->nodes[node].depth * row_height;

  stk_canvas_reveal (self, top - row_height, top + 2 * row_height);
}

static void
walk_to (StkFlameGraph *self, StkNodeId node)
{
  stk_flame_zoom_reveal (&self->zoom, self->tree, node);
  reveal_row (self, node);
  select_node (self, node);
}

static gboolean
key (StkCanvas *canvas, guint keyval, GdkModifierType modifiers)
{
  StkFlameGraph *self = STK_FLAME_VIEW (canvas);
  gboolean is_arrow = keyval >= GDK_KEY_Home && keyval <= GDK_KEY_Down;

  if (self->tree == NULL)
    return FALSE;

  if (is_arrow && (modifiers & GDK_CONTROL_MASK) == 0)
    walk_to (self, find_neighbour (self->tree, self->selected, keyval));
  else if (keyval == GDK_KEY_asterisk || keyval == GDK_KEY_KP_Multiply)
    walk_to (self, stk_find_hottest_end (self->tree, self->selected));
  else if ((keyval == GDK_KEY_Return || keyval == GDK_KEY_KP_Enter)
           && self->selected != STK_NODE_NONE)
    stk_flame_zoom_enter (&self->zoom, self->tree, self->selected);
  else if (keyval != GDK_KEY_Escape || !stk_flame_zoom_leave (&self->zoom, self->tree))
    return FALSE;

  stk_canvas_redraw (self);
  return TRUE;
}

static gboolean
prepare_menu (StkCanvas *canvas, const StkPoint *point, StkPoint *place)
{
  StkFlameGraph *self = STK_FLAME_VIEW (canvas);

  if (point != NULL)
    select_node (self, pick (self, *point));
  else if (self->selected != STK_NODE_NONE)
    {
      graphene_rect_t rect = get_node_rect (self, self->selected);

      *place = (StkPoint){ rect.origin.x + rect.size.width / 2, rect.origin.y + rect.size.height };
    }

  return self->selected != STK_NODE_NONE;
}

static void
copy_stack_action (GtkWidget *widget, const char *name, GVariant *parameter)
{
  StkFlameGraph *self = STK_FLAME_VIEW (widget);
  g_autofree char *stack = NULL;

  if (self->selected == STK_NODE_NONE)
    return;

  stack = stk_describe_node_stack (self->tree, self->selected);
  stk_widget_copy_text (widget, stack);
}

static void
viewport_changed (StkCanvas *canvas)
{
  StkFlameGraph *self = STK_FLAME_VIEW (canvas);
  double n_rows = self->tree != NULL ? self->tree->max_depth + 1.0 : 0;

  stk_canvas_set_content_height (self, n_rows * stk_canvas_get_row_height (self));
}

static void
select_chosen (StkFlameGraph *self)
{
  StkFunctionId function = stk_panel_get_state (self)->function;

  self->must_find_chosen = FALSE;
  if (self->tree == NULL || (self->selected != STK_NODE_NONE && is_chosen (self, self->selected)))
    return;

  self->selected = function != 0 && self->tree->baseline == NULL
                       ? stk_find_heaviest_call (self->tree, function)
                       : STK_NODE_ROOT;
  if (self->selected != STK_NODE_ROOT)
    reveal_row (self, self->selected);
  else
    self->selected = STK_NODE_NONE;
}

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  StkFlameGraph *self = STK_FLAME_VIEW (panel);
  const StkSearchedTree *result = answer->result;
  const StkCallTree *old = self->tree;
  gboolean exact = FALSE;

  self->tree = result != NULL && result->tree->n_nodes > 1 ? result->tree : NULL;
  if (self->selected != STK_NODE_NONE && self->tree != NULL)
    self->selected = stk_call_tree_find_same (self->tree, old, self->selected, &exact);
  if (!exact)
    self->selected = STK_NODE_NONE;
  self->hovered = STK_NODE_NONE;
  stk_flame_zoom_carry_over (&self->zoom, old, self->tree);

  if (previous != NULL && !stk_selection_equal_transforms (previous->selection, answer->selection))
    stk_canvas_reveal (self, 0, 0);
  viewport_changed (STK_CANVAS (self));
  if (self->must_find_chosen || (!exact && answer->baseline == NULL))
    select_chosen (self);
  update_status (self);
  stk_canvas_redraw (self);
}

static void
changed (StkPanel *panel, StkChange change)
{
  StkFlameGraph *self = STK_FLAME_VIEW (panel);

  if ((change & STK_CHANGE_FUNCTION) == 0 || self->is_choosing)
    return;

  if ((change & STK_PANEL_GET_CLASS (self)->interests) != 0)
    self->must_find_chosen = TRUE;
  else
    select_chosen (self);
  update_status (self);
  stk_canvas_redraw (self);
}

static void
stk_flame_view_finalize (GObject *object)
{
  stk_flame_zoom_clear (&STK_FLAME_VIEW (object)->zoom);

  G_OBJECT_CLASS (stk_flame_view_parent_class)->finalize (object);
}

static void
stk_flame_view_class_init (StkFlameGraphClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);
  StkPanelClass *panel_class = STK_PANEL_CLASS (klass);
  StkCanvasClass *canvas_class = STK_CANVAS_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = stk_flame_view_finalize;

  /* The page decides whether it is a comparison. */
  panel_class->interests = STK_CHANGE_VALUES | STK_CHANGE_SEARCH | STK_CHANGE_PLACE;
  panel_class->question = &stk_searched_tree_question;
  panel_class->answered = answered;
  panel_class->changed = changed;

  canvas_class->draw = draw;
  canvas_class->draw_overlay = draw_overlay;
  canvas_class->viewport_changed = viewport_changed;
  canvas_class->zoom = zoom;
  canvas_class->hover = hover;
  canvas_class->describe = describe;
  canvas_class->click = click;
  canvas_class->key = key;
  canvas_class->prepare_menu = prepare_menu;

  gtk_widget_class_install_action (widget_class, "view.copy-stack", NULL, copy_stack_action);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_c, GDK_CONTROL_MASK | GDK_SHIFT_MASK,
                                       "view.copy-stack", NULL);
}

static void
stk_flame_view_init (StkFlameGraph *self)
{
  stk_flame_zoom_init (&self->zoom);
  self->selected = self->hovered = STK_NODE_NONE;
  stk_widget_set_accessible_name (self, _ ("Flame Graph"));
}
