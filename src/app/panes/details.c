/* The chosen function: its cost, its callers and callees, and its source. While none is chosen,
 * the heaviest functions to choose from.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "analysis/waits/gain.h"
#include "app/model/comparison.h"
#include "app/model/wording.h"
#include "app/panes/panes.h"
#include "app/widgets/helpers.h"
#include "app/widgets/table.h"

#define N_HEAVIEST 30
#define MAX_CALL_ROWS 4 /* above the source, which needs the room */
#define MAX_NAME_COLUMNS 90
#define MAX_TOOLTIP_COLUMNS 2000

struct _StkDetails
{
  StkPanel parent_instance;

  GtkStack *stack;
  StkTableView *heaviest;
  GtkLabel *name_label;
  GtkLabel *module_label;
  GtkLabel *total_label;
  GtkLabel *self_label;
  GtkLabel *gain_label;
  StkTableView *callers;
  StkTableView *callees;
  AdwBin *source;
  GtkWidget *no_source_label;
  guint source_idle;
};

G_DEFINE_FINAL_TYPE (StkDetails, stk_details, STK_TYPE_PANEL)

/* One of the first two. */
typedef struct
{
  StkFunctionList *list;
  StkFunctionDetails *details;
  StkFunctionCost before; /* in a comparison */
  StkNoise noise;
  gint64 gain_ns; /* on the critical path of the whole run */
} Result;

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  Result result = { 0 };

  if (asked->function != 0)
    result.details = stk_function_details_new (asked->profile, asked->selection, asked->function,
                                               cancellable, error);
  if (result.details != NULL && asked->baseline != NULL)
    {
      g_autoptr (StkFunctionDetails) earlier = stk_compare_function (
          asked->baseline, asked->profile, asked->selection, asked->function, cancellable);

      result.before = earlier != NULL ? earlier->cost : (StkFunctionCost){ 0 };
      result.noise = stk_noise_new (asked->baseline, asked->profile, result.details->metric->name);
    }

  /* A function that was chosen on another page may have nothing on this one. */
  if (result.details != NULL && result.details->cost.total == 0 && result.before.total == 0)
    g_clear_pointer (&result.details, stk_function_details_free);
  if (result.details != NULL && stk_gain_goes_with (result.details->metric, asked->selection))
    result.gain_ns = stk_gain_estimate (asked->profile, asked->function);
  if (result.details == NULL)
    result.list = stk_function_list_new (asked->profile, asked->selection, cancellable, error);

  if (result.list != NULL)
    {
      GArray *rows = result.list->rows;
      guint n_kept = 0;

      while (n_kept < MIN (rows->len, N_HEAVIEST)
             && g_array_index (rows, StkFunctionCost, n_kept).self != 0)
        n_kept++;
      g_array_set_size (rows, n_kept);
    }

  return g_memdup2 (&result, sizeof result);
}

static void
free_result (gpointer data)
{
  Result *result = data;

  g_clear_pointer (&result->list, stk_function_list_free);
  g_clear_pointer (&result->details, stk_function_details_free);
  g_free (result);
}

static const StkQuestion question = { compute, free_result, NULL, STK_TURN_AFTER };

#define TABLE_SPEC(title, names, empty)                                                            \
  {                                                                                                \
    .name = (title), .empty_text = (empty), .table = &stk_function_table, .layout = (names),       \
    .fixed_order = TRUE, .has_functions = TRUE, .chooses_on_click = TRUE                           \
  }

static const StkTableViewSpec heaviest_spec =
    TABLE_SPEC (N_ ("Heaviest Functions"), "function+module,self", NULL);
static const StkTableViewSpec callers_spec =
    TABLE_SPEC (N_ ("Callers"), "function+module,total", N_ ("No callers"));
static const StkTableViewSpec callees_spec =
    TABLE_SPEC (N_ ("Callees"), "function+module,total", N_ ("No callees"));

/* GtkSourceView takes most of a frame's time to set up, so that waits until it is needed, and has a
 * turn of the main loop to itself. */
static gboolean
add_source_pane (gpointer data)
{
  StkDetails *self = data;

  self->source_idle = 0;
  adw_bin_set_child (self->source, g_object_new (stk_source_pane_get_type (), NULL));
  return G_SOURCE_REMOVE;
}

static char *
describe_cost (const StkAnswer *answer, gint64 before, gint64 value)
{
  const Result *result = answer->result;

  if (answer->baseline != NULL)
    return stk_describe_change (result->details->metric, result->noise, before, value);
  return stk_describe_share (result->details->metric, value, result->details->selection_total);
}

static void
show_gain (StkDetails *self, const StkAnswer *answer)
{
  const Result *result = answer->result;
  g_autofree char *time = stk_format_value (result->gain_ns, STK_UNIT_NANOSECONDS);
  g_autofree char *share = stk_format_percent (result->gain_ns, answer->profile->info.duration_ns);

  gtk_widget_set_visible (GTK_WIDGET (self->gain_label),
                          stk_gain_goes_with (result->details->metric, answer->selection));
  stk_label_take_text (
      self->gain_label,
      g_strdup_printf (_ ("Without it, the run would end up to %s (%s) sooner."), time, share));
}

