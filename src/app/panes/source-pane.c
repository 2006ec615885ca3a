/* The chosen function's source file, with the cost of each line in the gutter. */
#include "config.h"

#include "app/panes/panes.h"

#include <glib/gi18n.h>
#include <gtksourceview/gtksource.h>

#include "app/model/comparison.h"
#include "app/model/editor.h"
#include "app/model/installation.h"
#include "app/model/line-costs.h"
#include "app/model/wording.h"
#include "app/widgets/helpers.h"
#include "app/widgets/painter.h"
#include "base/arithmetic.h"
#include "tables/tables.h"

#define N_HEAT_LEVELS 5
#define STEADY_FRAMES 5
#define MAX_SOURCE_FOLDERS 20

struct _StkSourcePane
{
  StkPanel parent_instance;

  GtkStack *stack;
  GtkLabel *file_label;
  GtkWidget *changed_label;
  GtkTextView *view;
  GtkSourceBuffer *buffer;
  GtkLabel *problem_label;
  GtkWidget *locate_button;
  GtkWidget *enlarge_button;
  StkQuery editing;

  GtkSourceGutterRendererText *gutter;
  GtkTextTag *heat_tags[N_HEAT_LEVELS];
  double text_height;
  guint n_steady_frames;
};

G_DEFINE_FINAL_TYPE (StkSourcePane, stk_source_pane, STK_TYPE_PANEL)

static guint line_chosen_signal;

typedef struct
{
  StkFunctionDetails *details;
  const char *path;    /* as the profile has it; may be empty */
  StkSourceFile *file; /* NULL if it was not found */
  GHashTable *costs;   /* of that file, as line-costs.h has them */
  StkNoise noise;      /* in a comparison */
} Result;

/* The manager reads every language's file when first asked. The main thread leaves it alone until
 * it has an answer, which is after this.
 */
static gpointer
list_languages (gpointer unused)
{
  gtk_source_language_manager_get_language_ids (gtk_source_language_manager_get_default ());
  return NULL;
}

/* That of the line which was asked for, or that has most of the cost, or that defines the function.
 */
static StkStringId
choose_file (const StkAnswer *asked, const StkFunctionDetails *details)
{
  if (asked->profile->locations[asked->location].file != 0)
    return asked->profile->locations[asked->location].file;
  return details->file != 0 ? details->file : asked->profile->functions[asked->function].file;
}

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  StkFunctionDetails *details = stk_function_details_new (asked->profile, asked->selection,
                                                          asked->function, cancellable, error);
  static GOnce listed = G_ONCE_INIT;
  g_autoptr (StkFunctionDetails) earlier = NULL;
  StkStringId path;
  Result *result;

  if (details == NULL)
    return NULL;

  result = g_new0 (Result, 1);
  result->details = details;
  path = choose_file (asked, details);
  result->path = asked->profile->strings[path];
  if (path != 0)
    result->file = stk_source_file_find (result->path, asked->parameters);
  if (result->file != NULL)
    g_once (&listed, list_languages, NULL);

  if (asked->baseline != NULL)
    {
      earlier = stk_compare_function (asked->baseline, asked->profile, asked->selection,
                                      asked->function, cancellable);
      result->noise = stk_noise_new (asked->baseline, asked->profile, details->metric->name);
    }
  result->costs = stk_line_costs_new (details, earlier, path, result->file);
  return result;
}

static void
free_result (gpointer data)
{
  Result *result = data;

  stk_function_details_free (result->details);
  g_clear_pointer (&result->file, stk_source_file_free);
  g_hash_table_unref (result->costs);
  g_free (result);
}

static const StkQuestion question = { compute, free_result, (GDestroyNotify) g_strfreev,
                                      STK_TURN_AFTER };

static void
refresh (StkPanel *self)
{
  char **folders;

  g_settings_get (stk_installation_get_settings (), "source-folders", "^aay", &folders);
  stk_panel_ask (self, folders);
}

static char *
describe_line (const StkAnswer *answer, const StkLineChange *cost)
{
  const Result *result = answer->result;
  const StkMetric *metric = result->details->metric;
  g_autofree char *change = NULL;

  if (answer->baseline == NULL)
    return stk_describe_amount (metric, cost->after);

  change = stk_describe_change (metric, (StkNoise){ 0 }, cost->before, cost->after);
  return g_strconcat (stk_noise_explains (result->noise, cost->before, cost->after) ? "≈ " : "",
                      change, NULL);
}

static const char *
choose_color (const StkAnswer *answer, const StkLineChange *cost)
{
  const gboolean dark = stk_style_is_dark ();

  if (answer->baseline == NULL)
    return dark ? "#ffbe6f" : "#a34a00";
  if (cost->before == cost->after
      || stk_noise_explains (((const Result *) answer->result)->noise, cost->before, cost->after))
    return "#888888";
  if (cost->after > cost->before)
    return dark ? "#ff7b63" : "#c01c28";
  return dark ? "#78aeed" : "#1c71d8";
}

