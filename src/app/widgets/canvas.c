#include "config.h"

#include "app/widgets/canvas.h"

#include <math.h>

#include "app/widgets/helpers.h"

#define ZOOM_STEP 1.4
#define PAN_STEP 60
#define DRAG_THRESHOLD 4
#define ROW_PADDING 3
#define STATUS_PADDING 8
#define PLOT_MARGIN 12

typedef struct
{
  GtkAdjustment *scroll;
  GtkWidget *scrollbar;
  GskRenderNode *picture;
  char *status;
  double content_height;
  guint n_legend_lines;
  int row_height; /* 0 until it is measured */
  StkPoint size;

  StkPoint pointer;
  gboolean has_pointer;
  gboolean is_dragging;
  StkPoint drag_offset; /* at the last update */
  double pinch_scale;
} StkCanvasPrivate;

G_DEFINE_ABSTRACT_TYPE_WITH_PRIVATE (StkCanvas, stk_canvas, STK_TYPE_PANEL)

static StkCanvasPrivate *
get_private (gpointer self)
{
  return stk_canvas_get_instance_private (self);
}

void
stk_canvas_redraw (gpointer self)
{
  g_clear_pointer (&get_private (self)->picture, gsk_render_node_unref);
  gtk_widget_queue_draw (self);
}

int
stk_canvas_get_row_height (gpointer self)
{
  StkCanvasPrivate *priv = get_private (self);

  if (priv->row_height == 0)
    priv->row_height = stk_widget_get_line_height (self) + ROW_PADDING;
  return priv->row_height;
}

static int
get_status_height (gpointer self)
{
  return stk_canvas_get_row_height (self) * (int) MAX (get_private (self)->n_legend_lines, 1) + 4;
}

double
stk_canvas_get_width (gpointer self)
{
  return MAX (gtk_widget_get_width (self), 1);
}

double
stk_canvas_get_height (gpointer self)
{
  return MAX (gtk_widget_get_height (self) - get_status_height (self), 1);
}

graphene_rect_t
stk_canvas_get_plot (gpointer self)
{
  const double width = stk_canvas_get_width (self), row_height = stk_canvas_get_row_height (self);
  const double titles =
      round (MIN (CLAMP (width * 0.16, 7 * row_height, 10 * row_height), width * 0.3));
  const double ruler = row_height + 5;

  return *STK_RECT (titles, ruler, MAX (width - titles - PLOT_MARGIN, 1),
                    MAX (stk_canvas_get_height (self) - ruler, 1));
}

void
stk_canvas_set_legend_lines (gpointer self, guint n_lines)
{
  if (n_lines == get_private (self)->n_legend_lines)
    return;
  get_private (self)->n_legend_lines = n_lines;
  gtk_widget_queue_resize (self);
  stk_canvas_redraw (self);
}

static void
update_scroll_range (gpointer self)
{
  StkCanvasPrivate *priv = get_private (self);
  double height = stk_canvas_get_height (self);

  gtk_adjustment_configure (priv->scroll, gtk_adjustment_get_value (priv->scroll), 0,
                            MAX (priv->content_height, height), stk_canvas_get_row_height (self),
                            height * 0.9, height);
  gtk_widget_set_child_visible (priv->scrollbar, priv->content_height > height);
}

void
stk_canvas_set_content_height (gpointer self, double height)
{
  if (height == get_private (self)->content_height)
    return;

  get_private (self)->content_height = height;
  gtk_widget_queue_allocate (self);
}

int
stk_canvas_get_wanted_height (gpointer self)
{
  return (int) MIN (get_private (self)->content_height, G_MAXINT16) + get_status_height (self);
}

double
stk_canvas_get_scroll (gpointer self)
{
  return round (gtk_adjustment_get_value (get_private (self)->scroll));
}

static void
scroll_by (gpointer self, double distance)
{
  GtkAdjustment *scroll = get_private (self)->scroll;

  gtk_adjustment_set_value (scroll, gtk_adjustment_get_value (scroll) + distance);
}

void
stk_canvas_reveal (gpointer self, double top, double bottom)
{
  update_scroll_range (self);
  gtk_adjustment_clamp_page (get_private (self)->scroll, top, bottom);
}

