/* The base of the panels that draw a picture which scrolls downwards and zooms sideways.
 *
 * It turns the wheel, the touchpad, drags and keys into zooming and panning, and keeps the drawn
 * picture, so that following the pointer costs only the overlay. A line of text below the picture
 * says what is under the pointer, and is also the accessible description.
 */
#pragma once

#include "app/widgets/painter.h"
#include "app/widgets/panel.h"

#define STK_TYPE_CANVAS (stk_canvas_get_type ())
G_DECLARE_DERIVABLE_TYPE (StkCanvas, stk_canvas, STK, CANVAS, StkPanel)

/* Places are in the widget's coordinates. All but draw and zoom may be NULL. */
struct _StkCanvasClass
{
  StkPanelClass parent_class;

  void (*draw) (StkCanvas *self, const StkPainter *painter);
  /* @pointer is NULL while it is elsewhere. */
  void (*draw_overlay) (StkCanvas *self, const StkPainter *painter, const StkPoint *pointer);
  /* In the status line, while that has no text. */
  void (*draw_legend) (StkCanvas *self, const StkPainter *painter, const graphene_rect_t *rect);
  /* The size, the style or the scrolled position has changed. */
  void (*viewport_changed) (StkCanvas *self);

  /* Scales what is in sight by @factor about @x, then moves it by @shift pixels. */
  void (*zoom) (StkCanvas *self, double x, double factor, double shift);
  void (*hover) (StkCanvas *self, const StkPoint *pointer);
  /* Appends the markup of a tooltip, if there is one. */
  void (*describe) (StkCanvas *self, StkPoint point, GString *markup);
  void (*click) (StkCanvas *self, StkPoint point, int n_press, GdkModifierType modifiers);
  /* For the first button, which pans if this is NULL. */
  void (*drag) (StkCanvas *self, StkPoint start, StkPoint point, gboolean is_first);
  gboolean (*key) (StkCanvas *self, guint keyval, GdkModifierType modifiers);
  /* Chooses what is at @point, or with NULL sets @place to where the chosen thing is. Returns
   * whether there is a menu to show.
   */
  gboolean (*prepare_menu) (StkCanvas *self, const StkPoint *point, StkPoint *place);
};

void stk_canvas_redraw (gpointer self);

/* The size of the picture's visible part. */
double stk_canvas_get_width (gpointer self);
double stk_canvas_get_height (gpointer self);
/* The height of a row with one line of text. */
int stk_canvas_get_row_height (gpointer self);

/* Where time runs from left to right, below a ruler. The timeline and the chart both use it, and so
 * line up.
 */
graphene_rect_t stk_canvas_get_plot (gpointer self);

/* Makes room for a legend of more than one line. */
void stk_canvas_set_legend_lines (gpointer self, guint n_lines);
void stk_canvas_set_content_height (gpointer self, double height);
/* The height at which the widget would need no scrolling. */
int stk_canvas_get_wanted_height (gpointer self);
double stk_canvas_get_scroll (gpointer self);
/* Scrolls as little as shows the content from @top to @bottom. */
void stk_canvas_reveal (gpointer self, double top, double bottom);

/* Takes @text. */
void stk_canvas_set_status (gpointer self, char *text);
const char *stk_canvas_get_status (gpointer self);
