/* Draws rectangles and text as plain render nodes, in a widget's font and colours. */
#pragma once

#include "app/compat.h"
#include "app/model/colors.h"
#include "app/model/time-range.h"

typedef struct
{
  GtkWidget *widget;
  GtkSnapshot *snapshot;
  float width;
  float height;
  gboolean dark;
  GdkRGBA text_color;
  GdkRGBA accent_color;
} StkPainter;

typedef struct
{
  double x;
  double y;
} StkPoint;

typedef enum
{
  STK_TEXT_END = 1 << 0, /* aligned to the right */
  STK_TEXT_CENTER = 1 << 1,
  STK_TEXT_DIM = 1 << 2,
  STK_TEXT_BOLD = 1 << 3,
  STK_TEXT_ITALIC = 1 << 4,
  STK_TEXT_FUNCTION = 1 << 5, /* a function's name, which is shortened with sense */
  STK_TEXT_ON_COLOR = 1 << 6, /* on a function's colour */
} StkTextFlags;

#define STK_RECT(x, y, width, height)                                                              \
  (&GRAPHENE_RECT_INIT ((float) (x), (float) (y), (float) (width), (float) (height)))

StkPainter stk_painter_begin (GtkWidget *widget, GtkSnapshot *snapshot);

gboolean stk_style_is_dark (void);
int stk_widget_get_line_height (GtkWidget *widget);
/* For making room for text whose length depends on the language. */
int stk_widget_get_text_width (gpointer widget, const char *text, StkTextFlags flags);
/* Forgets the text that was laid out for @widget. Call it when its font changes. */
void stk_widget_forget_text (GtkWidget *widget);

GdkRGBA stk_rgba (StkColor color, float alpha);
GdkRGBA stk_rgba_fade (GdkRGBA color, float alpha);

void stk_paint_rect (const StkPainter *self, GdkRGBA color, const graphene_rect_t *rect);
void stk_paint_rounded (const StkPainter *self, GdkRGBA color, const graphene_rect_t *rect);
void
stk_paint_outline (const StkPainter *self, GdkRGBA color, float width, const graphene_rect_t *rect);

/* Fits one line into @rect, centred vertically. Returns the width that it took. */
float stk_paint_text (const StkPainter *self,
                      const char *text,
                      StkTextFlags flags,
                      const graphene_rect_t *rect);

/* The width of a short text that is measured often. */
int stk_painter_measure (const StkPainter *self, const char *text);
/* Says, in the middle of the widget, that the selection has nothing for it. */
void stk_paint_empty (const StkPainter *self);

/* An arrow of 16 pixels, whose left edge is at @x and whose middle at @y. */
void stk_paint_expander (const StkPainter *self, gboolean is_open, float x, float y);

/* Marks the selected time, which is @range, and veils the rest below a ruler that ends at @top. */
void stk_paint_range (const StkPainter *self, graphene_rect_t range, float top);

/* Ticks and their times, for @range spread over the width of @rect. */
void stk_paint_ruler (const StkPainter *self, StkTimeRange range, const graphene_rect_t *rect);

/* A box of a flame graph or a chart. */
typedef struct
{
  const char *name;
  StkColor color;
  gboolean inlined;
  gboolean faded; /* a search found something else */
  gboolean found;
  gboolean chosen; /* it is the chosen function */
} StkBoxStyle;

void stk_paint_box (const StkPainter *self, const StkBoxStyle *style, const graphene_rect_t *rect);