static void
query_gutter_cb (StkSourcePane *self, GtkSourceGutterLines *lines, guint line)
{
  const StkAnswer *answer = stk_panel_get_answer (self);
  const Result *result = stk_panel_get_result (self);
  const StkLineChange *cost =
      result != NULL ? g_hash_table_lookup (result->costs, GUINT_TO_POINTER (line + 1)) : NULL;
  g_autofree char *text = cost != NULL ? describe_line (answer, cost) : NULL;
  g_autofree char *markup = cost != NULL ? g_markup_printf_escaped (
                                "<span color='%s'>%s</span>", choose_color (answer, cost), text)
                                         : g_strdup ("");

  gtk_source_gutter_renderer_text_set_markup (self->gutter, markup, -1);
}

static void
fit_gutter (StkSourcePane *self, const StkAnswer *answer)
{
  g_autoptr (GList) costs = g_hash_table_get_values (((const Result *) answer->result)->costs);
  int width = 0;

  for (GList *link = costs; link != NULL; link = link->next)
    {
      g_autofree char *text = describe_line (answer, link->data);

      width = MAX (width, stk_widget_get_text_width (self->view, text, 0) + 10);
    }
  gtk_widget_set_size_request (GTK_WIDGET (self->gutter), width, -1);
  gtk_widget_queue_draw (GTK_WIDGET (self->gutter));
}

/* Tints the lines by their cost. Returns the hottest, or 0. */
static guint
mark_lines (StkSourcePane *self, const Result *result)
{
  GtkTextBuffer *buffer = GTK_TEXT_BUFFER (self->buffer);
  gint64 highest = 0;
  guint hottest = 0;
  GtkTextIter start, end;
  GHashTableIter iter;
  gpointer key, value;

  gtk_text_buffer_get_bounds (buffer, &start, &end);
  for (guint level = 0; level < N_HEAT_LEVELS; level++)
    gtk_text_buffer_remove_tag (buffer, self->heat_tags[level], &start, &end);

  g_hash_table_iter_init (&iter, result->costs);
  while (g_hash_table_iter_next (&iter, &key, &value))
    {
      const StkLineChange *cost = value;
      const guint line = GPOINTER_TO_UINT (key);
      double level = stk_fraction (cost->after, result->details->cost.total) * N_HEAT_LEVELS;

      if (line != 0 && MAX (cost->before, cost->after) > highest)
        {
          highest = MAX (cost->before, cost->after);
          hottest = line;
        }
      if (cost->after == 0 || !gtk_text_buffer_get_iter_at_line (buffer, &start, (int) line - 1))
        continue;

      end = start;
      gtk_text_iter_forward_line (&end);
      gtk_text_buffer_apply_tag (buffer, self->heat_tags[(int) CLAMP (level, 0, N_HEAT_LEVELS - 1)],
                                 &start, &end);
    }

  return hottest;
}

/* A text view measures its lines bit by bit, so a line's place is known only once that has ended.
 */
static gboolean
keep_cursor_in_sight (GtkWidget *widget, GdkFrameClock *clock, gpointer data)
{
  StkSourcePane *self = STK_SOURCE_PANE (widget);
  GtkTextBuffer *buffer = GTK_TEXT_BUFFER (self->buffer);
  GtkAdjustment *scroll = gtk_scrollable_get_vadjustment (GTK_SCROLLABLE (self->view));
  GtkTextIter cursor;
  int y;

  gtk_text_buffer_get_iter_at_mark (buffer, &cursor, gtk_text_buffer_get_insert (buffer));
  gtk_text_view_get_line_yrange (self->view, &cursor, &y, NULL);
  gtk_adjustment_set_value (scroll, y - gtk_adjustment_get_page_size (scroll) * 0.45);

  self->n_steady_frames =
      gtk_adjustment_get_upper (scroll) == self->text_height ? self->n_steady_frames + 1 : 0;
  self->text_height = gtk_adjustment_get_upper (scroll);
  return self->n_steady_frames < STEADY_FRAMES;
}

void
stk_source_pane_show_line (StkSourcePane *self, guint line)
{
  GtkTextBuffer *buffer = GTK_TEXT_BUFFER (self->buffer);
  GtkTextIter place;

  gtk_text_buffer_get_iter_at_line (buffer, &place, (int) line - 1);
  gtk_text_buffer_place_cursor (buffer, &place);
  self->n_steady_frames = 0;
  gtk_widget_add_tick_callback (GTK_WIDGET (self), keep_cursor_in_sight, NULL, NULL);
}

