/* The findings, each a link to its evidence; then how good the recording is, and what it holds. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/findings/findings.h"
#include "analysis/findings/quality.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "app/model/remedies.h"
#include "app/model/wording.h"
#include "app/views/views.h"
#include "app/widgets/helpers.h"
#include "app/widgets/panel.h"
#include "formats/format.h"

#define MAX_TEXT_COLUMNS 600
#define MAX_NOTES 20
#define ICON_KEY "stk-icon"
#define ARROW_KEY "stk-arrow"
#define REMEDIES_KEY "stk-remedies"

G_DECLARE_FINAL_TYPE (StkSummaryView, stk_summary_view, STK, SUMMARY_VIEW, StkPanel)

struct _StkSummaryView
{
  StkPanel parent_instance;

  GtkWidget *groups;
  GtkListBox *findings;
  GtkWidget *notes_group;
  GtkListBox *notes;
  GtkListBox *facts;
};

G_DEFINE_FINAL_TYPE (StkSummaryView, stk_summary_view, STK_TYPE_PANEL)

typedef struct
{
  GPtrArray *findings;
  GPtrArray *notes;
} Result;

static void
free_result (gpointer data)
{
  Result *result = data;

  g_ptr_array_unref (result->findings);
  g_ptr_array_unref (result->notes);
  g_free (result);
}

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  g_autoptr (GPtrArray) notes = stk_quality_notes_new (asked->profile, cancellable, error);
  Result result = { 0 };

  if (notes != NULL)
    result.findings = stk_findings_new (asked->profile, asked->selection, cancellable, error);
  if (result.findings == NULL)
    return NULL;

  result.notes = g_steal_pointer (&notes);
  return g_memdup2 (&result, sizeof result);
}

static const StkQuestion question = { compute, free_result };

/* Fills a list's rows in turn. They are reused, so that a live update moves no focus and loses no
 * click.
 */
typedef struct
{
  GtkListBox *list;
  int n_rows;
} Filler;

static AdwActionRow *
fill_row (Filler *filler, const char *icon, const char *title, const char *subtitle)
{
  AdwActionRow *row =
      ADW_ACTION_ROW (gtk_list_box_get_row_at_index (filler->list, filler->n_rows++));
  g_autofree char *bounded_title = stk_text_ellipsize (title, MAX_TEXT_COLUMNS);
  g_autofree char *bounded_subtitle = stk_text_ellipsize (subtitle, MAX_TEXT_COLUMNS);
  GtkWidget *image;

  if (row == NULL)
    {
      row = stk_action_row_new ("", "");
      if (icon != NULL)
        {
          image = g_object_new (GTK_TYPE_IMAGE, "valign", GTK_ALIGN_CENTER, "accessible-role",
                                GTK_ACCESSIBLE_ROLE_PRESENTATION, NULL);
          g_object_set_data (G_OBJECT (row), ICON_KEY, image);
          adw_action_row_add_prefix (row, image);
        }
      gtk_list_box_append (filler->list, GTK_WIDGET (row));
    }

  adw_preferences_row_set_title (ADW_PREFERENCES_ROW (row), bounded_title);
  adw_action_row_set_subtitle (row, bounded_subtitle);
  if (icon != NULL)
    gtk_image_set_from_icon_name (g_object_get_data (G_OBJECT (row), ICON_KEY), icon);
  return row;
}

static void
finish_list (const Filler *filler)
{
  GtkListBoxRow *row;

  while ((row = gtk_list_box_get_row_at_index (filler->list, filler->n_rows)) != NULL)
    gtk_list_box_remove (filler->list, GTK_WIDGET (row));
}

static void
style_finding (AdwActionRow *row, const char *kind, gboolean is_link)
{
  GtkWidget *arrow = g_object_get_data (G_OBJECT (row), ARROW_KEY);

  if (arrow == NULL)
    {
      arrow = g_object_new (GTK_TYPE_IMAGE, "icon-name", "go-next-symbolic", "accessible-role",
                            GTK_ACCESSIBLE_ROLE_PRESENTATION, NULL);
      adw_action_row_add_suffix (row, arrow);
      g_object_set_data (G_OBJECT (row), ARROW_KEY, arrow);
    }

  gtk_widget_set_visible (arrow, is_link);
  gtk_list_box_row_set_activatable (GTK_LIST_BOX_ROW (row), is_link);
  gtk_widget_set_css_classes (g_object_get_data (G_OBJECT (row), ICON_KEY),
                              (const char *[]){ "badge", kind, NULL });
}

