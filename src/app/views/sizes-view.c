/* How large the heap's blocks are, and how long they live. */
#include "config.h"

#include <glib/gi18n.h>

#include "app/views/views.h"
#include "app/widgets/figures.h"
#include "app/widgets/panel.h"

G_DECLARE_FINAL_TYPE (StkSizesView, stk_sizes_view, STK, SIZES_VIEW, StkPanel)

struct _StkSizesView
{
  StkPanel parent_instance;

  StkHistogramFigure *sizes;
  StkHistogramFigure *size_bytes;
  StkHistogramFigure *lifetimes;
};

G_DEFINE_FINAL_TYPE (StkSizesView, stk_sizes_view, STK_TYPE_PANEL)

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  return stk_heap_report_new (asked->profile, asked->selection, NULL, cancellable, error);
}

static const StkQuestion question = { compute, (GDestroyNotify) stk_heap_report_free };

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  static const StkHeapReport empty;
  StkSizesView *self = STK_SIZES_VIEW (panel);
  const StkHeapReport *report = answer->result != NULL ? answer->result : &empty;

  stk_histogram_figure_show (self->sizes, &report->sizes);
  stk_histogram_figure_show (self->size_bytes, &report->size_bytes);
  stk_histogram_figure_show (self->lifetimes, &report->lifetimes);
}

static void
stk_sizes_view_class_init (StkSizesViewClass *klass)
{
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_EVENTS | STK_CHANGE_STACKS;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->answered = answered;
}

static void
stk_sizes_view_init (StkSizesView *self)
{
  GtkBox *box = g_object_new (GTK_TYPE_BOX, "orientation", GTK_ORIENTATION_VERTICAL, "homogeneous",
                              TRUE, NULL);

  self->sizes = stk_histogram_figure_new (_ ("Blocks by size"), STK_UNIT_BYTES, STK_UNIT_COUNT);
  self->size_bytes = stk_histogram_figure_new (_ ("Bytes by size"), STK_UNIT_BYTES, STK_UNIT_BYTES);
  self->lifetimes = stk_histogram_figure_new (_ ("Freed blocks by lifetime"), STK_UNIT_NANOSECONDS,
                                              STK_UNIT_COUNT);
  gtk_box_append (box, GTK_WIDGET (self->sizes));
  gtk_box_append (box, GTK_WIDGET (self->size_bytes));
  gtk_box_append (box, GTK_WIDGET (self->lifetimes));
  stk_panel_set_child (self, g_object_new (GTK_TYPE_SCROLLED_WINDOW, "child", box, NULL));
}