guint
stk_source_pane_get_line (StkSourcePane *self)
{
  const Result *result = stk_panel_get_result (self);
  GtkTextBuffer *buffer = GTK_TEXT_BUFFER (self->buffer);
  GtkTextIter cursor;

  gtk_text_buffer_get_iter_at_mark (buffer, &cursor, gtk_text_buffer_get_insert (buffer));
  return result != NULL && result->file != NULL ? gtk_text_iter_get_line (&cursor) + 1 : 0;
}

static void
cursor_moved_cb (StkSourcePane *self)
{
  g_signal_emit (self, line_chosen_signal, 0);
}

static char *
describe_file (const Result *result, const char *path)
{
  const StkLineChange *gone = g_hash_table_lookup (result->costs, NULL);
  g_autofree char *name = g_path_get_basename (path);
  g_autofree char *cost =
      gone != NULL ? stk_describe_amount (result->details->metric, gone->before) : NULL;

  return gone != NULL
             ? g_strdup_printf (_ ("%1$s · the lines that you changed had %2$s"), name, cost)
             : g_steal_pointer (&name);
}

static void
show_file (StkSourcePane *self, const StkAnswer *answer, const StkAnswer *previous)
{
  const Result *result = answer->result;
  const Result *old = previous != NULL ? previous->result : NULL;
  const gint64 started_at_us = answer->profile->info.started_at_us;
  gboolean is_same =
      old != NULL && old->file != NULL && g_str_equal (old->file->text, result->file->text);
  g_autofree char *path = g_filename_display_name (result->file->path);
  guint line;

  if (!is_same)
    {
      gtk_text_buffer_set_text (GTK_TEXT_BUFFER (self->buffer), result->file->text, -1);
      gtk_source_buffer_set_language (self->buffer,
                                      gtk_source_language_manager_guess_language (
                                          gtk_source_language_manager_get_default (), path, NULL));
    }

  stk_label_take_text (self->file_label, describe_file (result, path));
  gtk_widget_set_tooltip_text (GTK_WIDGET (self->file_label), path);
  gtk_widget_set_visible (self->changed_label,
                          started_at_us != 0 && result->file->modified_at_us > started_at_us);
  fit_gutter (self, answer);
  gtk_stack_set_visible_child_name (self->stack, "source");

  line = mark_lines (self, result);
  if (answer->profile->locations[answer->location].line != 0)
    line = answer->profile->locations[answer->location].line;
  else if (line == 0)
    line = answer->profile->functions[answer->function].line;
  if (line != 0
      && (!is_same || previous->function != answer->function
          || previous->location != answer->location))
    stk_source_pane_show_line (self, line);
}

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  StkSourcePane *self = STK_SOURCE_PANE (panel);
  const Result *result = answer->result;
  if (result == NULL)
    return;

  if (result->file != NULL)
    {
      show_file (self, answer, previous);
      return;
    }

  if (*result->path != '\0')
    stk_label_take_text (self->problem_label,
                         g_strdup_printf (_ ("“%s” was not found."), result->path));
  else
    gtk_label_set_text (self->problem_label,
                        answer->function == 0 ? _ ("Choose a function to see its source.")
                                              : _ ("No source lines are known. Build with debug "
                                                   "information, or install the debug package."));
  gtk_widget_set_visible (self->locate_button, *result->path != '\0');
  gtk_stack_set_visible_child_name (self->stack, "problem");
}

static void
located_cb (gpointer self, GFile *file)
{
  GSettings *settings = stk_installation_get_settings ();
  const Result *result = stk_panel_get_result (self);
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_autofree char *root = NULL;
  g_auto (GStrv) old = NULL;
  g_auto (GStrv) folders = NULL;

  if (result == NULL || g_file_peek_path (file) == NULL)
    return;

  root = stk_source_file_get_root (result->path, g_file_peek_path (file));
  g_strv_builder_add (builder, root);
  g_settings_get (settings, "source-folders", "^aay", &old);
  for (guint i = 0; old[i] != NULL && i < MAX_SOURCE_FOLDERS; i++)
    if (!g_str_equal (old[i], root))
      g_strv_builder_add (builder, old[i]);

  folders = g_strv_builder_end (builder);
  g_settings_set (settings, "source-folders", "^aay", folders);
}

static void
locate_cb (GtkWidget *self)
{
  stk_compat_choose_file (
      self, &(StkFileChoice){ _ ("Locate Source File"), GTK_FILE_CHOOSER_ACTION_OPEN }, located_cb);
}

static gpointer
open_editor (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  return stk_host_run (&stk_editor_job, asked->parameters, cancellable);
}

static void
editor_opened_cb (gpointer self, StkAnswer *answer)
{
  const char *problem = answer->result;

  if (problem != NULL && *problem != '\0')
    stk_widget_show_toast (self, problem);
}