static StkPageId
get_page (const StkFinding *finding)
{
  if (finding->process != 0)
    return STK_PAGE_PROCESSES;
  return finding->kind == STK_FINDING_FRAME
             ? STK_PAGE_MARKS
             : stk_page_for_metric (finding->selection->metric, finding->topic);
}

static void
fill_finding (Filler *filler, const StkProfile *profile, const StkFinding *finding)
{
  g_autofree char *place = stk_location_describe (profile, finding->location);
  g_autofree char *subtitle = g_strconcat (
      place, *place != '\0' && *finding->advice != '\0' ? " · " : "", finding->advice, NULL);
  AdwActionRow *row =
      fill_row (filler, stk_pages[get_page (finding)].icon, finding->text, subtitle);

  style_finding (row, stk_finding_kind_get_name (finding->kind), TRUE);
}

static void
fill_findings (StkSummaryView *self, const StkAnswer *answer)
{
  const GPtrArray *findings = ((const Result *) answer->result)->findings;
  Filler filler = { self->findings };
  AdwActionRow *row = NULL;

  for (guint i = 0; i < findings->len; i++)
    fill_finding (&filler, answer->profile, findings->pdata[i]);

  if (findings->len == 0 && stk_panel_get_state (self)->is_live)
    row = fill_row (&filler, "content-loading-symbolic", _ ("Nothing stands out yet"),
                    _ ("Findings appear here while the program runs."));
  else if (stk_profile_is_empty (answer->profile))
    row = fill_row (&filler, "dialog-information-symbolic", _ ("This profile is empty"),
                    _ ("It holds no samples, allocations or waits."));
  else if (findings->len == 0)
    row = fill_row (&filler, "object-select-symbolic", _ ("Nothing stands out"),
                    _ ("The other pages show where the time and the memory went."));

  if (row != NULL)
    style_finding (row, "none", FALSE);
  finish_list (&filler);
}

/* The buttons stand below the text, which leaves it the width. */
static GtkWidget *
add_remedy_buttons (AdwActionRow *row)
{
  GtkWidget *buttons = g_object_new (GTK_TYPE_FLOW_BOX, "selection-mode", GTK_SELECTION_NONE,
                                     "halign", GTK_ALIGN_START, NULL);
  GtkWidget *text = g_object_ref (gtk_list_box_row_get_child (GTK_LIST_BOX_ROW (row)));
  GtkWidget *box = gtk_box_new (GTK_ORIENTATION_VERTICAL, 0);

  for (StkRemedyId remedy = 0; remedy < STK_N_REMEDIES; remedy++)
    {
      GtkWidget *button = gtk_button_new_with_label (_ (stk_remedies[remedy].title));

      gtk_label_set_wrap (GTK_LABEL (gtk_button_get_child (GTK_BUTTON (button))), TRUE);
      gtk_actionable_set_action_target (GTK_ACTIONABLE (button), "s", stk_remedies[remedy].name);
      gtk_actionable_set_action_name (GTK_ACTIONABLE (button), "win.remedy");
      if (remedy == STK_REMEDY_DEBUGINFOD)
        gtk_widget_set_tooltip_text (button, g_getenv ("DEBUGINFOD_URLS"));
      gtk_flow_box_append (GTK_FLOW_BOX (buttons), button);
      gtk_widget_set_focusable (gtk_widget_get_parent (button), FALSE);
    }

  gtk_list_box_row_set_child (GTK_LIST_BOX_ROW (row), box);
  gtk_box_append (GTK_BOX (box), text);
  gtk_box_append (GTK_BOX (box), buttons);
  g_object_unref (text);
  g_object_set_data (G_OBJECT (row), REMEDIES_KEY, buttons);
  return buttons;
}

/* @note may be NULL. */
static void
show_remedies (AdwActionRow *row, const StkQualityNote *note)
{
  GtkWidget *buttons = g_object_get_data (G_OBJECT (row), REMEDIES_KEY);
  gboolean has_any = FALSE;

  if (buttons == NULL)
    buttons = add_remedy_buttons (row);

  for (StkRemedyId remedy = 0; remedy < STK_N_REMEDIES; remedy++)
    {
      gboolean suits = note != NULL && stk_remedy_suits (remedy, note);

      gtk_widget_set_visible (
          GTK_WIDGET (gtk_flow_box_get_child_at_index (GTK_FLOW_BOX (buttons), (int) remedy)),
          suits);
      has_any |= suits;
    }
  gtk_widget_set_visible (buttons, has_any);
}

