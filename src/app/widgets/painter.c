#include "config.h"

#include "app/widgets/painter.h"

#include <glib/gi18n.h>
#include <math.h>
#include <string.h>

#include "analysis/query/names.h"
#include "analysis/query/units.h"

#define DIM_ALPHA 0.6f
#define CORNER_RADIUS 3
#define MAX_CACHED_LAYOUTS 3000
#define MAX_WHOLE_TEXT_BYTES 300
#define WIDTH_STEP 6 /* so that a box that changes a little keeps its layout */
#define MIN_LABEL_WIDTH 32
#define TICK_SPACING 4 /* in heights of the ruler */
#define LAYOUTS_KEY "stk-layouts"

gboolean
stk_style_is_dark (void)
{
  return adw_style_manager_get_dark (adw_style_manager_get_default ());
}

StkPainter
stk_painter_begin (GtkWidget *widget, GtkSnapshot *snapshot)
{
  return (StkPainter){
    .widget = widget,
    .snapshot = snapshot,
    .width = (float) gtk_widget_get_width (widget),
    .height = (float) gtk_widget_get_height (widget),
    .dark = stk_style_is_dark (),
    .text_color = stk_compat_get_text_color (widget),
    .accent_color = stk_compat_get_accent_color (widget),
  };
}

GdkRGBA
stk_rgba (StkColor color, float alpha)
{
  return (GdkRGBA){ color.red, color.green, color.blue, alpha };
}

GdkRGBA
stk_rgba_fade (GdkRGBA color, float alpha)
{
  color.alpha *= alpha;
  return color;
}

void
stk_paint_rect (const StkPainter *self, GdkRGBA color, const graphene_rect_t *rect)
{
  if (rect->size.width > 0 && rect->size.height > 0)
    gtk_snapshot_append_color (self->snapshot, &color, rect);
}

void
stk_paint_rounded (const StkPainter *self, GdkRGBA color, const graphene_rect_t *rect)
{
  GskRoundedRect shape;

  if (rect->size.width <= 0 || rect->size.height <= 0)
    return;

  gsk_rounded_rect_init_from_rect (
      &shape, rect, fminf (CORNER_RADIUS, fminf (rect->size.width, rect->size.height) / 2));
  gtk_snapshot_push_rounded_clip (self->snapshot, &shape);
  stk_paint_rect (self, color, rect);
  gtk_snapshot_pop (self->snapshot);
}

void
stk_paint_outline (const StkPainter *self, GdkRGBA color, float width, const graphene_rect_t *rect)
{
  GskRoundedRect shape;

  if (rect->size.width <= 2 * width || rect->size.height <= 2 * width)
    {
      stk_paint_rect (self, color, rect);
      return;
    }

  gsk_rounded_rect_init_from_rect (&shape, rect, 0);
  gtk_snapshot_append_border (self->snapshot, &shape, (float[]){ width, width, width, width },
                              (GdkRGBA[]){ color, color, color, color });
}

void
stk_widget_forget_text (GtkWidget *widget)
{
  g_object_set_data (G_OBJECT (widget), LAYOUTS_KEY, NULL);
}

static GHashTable *
get_layouts (GtkWidget *widget)
{
  GHashTable *layouts = g_object_get_data (G_OBJECT (widget), LAYOUTS_KEY);

  if (layouts == NULL || g_hash_table_size (layouts) > MAX_CACHED_LAYOUTS)
    {
      layouts = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_object_unref);
      g_object_set_data_full (G_OBJECT (widget), LAYOUTS_KEY, layouts,
                              (GDestroyNotify) g_hash_table_unref);
    }

  return layouts;
}

static PangoLayout *
create_layout (GtkWidget *widget, const char *text, StkTextFlags flags)
{
  PangoLayout *layout = gtk_widget_create_pango_layout (widget, text);
  g_autoptr (PangoAttrList) attributes = pango_attr_list_new ();

  if ((flags & STK_TEXT_BOLD) != 0)
    pango_attr_list_insert (attributes, pango_attr_weight_new (PANGO_WEIGHT_BOLD));
  if ((flags & STK_TEXT_ITALIC) != 0)
    pango_attr_list_insert (attributes, pango_attr_style_new (PANGO_STYLE_ITALIC));
  pango_layout_set_attributes (layout, attributes);
  pango_layout_set_auto_dir (layout, FALSE);
  return layout;
}