void
stk_canvas_set_status (gpointer self, char *text)
{
  StkCanvasPrivate *priv = get_private (self);
  g_autofree char *old = priv->status;

  priv->status = text != NULL ? text : g_strdup ("");
  if (g_strcmp0 (old, priv->status) == 0)
    return;

  gtk_accessible_update_property (self, GTK_ACCESSIBLE_PROPERTY_DESCRIPTION, priv->status, -1);
  gtk_widget_queue_draw (self);
}

const char *
stk_canvas_get_status (gpointer self)
{
  return get_private (self)->status;
}

static void
viewport_changed (StkCanvas *self)
{
  stk_canvas_redraw (self);
  if (STK_CANVAS_GET_CLASS (self)->viewport_changed != NULL
      && gtk_widget_get_mapped (GTK_WIDGET (self)))
    STK_CANVAS_GET_CLASS (self)->viewport_changed (self);
}

static void
zoom (StkCanvas *self, double x, double factor, double shift)
{
  STK_CANVAS_GET_CLASS (self)->zoom (self, x, factor, shift);
}

static void
hover (StkCanvas *self, const StkPoint *pointer)
{
  StkCanvasPrivate *priv = get_private (self);

  priv->has_pointer = pointer != NULL && pointer->y < stk_canvas_get_height (self);
  if (pointer != NULL)
    priv->pointer = *pointer;
  if (STK_CANVAS_GET_CLASS (self)->hover != NULL && gtk_widget_get_mapped (GTK_WIDGET (self)))
    STK_CANVAS_GET_CLASS (self)->hover (self, priv->has_pointer ? pointer : NULL);
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static void
motion_cb (StkCanvas *self, double x, double y)
{
  StkCanvasPrivate *priv = get_private (self);

  /* GTK repeats the last motion after each layout, which must not undo what a key just said. */
  if (!priv->has_pointer || x != priv->pointer.x || y != priv->pointer.y)
    hover (self, &(StkPoint){ x, y });
}

static void
leave_cb (StkCanvas *self)
{
  hover (self, NULL);
}

static gboolean
scroll_cb (StkCanvas *self, double dx, double dy, GtkEventControllerScroll *controller)
{
  GdkModifierType modifiers =
      gtk_event_controller_get_current_event_state (GTK_EVENT_CONTROLLER (controller));
  double steps = gtk_event_controller_scroll_get_unit (controller) == GDK_SCROLL_UNIT_WHEEL
                     ? 1
                     : 2.0 / PAN_STEP;

  if ((modifiers & GDK_CONTROL_MASK) != 0)
    zoom (self, get_private (self)->pointer.x, pow (ZOOM_STEP, dy * steps), 0);
  else if ((modifiers & GDK_SHIFT_MASK) != 0 || fabs (dx) > fabs (dy))
    zoom (self, 0, 1, (dx + dy) * steps * PAN_STEP);
  else
    scroll_by (self, dy * steps * PAN_STEP);

  return GDK_EVENT_STOP;
}

static void
pinch_begin_cb (StkCanvas *self)
{
  get_private (self)->pinch_scale = 1;
}

static void
pinch_cb (StkCanvas *self, double scale, GtkGesture *gesture)
{
  StkCanvasPrivate *priv = get_private (self);
  StkPoint center;

  if (scale > 0 && gtk_gesture_get_bounding_box_center (gesture, &center.x, &center.y))
    zoom (self, center.x, priv->pinch_scale / scale, 0);
  priv->pinch_scale = scale;
}

static void
open_menu (StkCanvas *self, const StkPoint *point)
{
  StkCanvasClass *klass = STK_CANVAS_GET_CLASS (self);
  StkPoint place = point != NULL ? *point : (StkPoint){ 0 };

  if (klass->prepare_menu != NULL && klass->prepare_menu (self, point, &place))
    stk_widget_open_context_menu (GTK_WIDGET (self), place.x, place.y, TRUE);
}

static void
pressed_cb (StkCanvas *self, int n_press, double x, double y, GtkGestureSingle *gesture)
{
  get_private (self)->is_dragging = FALSE;
  gtk_widget_grab_focus (GTK_WIDGET (self));
  if (gtk_gesture_single_get_current_button (gesture) == GDK_BUTTON_SECONDARY)
    {
      gtk_gesture_set_state (GTK_GESTURE (gesture), GTK_EVENT_SEQUENCE_CLAIMED);
      open_menu (self, &(StkPoint){ x, y });
      gtk_event_controller_reset (GTK_EVENT_CONTROLLER (gesture));
    }
}

static void
released_cb (StkCanvas *self, int n_press, double x, double y, GtkGestureSingle *gesture)
{
  StkCanvasClass *klass = STK_CANVAS_GET_CLASS (self);

  if (klass->click != NULL && !get_private (self)->is_dragging && y < stk_canvas_get_height (self)
      && gtk_gesture_single_get_current_button (gesture) == GDK_BUTTON_PRIMARY)
    klass->click (self, (StkPoint){ x, y }, n_press,
                  gtk_event_controller_get_current_event_state (GTK_EVENT_CONTROLLER (gesture)));
}

static void
drag_begin_cb (StkCanvas *self)
{
  get_private (self)->drag_offset = (StkPoint){ 0 };
}

static void
drag_update_cb (StkCanvas *self, double dx, double dy, GtkGestureDrag *gesture)
{
  StkCanvasPrivate *priv = get_private (self);
  StkCanvasClass *klass = STK_CANVAS_GET_CLASS (self);
  guint button = gtk_gesture_single_get_current_button (GTK_GESTURE_SINGLE (gesture));
  StkPoint start;

  if (button == GDK_BUTTON_SECONDARY || (!priv->is_dragging && hypot (dx, dy) < DRAG_THRESHOLD))
    return;

  gtk_gesture_drag_get_start_point (gesture, &start.x, &start.y);
  if (klass->drag != NULL && button == GDK_BUTTON_PRIMARY)
    klass->drag (self, start, (StkPoint){ start.x + dx, start.y + dy }, !priv->is_dragging);
  else
    {
      zoom (self, 0, 1, priv->drag_offset.x - dx);
      scroll_by (self, priv->drag_offset.y - dy);
    }
  priv->is_dragging = TRUE;
  priv->drag_offset = (StkPoint){ dx, dy };
}

static gboolean
move_by_key (StkCanvas *self, guint keyval, GdkModifierType modifiers)
{
  double middle = stk_canvas_get_width (self) / 2;

  if (keyval == GDK_KEY_plus || keyval == GDK_KEY_equal || keyval == GDK_KEY_KP_Add)
    zoom (self, middle, 1 / ZOOM_STEP, 0);
  else if (keyval == GDK_KEY_minus || keyval == GDK_KEY_KP_Subtract)
    zoom (self, middle, ZOOM_STEP, 0);
  else if (keyval == GDK_KEY_0 || keyval == GDK_KEY_KP_0)
    zoom (self, middle, G_MAXFLOAT, 0);
  else if (keyval == GDK_KEY_Left || keyval == GDK_KEY_Right)
    zoom (self, 0, 1, keyval == GDK_KEY_Left ? -PAN_STEP : PAN_STEP);
  else if (keyval == GDK_KEY_Up || keyval == GDK_KEY_Down)
    scroll_by (self, keyval == GDK_KEY_Up ? -PAN_STEP : PAN_STEP);
  else if (keyval == GDK_KEY_Page_Up || keyval == GDK_KEY_Page_Down)
    scroll_by (self, (keyval == GDK_KEY_Page_Up ? -0.9 : 0.9) * stk_canvas_get_height (self));
  else if (keyval == GDK_KEY_Menu || (keyval == GDK_KEY_F10 && (modifiers & GDK_SHIFT_MASK) != 0))
    open_menu (self, NULL);
  else
    return FALSE;

  return TRUE;
}

static gboolean
key_pressed_cb (StkCanvas *self, guint keyval, guint keycode, GdkModifierType modifiers)
{
  StkCanvasClass *klass = STK_CANVAS_GET_CLASS (self);

  if ((modifiers & GDK_ALT_MASK) != 0 || !gtk_widget_is_focus (GTK_WIDGET (self)))
    return FALSE;

  return (klass->key != NULL && klass->key (self, keyval, modifiers))
         || move_by_key (self, keyval, modifiers);
}

static gboolean
stk_canvas_query_tooltip (GtkWidget *widget, int x, int y, gboolean keyboard, GtkTooltip *tooltip)
{
  StkCanvasClass *klass = STK_CANVAS_GET_CLASS (widget);
  g_autoptr (GString) markup = g_string_new (NULL);

  if (keyboard || klass->describe == NULL || y >= stk_canvas_get_height (widget)
      || GTK_IS_POPOVER (gtk_widget_get_last_child (widget)))
    return FALSE;

  klass->describe (STK_CANVAS (widget), (StkPoint){ x, y }, markup);
  gtk_tooltip_set_markup (tooltip, markup->str);
  gtk_tooltip_set_tip_area (tooltip, &(GdkRectangle){ x - 8, y - 8, 16, 24 });
  return markup->len > 0;
}

static void
paint_status (StkCanvas *self, const StkPainter *painter)
{
  const char *status = get_private (self)->status;
  const graphene_rect_t *rect =
      STK_RECT (STATUS_PADDING, painter->height + 1, painter->width - 2 * STATUS_PADDING,
                get_status_height (self) - 1);

  stk_paint_rect (painter, stk_rgba_fade (painter->text_color, 0.12f),
                  STK_RECT (0, painter->height, painter->width, 1));
  if (*status == '\0' && STK_CANVAS_GET_CLASS (self)->draw_legend != NULL)
    STK_CANVAS_GET_CLASS (self)->draw_legend (self, painter, rect);
  else
    stk_paint_text (painter, status, 0, rect);
}

static void
stk_canvas_snapshot (GtkWidget *widget, GtkSnapshot *snapshot)
{
  StkCanvas *self = STK_CANVAS (widget);
  StkCanvasPrivate *priv = get_private (self);
  StkCanvasClass *klass = STK_CANVAS_GET_CLASS (self);
  StkPainter painter = stk_painter_begin (widget, snapshot);

  painter.height = (float) stk_canvas_get_height (self);
  if (priv->picture == NULL)
    {
      StkPainter recorder = painter;

      recorder.snapshot = gtk_snapshot_new ();
      klass->draw (self, &recorder);
      priv->picture = gtk_snapshot_free_to_node (recorder.snapshot);
    }

  gtk_snapshot_push_clip (snapshot, STK_RECT (0, 0, painter.width, painter.height));
  if (priv->picture != NULL)
    gtk_snapshot_append_node (snapshot, priv->picture);
  if (klass->draw_overlay != NULL)
    klass->draw_overlay (self, &painter, priv->has_pointer ? &priv->pointer : NULL);
  gtk_snapshot_pop (snapshot);

  paint_status (self, &painter);
  gtk_widget_snapshot_child (widget, priv->scrollbar, snapshot);
}

static void
stk_canvas_measure (GtkWidget *widget,
                    GtkOrientation orientation,
                    int for_size,
                    int *minimum,
                    int *natural,
                    int *minimum_baseline,
                    int *natural_baseline)
{
  gtk_widget_measure (get_private (widget)->scrollbar, orientation, -1, minimum, NULL, NULL, NULL);
  *minimum += orientation == GTK_ORIENTATION_VERTICAL ? get_status_height (widget) : 200;
  *natural = *minimum;
}

static void
stk_canvas_size_allocate (GtkWidget *widget, int width, int height, int baseline)
{
  StkCanvasPrivate *priv = get_private (widget);
  GtkWidget *child = gtk_widget_get_first_child (widget);
  int bar_width;

  update_scroll_range (widget);
  gtk_widget_measure (priv->scrollbar, GTK_ORIENTATION_HORIZONTAL, -1, &bar_width, NULL, NULL,
                      NULL);
  gtk_widget_size_allocate (
      priv->scrollbar,
      &(GtkAllocation){ width - bar_width, 0, bar_width, (int) stk_canvas_get_height (widget) },
      -1);

  for (; child != NULL; child = gtk_widget_get_next_sibling (child))
    if (GTK_IS_POPOVER (child))
      gtk_popover_present (GTK_POPOVER (child));

  if (width != priv->size.x || height != priv->size.y)
    {
      priv->size = (StkPoint){ width, height };
      viewport_changed (STK_CANVAS (widget));
    }
}

static void
restyle (StkCanvas *self)
{
  get_private (self)->row_height = 0;
  stk_widget_forget_text (GTK_WIDGET (self));
  viewport_changed (self);
}

static void
stk_canvas_system_setting_changed (GtkWidget *widget, GtkSystemSetting setting)
{
  GTK_WIDGET_CLASS (stk_canvas_parent_class)->system_setting_changed (widget, setting);
  restyle (STK_CANVAS (widget));
}

static void
stk_canvas_map (GtkWidget *widget)
{
  GTK_WIDGET_CLASS (stk_canvas_parent_class)->map (widget);
  restyle (STK_CANVAS (widget));
}

static void
stk_canvas_finalize (GObject *object)
{
  StkCanvasPrivate *priv = get_private (object);

  g_clear_pointer (&priv->picture, gsk_render_node_unref);
  g_clear_object (&priv->scroll);
  g_free (priv->status);

  G_OBJECT_CLASS (stk_canvas_parent_class)->finalize (object);
}

static void
stk_canvas_class_init (StkCanvasClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = stk_canvas_finalize;
  widget_class->map = stk_canvas_map;
  widget_class->measure = stk_canvas_measure;
  widget_class->size_allocate = stk_canvas_size_allocate;
  widget_class->snapshot = stk_canvas_snapshot;
  widget_class->query_tooltip = stk_canvas_query_tooltip;
  widget_class->system_setting_changed = stk_canvas_system_setting_changed;

  gtk_widget_class_set_css_name (widget_class, "canvas");
  gtk_widget_class_set_accessible_role (widget_class, GTK_ACCESSIBLE_ROLE_IMG);
}

#define CALL(signal, handler) "swapped-signal::" signal, G_CALLBACK (handler), self

static void
stk_canvas_init (StkCanvas *self)
{
  StkCanvasPrivate *priv = get_private (self);
  GtkWidget *widget = GTK_WIDGET (self);
  gpointer controllers[] = {
    g_object_connect (gtk_event_controller_motion_new (), CALL ("motion", motion_cb),
                      CALL ("leave", leave_cb), NULL),
    g_object_connect (gtk_event_controller_scroll_new (GTK_EVENT_CONTROLLER_SCROLL_BOTH_AXES),
                      CALL ("scroll", scroll_cb), NULL),
    g_object_connect (gtk_gesture_zoom_new (), CALL ("begin", pinch_begin_cb),
                      CALL ("scale-changed", pinch_cb), NULL),
    g_object_connect (g_object_new (GTK_TYPE_GESTURE_CLICK, "button", 0, NULL),
                      CALL ("pressed", pressed_cb), CALL ("released", released_cb), NULL),
    g_object_connect (g_object_new (GTK_TYPE_GESTURE_DRAG, "button", 0, NULL),
                      CALL ("drag-begin", drag_begin_cb), CALL ("drag-update", drag_update_cb),
                      NULL),
    g_object_connect (gtk_event_controller_key_new (), CALL ("key-pressed", key_pressed_cb), NULL),
  };

  for (guint i = 0; i < G_N_ELEMENTS (controllers); i++)
    gtk_widget_add_controller (widget, controllers[i]);

  priv->status = g_strdup ("");
  priv->scroll = g_object_ref_sink (gtk_adjustment_new (0, 0, 0, 0, 0, 0));
  priv->scrollbar = gtk_scrollbar_new (GTK_ORIENTATION_VERTICAL, priv->scroll);
  gtk_widget_add_css_class (priv->scrollbar, "overlay-indicator");
  gtk_widget_set_parent (priv->scrollbar, widget);
  g_signal_connect_object (priv->scroll, "value-changed", G_CALLBACK (viewport_changed), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (adw_style_manager_get_default (), "notify", G_CALLBACK (restyle), self,
                           G_CONNECT_SWAPPED);

  gtk_widget_add_css_class (widget, "view");
  gtk_widget_set_focusable (widget, TRUE);
  gtk_widget_set_has_tooltip (widget, TRUE);
}