static void
show_details (StkDetails *self, StkAnswer *answer, const StkFunctionDetails *details)
{
  const StkFunctionCost *before = &((const Result *) answer->result)->before;
  const gboolean has_file =
      details->file != 0 || answer->profile->functions[answer->function].file != 0;
  const gboolean shows_source = has_file && stk_panel_get_state (self)->view != STK_VIEW_SOURCE;
  const char *name = stk_function_get_name (answer->profile, answer->function);
  const char *module = stk_profile_get_module_name (answer->profile, answer->function);
  g_autofree char *tooltip = stk_text_ellipsize (name, MAX_TOOLTIP_COLUMNS);

  stk_label_take_text (self->name_label, stk_name_shorten (name, MAX_NAME_COLUMNS));
  gtk_widget_set_tooltip_text (GTK_WIDGET (self->name_label), tooltip);
  stk_label_take_text (self->module_label, g_strjoin (" · ", details->metric->title,
                                                      *module != '\0' ? module : NULL, NULL));
  gtk_widget_set_visible (GTK_WIDGET (self->source), shows_source);
  if (shows_source && adw_bin_get_child (self->source) == NULL && self->source_idle == 0)
    self->source_idle = g_idle_add_full (G_PRIORITY_DEFAULT_IDLE - 1, add_source_pane, self, NULL);
  gtk_widget_set_visible (self->no_source_label,
                          !has_file && stk_panel_get_state (self)->view != STK_VIEW_SOURCE);
  stk_label_take_text (self->total_label,
                       describe_cost (answer, before->total, details->cost.total));
  stk_label_take_text (self->self_label, describe_cost (answer, before->self, details->cost.self));
  show_gain (self, answer);
  stk_table_view_show (self->callers, answer, stk_call_rows (details, details->callers));
  stk_table_view_show (self->callees, answer, stk_call_rows (details, details->callees));
  stk_table_view_fit_height (self->callers, shows_source ? MAX_CALL_ROWS : 0);
  stk_table_view_fit_height (self->callees, shows_source ? MAX_CALL_ROWS : 0);
}

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  StkDetails *self = STK_DETAILS (panel);
  const Result *result = answer->result;

  if (result->details != NULL)
    show_details (self, answer, result->details);
  else
    stk_table_view_show (self->heaviest, answer,
                         result->list != NULL ? stk_function_rows (result->list) : STK_NO_ROWS);

  gtk_stack_set_visible_child_name (self->stack, result->details != NULL ? "function" : "heaviest");
}

static void
stk_details_dispose (GObject *object)
{
  g_clear_handle_id (&STK_DETAILS (object)->source_idle, g_source_remove);

  G_OBJECT_CLASS (stk_details_parent_class)->dispose (object);
}

static void
stk_details_class_init (StkDetailsClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = stk_details_dispose;
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_VALUES | STK_CHANGE_FUNCTION | STK_CHANGE_PLACE;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->answered = answered;

  g_type_ensure (STK_TYPE_TABLE_VIEW);
  gtk_widget_class_set_css_name (widget_class, "details");
  gtk_widget_class_set_layout_manager_type (widget_class, GTK_TYPE_BIN_LAYOUT);
  gtk_widget_class_set_template_from_resource (widget_class, STK_RESOURCE ("details.ui"));
  gtk_widget_class_bind_template_child (widget_class, StkDetails, stack);
  gtk_widget_class_bind_template_child (widget_class, StkDetails, heaviest);
  gtk_widget_class_bind_template_child (widget_class, StkDetails, name_label);
  gtk_widget_class_bind_template_child (widget_class, StkDetails, module_label);
  gtk_widget_class_bind_template_child (widget_class, StkDetails, total_label);
  gtk_widget_class_bind_template_child (widget_class, StkDetails, self_label);
  gtk_widget_class_bind_template_child (widget_class, StkDetails, gain_label);
  gtk_widget_class_bind_template_child (widget_class, StkDetails, callers);
  gtk_widget_class_bind_template_child (widget_class, StkDetails, callees);
  gtk_widget_class_bind_template_child (widget_class, StkDetails, source);
  gtk_widget_class_bind_template_child (widget_class, StkDetails, no_source_label);
}

static void
stk_details_init (StkDetails *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  stk_compat_name_menu_buttons (GTK_WIDGET (self));
  stk_table_view_set_spec (self->heaviest, &heaviest_spec);
  stk_table_view_set_spec (self->callers, &callers_spec);
  stk_table_view_set_spec (self->callees, &callees_spec);
  stk_table_view_set_column_title (self->heaviest, 0, _ (heaviest_spec.name));
  stk_table_view_set_column_title (self->callers, 0, _ (callers_spec.name));
  stk_table_view_set_column_title (self->callees, 0, _ (callees_spec.name));
}
