/* The window's actions. Their states mirror the document, which is all that they change. */
#include "config.h"

#include "app/window-private.h"

#include "analysis/query/names.h"
#include "analysis/query/origin.h"
#include "app/record-dialog.h"
#include "app/widgets/helpers.h"

static const StkDocumentState *
get_state (StkWindow *self)
{
  return stk_document_get_state (self->document);
}

static StkDocument *
get_document (gpointer self)
{
  return STK_WINDOW (self)->document;
}

static void
open_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  stk_window_choose_file (self);
}

static void
open_uri_action (GSimpleAction *action, GVariant *uri, gpointer self)
{
  g_autoptr (GFile) file = g_file_new_for_uri (g_variant_get_string (uri, NULL));

  stk_window_open (gtk_window_get_application (self), file);
}

static void
cancel_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  stk_window_cancel_loading (self);
  stk_window_abandon_recording (self);
  stk_window_show_start (self);
}

static void
record_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  gtk_window_present (stk_record_dialog_new (self));
}

static void
record_again_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  stk_window_repeat_recording (self, STK_N_REMEDIES);
}

static void
remedy_action (GSimpleAction *action, GVariant *name, gpointer self)
{
  for (StkRemedyId remedy = 0; remedy < STK_N_REMEDIES; remedy++)
    if (g_str_equal (stk_remedies[remedy].name, g_variant_get_string (name, NULL)))
      (remedy < STK_REMEDY_EXACT_HEAP ? stk_window_rename_frames
                                      : stk_window_repeat_recording) (self, remedy);
}

static void
example_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  stk_window_record_example (self);
}

static void
stop_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  stk_window_stop_recording (self);
}

static void
save_as_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  stk_window_choose_destination (self, NULL);
}

static void
export_action (GSimpleAction *action, GVariant *name, gpointer self)
{
  const StkFormat *format = stk_format_find_writer (g_variant_get_string (name, NULL), NULL);

  if (format != NULL)
    stk_window_choose_destination (self, format);
}

static void
compare_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  stk_window_choose_baseline (self);
}

static void
stop_comparing_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  stk_document_set_baseline (get_document (self), NULL, NULL);
}

static void
page_action (GSimpleAction *action, GVariant *name, gpointer self)
{
  StkPageId page = stk_page_find (g_variant_get_string (name, NULL));

  if (page < STK_N_PAGES)
    stk_document_show_page (get_document (self), page);
}

static void
turn_page_action (GSimpleAction *action, GVariant *direction, gpointer self)
{
  guint step = g_variant_get_int32 (direction) > 0 ? 1 : STK_N_PAGES - 1;
  StkPageId page = get_state (self)->page;

  do
    page = (page + step) % STK_N_PAGES;
  while (!stk_page_has_data (page, &get_state (self)->subject));

  stk_document_show_page (get_document (self), page);
}

static void
view_action (GSimpleAction *action, GVariant *name, gpointer self)
{
  StkViewId view = stk_view_find (g_variant_get_string (name, NULL));

  if (view < STK_N_VIEWS)
    stk_document_show_view (get_document (self), view);
}

static void
metric_action (GSimpleAction *action, GVariant *name, gpointer self)
{
  stk_document_show_metric (get_document (self), g_variant_get_string (name, NULL));
}

static void
reason_action (GSimpleAction *action, GVariant *name, gpointer self)
{
  g_autoptr (StkSelection) selection = stk_selection_copy (get_state (self)->selection);

  selection->states = 0;
  for (StkThreadState state = 0; state < STK_N_STATES; state++)
    if (g_str_equal (stk_state_get_name (state), g_variant_get_string (name, NULL)))
      selection->states = 1u << state;

  stk_document_select (get_document (self), selection);
}

static void
invert_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  g_autoptr (StkSelection) selection = stk_selection_copy (get_state (self)->selection);

  selection->invert = !selection->invert;
  stk_document_select (get_document (self), selection);
}

static void
own_code_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  g_autoptr (StkSelection) selection = stk_selection_copy (get_state (self)->selection);

  stk_selection_set_own_code (selection, !stk_selection_get_own_code (selection));
  stk_document_select (get_document (self), selection);
}

