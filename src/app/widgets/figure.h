/* The base of small pictures that neither scroll nor zoom, and are given what they show. */
#pragma once

#include "app/widgets/painter.h"

#define STK_TYPE_FIGURE (stk_figure_get_type ())
G_DECLARE_DERIVABLE_TYPE (StkFigure, stk_figure, STK, FIGURE, GtkWidget)

struct _StkFigureClass
{
  GtkWidgetClass parent_class;

  void (*draw) (StkFigure *self, const StkPainter *painter);
  /* Appends the markup of a tooltip, if there is one. */
  void (*describe) (StkFigure *self, StkPoint point, GString *markup);
};

/* Redraws it, and tells screen readers that it now shows @description, which it takes. */
void stk_figure_update (gpointer self, char *description);