static PangoLayout *
create_fitted_layout (GtkWidget *widget, const char *text, StkTextFlags flags, int width)
{
  /* Narrower than any font's average, so that Pango makes the last cut. */
  const int least_character_width = 4;
  const int usual_character_width = MAX (stk_widget_get_line_height (widget) * 3 / 8, 1);
  g_autofree char *shorter = (flags & STK_TEXT_FUNCTION) != 0
                                 ? stk_name_shorten (text, width / usual_character_width + 1)
                                 : stk_text_ellipsize (text, width / least_character_width + 1);
  PangoLayout *layout = create_layout (widget, shorter, flags);

  pango_layout_set_width (layout, width * PANGO_SCALE);
  pango_layout_set_ellipsize (layout, PANGO_ELLIPSIZE_END);
  return layout;
}

/* A @width of 0 is for the whole text. */
static PangoLayout *
get_layout (GtkWidget *widget, const char *text, StkTextFlags flags, int width)
{
  GHashTable *layouts = get_layouts (widget);
  g_autofree char *key = g_strdup_printf ("%x %x %.1000s", flags, width, text);
  PangoLayout *layout = g_hash_table_lookup (layouts, key);

  if (layout == NULL)
    {
      layout = width > 0 ? create_fitted_layout (widget, text, flags, width)
                         : create_layout (widget, text, flags);
      g_hash_table_insert (layouts, g_steal_pointer (&key), layout);
    }

  return layout;
}

int
stk_widget_get_line_height (GtkWidget *widget)
{
  g_autoptr (PangoLayout) layout = gtk_widget_create_pango_layout (widget, "");
  int height;

  pango_layout_get_pixel_size (layout, NULL, &height);
  return height;
}

int
stk_painter_measure (const StkPainter *self, const char *text)
{
  int width;

  pango_layout_get_pixel_size (get_layout (self->widget, text, 0, 0), &width, NULL);
  return width;
}

static GdkRGBA
choose_text_color (const StkPainter *self, StkTextFlags flags)
{
  GdkRGBA color = self->text_color;

  if ((flags & STK_TEXT_ON_COLOR) != 0)
    color = self->dark ? (GdkRGBA){ 1, 1, 1, 0.95f } : (GdkRGBA){ 0, 0, 0, 0.85f };

  return (flags & STK_TEXT_DIM) != 0 ? stk_rgba_fade (color, DIM_ALPHA) : color;
}

float
stk_paint_text (const StkPainter *self,
                const char *text,
                StkTextFlags flags,
                const graphene_rect_t *rect)
{
  const StkTextFlags shape = flags & (STK_TEXT_BOLD | STK_TEXT_ITALIC | STK_TEXT_FUNCTION);
  const int room = (int) rect->size.width;
  GdkRGBA color = choose_text_color (self, flags);
  PangoLayout *layout = NULL;
  int width = G_MAXINT, height;
  float x = rect->origin.x;

  if (room < WIDTH_STEP || text == NULL || *text == '\0')
    return 0;

  if (strnlen (text, MAX_WHOLE_TEXT_BYTES) < (gsize) MIN (room / 3, MAX_WHOLE_TEXT_BYTES))
    {
      layout = get_layout (self->widget, text, shape, 0);
      pango_layout_get_pixel_size (layout, &width, &height);
    }
  if (width > room)
    {
      layout = get_layout (self->widget, text, shape, room - room % WIDTH_STEP);
      pango_layout_get_pixel_size (layout, &width, &height);
    }

  if ((flags & STK_TEXT_END) != 0)
    x += (float) (room - width);
  else if ((flags & STK_TEXT_CENTER) != 0)
    x += (float) (room - width) / 2;

  gtk_snapshot_save (self->snapshot);
  gtk_snapshot_translate (
      self->snapshot,
      &GRAPHENE_POINT_INIT (roundf (x),
                            roundf (rect->origin.y + (rect->size.height - (float) height) / 2)));
  gtk_snapshot_append_layout (self->snapshot, layout, &color);
  gtk_snapshot_restore (self->snapshot);
  return (float) width;
}

void
stk_paint_empty (const StkPainter *self)
{
  stk_paint_text (self, _ ("Nothing in this selection"), STK_TEXT_CENTER | STK_TEXT_DIM,
                  STK_RECT (0, 0, self->width, self->height));
}