static void
transform_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  static const char *const names[] = {
    [STK_TRANSFORM_FOCUS] = "focus",       [STK_TRANSFORM_DROP] = "drop",
    [STK_TRANSFORM_HIDE] = "hide",         [STK_TRANSFORM_FOLD_RECURSION] = "fold-recursion",
    [STK_TRANSFORM_COLLAPSE] = "collapse",
  };

  for (StkTransformKind kind = 0; kind < G_N_ELEMENTS (names); kind++)
    if (g_strcmp0 (names[kind], g_action_get_name (G_ACTION (action))) == 0)
      stk_document_transform (get_document (self), kind);
}

static void
range_action (GSimpleAction *action, GVariant *range, gpointer self)
{
  gint64 from_ns, to_ns;

  g_variant_get (range, "(xx)", &from_ns, &to_ns);
  stk_document_select_range (get_document (self), from_ns, to_ns);
}

static void
undo_steps_action (GSimpleAction *action, GVariant *steps, gpointer self)
{
  guint first, end;

  g_variant_get (steps, "(uu)", &first, &end);
  stk_document_undo_steps (get_document (self), first, end);
}

static void
back_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  stk_document_go_through_history (get_document (self), FALSE);
}

static void
forward_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  stk_document_go_through_history (get_document (self), TRUE);
}

static void
show_source_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  stk_document_show_source (get_document (self), get_state (self)->function,
                            get_state (self)->location);
}

static void
choose_function_action (GSimpleAction *action, GVariant *name, gpointer self)
{
  stk_document_choose_function (get_document (self),
                                stk_function_find (get_state (self)->subject.profile,
                                                   g_variant_get_string (name, NULL), NULL));
}

static void
copy_name_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  const StkDocumentState *state = get_state (self);

  stk_widget_copy_text (self, stk_function_get_name (state->subject.profile, state->function));
}

static void
find_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  stk_workspace_start_search (STK_WINDOW (self)->workspace);
}

static void
search_action (GSimpleAction *action, GVariant *text, gpointer self)
{
  stk_document_search (get_document (self), g_variant_get_string (text, NULL));
}

static void
details_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  stk_workspace_toggle_details (STK_WINDOW (self)->workspace);
}

static void
zoom_in_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  if (!stk_document_zoom_to_range (get_document (self)))
    stk_document_move_zoom (get_document (self), 0.5, 0.5, 0);
}

static void
zoom_out_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  stk_document_move_zoom (get_document (self), 0.5, 2, 0);
}

static void
zoom_all_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  stk_document_set_zoom (get_document (self), (StkTimeRange){ 0, STK_TIME_MAX });
}

typedef enum
{
  ALWAYS,
  WITHOUT_DOCUMENT,
  WITH_DOCUMENT,
  WITH_FUNCTION,
  WITH_LIBRARY,
  WHILE_RECORDING,
  WHEN_WRITABLE,
  N_CONDITIONS
} Condition;