static void
fill_notes (StkSummaryView *self, const StkAnswer *answer)
{
  const GPtrArray *notes = ((const Result *) answer->result)->notes;
  g_autofree char *exit = stk_describe_exit (answer->profile);
  Filler filler = { self->notes };

  if (exit != NULL)
    show_remedies (fill_row (&filler, "dialog-warning-symbolic", exit, ""), NULL);
  for (guint i = 0; i < MIN (notes->len, MAX_NOTES); i++)
    {
      const StkQualityNote *note = notes->pdata[i];

      show_remedies (fill_row (&filler, "dialog-warning-symbolic", note->text, note->remedy), note);
    }

  finish_list (&filler);
  gtk_widget_set_visible (self->notes_group, filler.n_rows > 0);
}

/* Takes @text, and leaves the fact out if there is none. */
static void
fill_fact (Filler *filler, const char *title, char *text)
{
  if (text != NULL && *text != '\0')
    fill_row (filler, NULL, title, text);
  g_free (text);
}

static char *
describe_start (const StkProfile *profile)
{
  g_autoptr (GDateTime) start =
      profile->info.started_at_us != 0
          ? g_date_time_new_from_unix_local (profile->info.started_at_us / G_USEC_PER_SEC)
          : NULL;

  return start != NULL ? g_date_time_format (start, "%x, %X") : NULL;
}

static char *
describe_data (const StkProfile *profile)
{
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_auto (GStrv) titles = NULL;

  for (StkPageId page = 0; page < STK_N_PAGES; page++)
    if (stk_pages[page].has_topic
        && stk_page_choose_metric (page, NULL, &(StkSubject){ (StkProfile *) profile }) != NULL)
      g_strv_builder_add (builder, _ (stk_pages[page].title));

  titles = g_strv_builder_end (builder);
  return g_strjoinv (", ", titles);
}

static void
fill_facts (StkSummaryView *self, const StkProfile *profile)
{
  const StkFormat *format = stk_format_find (profile->format);
  const char *recorder = stk_profile_get_property (profile, STK_PROPERTY_RECORDER);
  Filler filler = { self->facts };

  fill_fact (&filler, _ ("Command"),
             g_strdup (stk_profile_get_property (profile, STK_PROPERTY_COMMAND)));
  fill_fact (&filler, _ ("Recorded"), describe_data (profile));
  fill_fact (&filler, _ ("Started"), describe_start (profile));
  fill_fact (&filler, _ ("Source"),
             g_strdup (recorder != NULL || format == NULL ? recorder : _ (format->title)));
  finish_list (&filler);
}

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  StkSummaryView *self = STK_SUMMARY_VIEW (panel);

  if (answer->result == NULL)
    return;

  fill_findings (self, answer);
  fill_notes (self, answer);
  fill_facts (self, answer->profile);
  gtk_widget_set_visible (self->groups, TRUE);
}

static void
finding_activated_cb (StkSummaryView *self, GtkListBoxRow *row)
{
  g_autoptr (StkAnswer) answer = stk_answer_ref (stk_panel_get_answer (self));
  const Result *result = answer->result;
  const guint index = gtk_list_box_row_get_index (row);
  const StkFinding *finding;

  if (result == NULL || index >= result->findings->len)
    return;

  finding = result->findings->pdata[index];
  stk_document_follow (stk_panel_get_document (self), get_page (finding), finding->selection,
                       finding->function);
}

static void
stk_summary_view_class_init (StkSummaryViewClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_EVENTS | STK_CHANGE_STACKS;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->answered = answered;

  gtk_widget_class_set_css_name (widget_class, "summary");
  gtk_widget_class_set_layout_manager_type (widget_class, GTK_TYPE_BIN_LAYOUT);
  gtk_widget_class_set_template_from_resource (widget_class, STK_RESOURCE ("summary-view.ui"));
  gtk_widget_class_bind_template_child (widget_class, StkSummaryView, groups);
  gtk_widget_class_bind_template_child (widget_class, StkSummaryView, findings);
  gtk_widget_class_bind_template_child (widget_class, StkSummaryView, notes_group);
  gtk_widget_class_bind_template_child (widget_class, StkSummaryView, notes);
  gtk_widget_class_bind_template_child (widget_class, StkSummaryView, facts);
  gtk_widget_class_bind_template_callback (widget_class, finding_activated_cb);
}

static void
stk_summary_view_init (StkSummaryView *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}