void
stk_paint_expander (const StkPainter *self, gboolean is_open, float x, float y)
{
  GdkRGBA color = stk_rgba_fade (self->text_color, 0.8f);
  g_autoptr (GtkIconPaintable) icon = gtk_icon_theme_lookup_icon (
      gtk_icon_theme_get_for_display (gtk_widget_get_display (self->widget)),
      is_open ? "pan-down-symbolic" : "pan-end-symbolic", NULL, 16,
      gtk_widget_get_scale_factor (self->widget), GTK_TEXT_DIR_LTR, 0);

  gtk_snapshot_save (self->snapshot);
  gtk_snapshot_translate (self->snapshot, &GRAPHENE_POINT_INIT (x, floorf (y) - 8));
  gtk_symbolic_paintable_snapshot_symbolic (GTK_SYMBOLIC_PAINTABLE (icon), self->snapshot, 16, 16,
                                            &color, 1);
  gtk_snapshot_restore (self->snapshot);
}

void
stk_paint_range (const StkPainter *self, graphene_rect_t range, float top)
{
  const GdkRGBA veil =
      self->dark ? (GdkRGBA){ 0.12f, 0.12f, 0.12f, 0.6f } : (GdkRGBA){ 1, 1, 1, 0.6f };
  const float left = range.origin.x, right = left + range.size.width;

  stk_paint_rect (self, veil, STK_RECT (0, top, left, self->height));
  stk_paint_rect (self, veil, STK_RECT (right, top, self->width - right, self->height));
  stk_paint_rect (self, stk_rgba_fade (self->accent_color, 0.25f),
                  STK_RECT (left, 0, right - left, top));
  stk_paint_rect (self, self->accent_color, STK_RECT (left - 1, 0, 2, self->height));
  stk_paint_rect (self, self->accent_color, STK_RECT (right - 1, 0, 2, self->height));
}

void
stk_paint_ruler (const StkPainter *self, StkTimeRange range, const graphene_rect_t *rect)
{
  const float right = rect->origin.x + rect->size.width;
  const float spacing = TICK_SPACING * rect->size.height;
  const gint64 step_ns = stk_time_range_choose_step (range, rect->size.width / spacing);

  for (gint64 time_ns = (range.from_ns + step_ns - 1) / step_ns * step_ns; time_ns < range.to_ns;
       time_ns += step_ns)
    {
      g_autofree char *label = stk_format_time (time_ns, step_ns);
      double x = round (rect->origin.x + stk_time_range_locate (range, time_ns) * rect->size.width);

      stk_paint_rect (
          self, stk_rgba_fade (self->text_color, 0.25f),
          STK_RECT (x, rect->origin.y + rect->size.height / 4, 1, rect->size.height * 3 / 4));
      if (right - x > spacing / 2)
        stk_paint_text (self, label, STK_TEXT_DIM,
                        STK_RECT (x + 4, rect->origin.y, right - x - 4, rect->size.height));
    }
}

void
stk_paint_box (const StkPainter *self, const StkBoxStyle *style, const graphene_rect_t *rect)
{
  const GdkRGBA found =
      self->dark ? (GdkRGBA){ 0.62f, 0.26f, 0.72f, 1 } : (GdkRGBA){ 0.89f, 0.58f, 0.93f, 1 };
  const float padding = 4;
  const float left = roundf (rect->origin.x);
  const float width = fmaxf (roundf (rect->origin.x + rect->size.width) - left - 1, 1);
  const float top = rect->origin.y, height = rect->size.height - 1;
  StkTextFlags flags = STK_TEXT_FUNCTION | STK_TEXT_ON_COLOR;

  stk_paint_rect (self, style->found ? found : stk_rgba (style->color, style->faded ? 0.35f : 1),
                  STK_RECT (left, top, width, height));

  /* An inlined call is joined to its caller: it is part of the same code. */
  if (style->inlined)
    {
      stk_paint_rect (self, stk_rgba (style->color, style->faded ? 0.2f : 0.7f),
                      STK_RECT (left, top - 1, width, 1));
      flags |= STK_TEXT_ITALIC;
    }

  if (style->chosen)
    stk_paint_outline (self, self->text_color, 1, STK_RECT (left, top, width, height));
  if (width >= MIN_LABEL_WIDTH)
    stk_paint_text (self, style->name, style->faded ? flags | STK_TEXT_DIM : flags,
                    STK_RECT (left + padding, top, width - padding - 1, height));
}

int
stk_widget_get_text_width (gpointer widget, const char *text, StkTextFlags flags)
{
  g_autoptr (PangoLayout) layout = create_layout (widget, text, flags);
  int width;

  pango_layout_get_pixel_size (layout, &width, NULL);
  return width;
}