static const struct
{
  Condition condition;
  GActionEntry entry;
} actions[] = {
  { ALWAYS, { "open", open_action } },
  { ALWAYS, { "open-uri", open_uri_action, "s" } },
  { ALWAYS, { "record", record_action } },
  { ALWAYS, { "record-example", example_action } },
  { WITHOUT_DOCUMENT, { "cancel", cancel_action } },
  { WHILE_RECORDING, { "stop", stop_action } },
  { WHEN_WRITABLE, { "record-again", record_again_action } },
  { WHEN_WRITABLE, { "remedy", remedy_action, "s" } },
  { WHEN_WRITABLE, { "save-as", save_as_action } },
  { WHEN_WRITABLE, { "export", export_action, "s" } },
  { WITH_DOCUMENT, { "compare", compare_action } },
  { WITH_DOCUMENT, { "stop-comparing", stop_comparing_action } },
  { WITH_DOCUMENT, { "page", page_action, "s", "''" } },
  { WITH_DOCUMENT, { "turn-page", turn_page_action, "i" } },
  { WITH_DOCUMENT, { "view", view_action, "s", "''" } },
  { WITH_DOCUMENT, { "metric", metric_action, "s", "''" } },
  { WITH_DOCUMENT, { "reason", reason_action, "s", "''" } },
  { WITH_DOCUMENT, { "invert", invert_action, NULL, "false" } },
  { WITH_DOCUMENT, { "own-code", own_code_action, NULL, "false" } },
  { WITH_LIBRARY, { "collapse", transform_action } },
  { WITH_FUNCTION, { "focus", transform_action } },
  { WITH_FUNCTION, { "drop", transform_action } },
  { WITH_FUNCTION, { "hide", transform_action } },
  { WITH_DOCUMENT, { "fold-recursion", transform_action } },
  { WITH_DOCUMENT, { "range", range_action, "(xx)" } },
  { WITH_DOCUMENT, { "undo-steps", undo_steps_action, "(uu)" } },
  { WITH_DOCUMENT, { "back", back_action } },
  { WITH_DOCUMENT, { "forward", forward_action } },
  { WITH_FUNCTION, { "show-source", show_source_action } },
  { WITH_DOCUMENT, { "function", choose_function_action, "s", "''" } },
  { WITH_FUNCTION, { "copy-name", copy_name_action } },
  { WITH_DOCUMENT, { "find", find_action } },
  { WITH_DOCUMENT, { "search", search_action, "s", "''" } },
  { WITH_DOCUMENT, { "details", details_action } },
  { WITH_DOCUMENT, { "zoom-in", zoom_in_action } },
  { WITH_DOCUMENT, { "zoom-out", zoom_out_action } },
  { WITH_DOCUMENT, { "zoom-all", zoom_all_action } },
};

void
stk_window_add_actions (StkWindow *self)
{
  for (guint i = 0; i < G_N_ELEMENTS (actions); i++)
    g_action_map_add_action_entries (G_ACTION_MAP (self), &actions[i].entry, 1, self);
}

static GSimpleAction *
get_action (StkWindow *self, const char *name)
{
  return G_SIMPLE_ACTION (g_action_map_lookup_action (G_ACTION_MAP (self), name));
}

static void
set_text_state (StkWindow *self, const char *name, const char *text)
{
  g_simple_action_set_state (get_action (self, name),
                             g_variant_new_string (text != NULL ? text : ""));
}

static void
mirror_document (StkWindow *self, const StkDocumentState *state)
{
  const StkSelection *selection = state->selection;

  set_text_state (self, "page", stk_pages[state->page].name);
  set_text_state (self, "view", stk_views[state->view].name);
  set_text_state (self, "metric", selection->metric);
  set_text_state (
      self, "reason",
      selection->states != 0 ? stk_state_get_name (g_bit_nth_lsf (selection->states, -1)) : NULL);
  set_text_state (self, "function",
                  stk_profile_get_function_name (state->subject.profile, state->function));
  set_text_state (self, "search", state->search);
  g_simple_action_set_state (get_action (self, "invert"),
                             g_variant_new_boolean (selection->invert));
  g_simple_action_set_state (get_action (self, "own-code"),
                             g_variant_new_boolean (stk_selection_get_own_code (selection)));
}

void
stk_window_update_actions (StkWindow *self)
{
  const StkDocumentState *state = self->document != NULL ? get_state (self) : NULL;
  g_autofree char *library =
      state != NULL && state->function != 0
          ? stk_function_dup_library (state->subject.profile, state->function)
          : NULL;
  const gboolean holds[N_CONDITIONS] = {
    [ALWAYS] = TRUE,
    [WITHOUT_DOCUMENT] = state == NULL,
    [WITH_DOCUMENT] = state != NULL,
    [WITH_FUNCTION] = state != NULL && state->function != 0,
    [WITH_LIBRARY] = library != NULL && *library != '\0',
    [WHILE_RECORDING] = self->recording != NULL,
    [WHEN_WRITABLE] = state != NULL && self->recording == NULL && self->saving.cancellable == NULL,
  };

  for (guint i = 0; i < G_N_ELEMENTS (actions); i++)
    g_simple_action_set_enabled (get_action (self, actions[i].entry.name),
                                 holds[actions[i].condition]);

  if (state != NULL)
    mirror_document (self, state);
}
