/* A line above the view: what the page's figures lack, or in a comparison how the total changed. */

#include "config.h"

#include <glib/gi18n.h>

#include "analysis/findings/notices.h"
#include "app/model/comparison.h"
#include "app/panes/panes.h"
#include "app/widgets/helpers.h"
#include "tables/tables.h"

struct _StkPageNote
{
  StkPanel parent_instance;
  GtkLabel *label;
};

G_DEFINE_FINAL_TYPE (StkPageNote, stk_page_note, STK_TYPE_PANEL)

static char *
describe_comparison (const StkAnswer *asked, GCancellable *cancellable)
{
  const StkMetric *metric = stk_metric_find (asked->profile, asked->selection->metric, NULL);
  g_autofree char *change = NULL;
  g_autofree char *elapsed = NULL;
  StkTotal after;

  if (!stk_metric_get_total (asked->profile, asked->selection, &after, cancellable, NULL))
    return NULL;

  change = stk_describe_change (
      metric, stk_noise_new (asked->baseline, asked->profile, metric->name),
      stk_compare_total (asked->baseline, asked->profile, asked->selection, cancellable),
      after.value);
  if (asked->baseline->info.duration_ns <= 0 || asked->profile->info.duration_ns <= 0)
    return g_strdup_printf ("%s: %s", metric->title, change);

  elapsed =
      stk_describe_change (&(StkMetric){ .unit = STK_UNIT_NANOSECONDS }, (StkNoise){ 0 },
                           asked->baseline->info.duration_ns, asked->profile->info.duration_ns);
  return g_strdup_printf (_ ("%1$s: %2$s · Whole run: %3$s"), metric->title, change, elapsed);
}

static gpointer
describe_page (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  g_auto (GStrv) notices = NULL;

  if (asked->baseline != NULL)
    return describe_comparison (asked, cancellable);
  if (!stk_pages[asked->page].has_topic)
    return NULL;

  notices = stk_notices_list (asked->profile, 1U << stk_pages[asked->page].topic);
  return notices[0] != NULL ? g_strjoinv (" ", notices) : NULL;
}

static const StkQuestion question = { describe_page, g_free, NULL, STK_TURN_AFTER };

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  GtkLabel *label = STK_PAGE_NOTE (panel)->label;

  stk_label_take_text (label, g_strdup (answer->result));
  gtk_widget_set_tooltip_text (GTK_WIDGET (label), answer->result);
  gtk_widget_set_visible (GTK_WIDGET (label), answer->result != NULL);
  gtk_widget_set_css_classes (
      GTK_WIDGET (label), answer->baseline != NULL ? (const char *[]){ "headline", "numeric", NULL }
                                                   : (const char *[]){ "notice", "caption", NULL });
}

static void
stk_page_note_class_init (StkPageNoteClass *klass)
{
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_VALUES | STK_CHANGE_PLACE;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->answered = answered;
}

static void
stk_page_note_init (StkPageNote *self)
{
  self->label = stk_label_new ("", NULL);
  g_object_set (self->label, "visible", FALSE, "wrap", TRUE, "wrap-mode", PANGO_WRAP_WORD_CHAR,
                "lines", 2, NULL);
  stk_panel_set_child (self, GTK_WIDGET (self->label));
}