static void
edit_action (GtkWidget *widget, const char *name, GVariant *parameter)
{
  static const StkQuestion opening = { open_editor, g_free, (GDestroyNotify) g_strfreev };
  StkSourcePane *self = STK_SOURCE_PANE (widget);
  const Result *result = stk_panel_get_result (self);
  GStrv place;

  if (result == NULL || result->file == NULL)
    return;

  place = g_new0 (char *, 3);
  place[0] = g_canonicalize_filename (result->file->path, NULL);
  place[1] = g_strdup_printf ("%u", stk_source_pane_get_line (self));
  stk_query_start (&self->editing, NULL, &opening, place, editor_opened_cb, self);
}

static void
changed (StkPanel *panel, StkChange change)
{
  gtk_widget_set_visible (STK_SOURCE_PANE (panel)->enlarge_button,
                          stk_panel_get_state (panel)->view != STK_VIEW_SOURCE);
}

static void
stk_source_pane_dispose (GObject *object)
{
  stk_query_cancel (&STK_SOURCE_PANE (object)->editing);
  G_OBJECT_CLASS (stk_source_pane_parent_class)->dispose (object);
}

static void
update_style (StkSourcePane *self)
{
  gtk_source_buffer_set_style_scheme (self->buffer,
                                      gtk_source_style_scheme_manager_get_scheme (
                                          gtk_source_style_scheme_manager_get_default (),
                                          stk_style_is_dark () ? "Adwaita-dark" : "Adwaita"));
}

static void
stk_source_pane_class_init (StkSourcePaneClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_VALUES | STK_CHANGE_FUNCTION | STK_CHANGE_PLACE;
  STK_PANEL_CLASS (klass)->changed = changed;
  G_OBJECT_CLASS (klass)->dispose = stk_source_pane_dispose;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->refresh = refresh;
  STK_PANEL_CLASS (klass)->answered = answered;

  gtk_source_language_manager_get_default ();
  line_chosen_signal = g_signal_new ("line-chosen", G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST, 0,
                                     NULL, NULL, NULL, G_TYPE_NONE, 0);
  gtk_widget_class_install_action (widget_class, "source.edit", NULL, edit_action);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_e, GDK_CONTROL_MASK, "source.edit",
                                       NULL);
  gtk_widget_class_set_layout_manager_type (widget_class, GTK_TYPE_BIN_LAYOUT);
  gtk_widget_class_set_template_from_resource (widget_class, STK_RESOURCE ("source-pane.ui"));
  gtk_widget_class_bind_template_child (widget_class, StkSourcePane, stack);
  gtk_widget_class_bind_template_child (widget_class, StkSourcePane, file_label);
  gtk_widget_class_bind_template_child (widget_class, StkSourcePane, changed_label);
  gtk_widget_class_bind_template_child (widget_class, StkSourcePane, view);
  gtk_widget_class_bind_template_child (widget_class, StkSourcePane, buffer);
  gtk_widget_class_bind_template_child (widget_class, StkSourcePane, problem_label);
  gtk_widget_class_bind_template_child (widget_class, StkSourcePane, locate_button);
  gtk_widget_class_bind_template_child (widget_class, StkSourcePane, enlarge_button);
  gtk_widget_class_bind_template_callback (widget_class, locate_cb);
}

static void
stk_source_pane_init (StkSourcePane *self)
{
  g_type_ensure (GTK_SOURCE_TYPE_VIEW);
  gtk_widget_init_template (GTK_WIDGET (self));

  for (guint level = 0; level < N_HEAT_LEVELS; level++)
    self->heat_tags[level] = gtk_text_buffer_create_tag (
        GTK_TEXT_BUFFER (self->buffer), NULL, "paragraph-background-rgba",
        &(GdkRGBA){ 1, 0.47f, 0, 0.07f * (float) (level + 1) }, NULL);

  self->gutter =
      g_object_new (GTK_SOURCE_TYPE_GUTTER_RENDERER_TEXT, "xalign", 1.0, "xpad", 4, NULL);
  g_signal_connect_swapped (self->gutter, "query-data", G_CALLBACK (query_gutter_cb), self);
  gtk_source_gutter_insert (
      gtk_source_view_get_gutter (GTK_SOURCE_VIEW (self->view), GTK_TEXT_WINDOW_LEFT),
      GTK_SOURCE_GUTTER_RENDERER (self->gutter), -100);

  g_signal_connect_object (self->buffer, "notify::cursor-position", G_CALLBACK (cursor_moved_cb),
                           self, G_CONNECT_SWAPPED);
  g_signal_connect_object (stk_installation_get_settings (), "changed::source-folders",
                           G_CALLBACK (stk_panel_refresh), self, G_CONNECT_SWAPPED);
  g_signal_connect_object (adw_style_manager_get_default (), "notify::dark",
                           G_CALLBACK (update_style), self, G_CONNECT_SWAPPED);
  update_style (self);
}
