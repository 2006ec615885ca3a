#include "config.h"

#include "app/widgets/table.h"

#include <glib/gi18n.h>

#include "app/widgets/column-widths.h"
#include "app/widgets/helpers.h"
#include "app/widgets/painter.h"
#include "app/widgets/panel.h"
#include "app/widgets/row-count.h"
#include "app/widgets/table-sort.h"

#define COLUMN_KEY "stk-column"
#define ITEM_KEY "stk-list-item"
#define N_ROWS_WHILE_HIDDEN 32

struct _StkTableView
{
  GtkWidget parent_instance;

  const StkTableViewSpec *spec;
  GtkColumnView *view;
  GtkWidget *empty_label;
  StkRowCount *count;
  GtkSingleSelection *selection;
  GHashTable *bound_items; /* GtkListItem, to its column */
  StkLayout layout;
  StkColumnWidths widths;
  guint fit_source;

  StkTableSort latest; /* what was last given */
  StkQuery sorting;
  StkAnswer *answer; /* and what is in sight */
  StkTableRows rows;
  GArray *order; /* NULL for the rows' own */

  guint64 selected_identity;
  gboolean has_selected_identity;
  StkFunctionId wanted_function;
  gboolean wants_scroll;
  guint n_frames_to_layout; /* of the first rows; GTK loses its place if it scrolls sooner */
  gboolean is_updating;
};

G_DEFINE_FINAL_TYPE (StkTableView, stk_table_view, GTK_TYPE_WIDGET)

enum
{
  ROW_CHOSEN,
  ROW_ACTIVATED,
  ROW_TOGGLED,
  SHOWN,
  N_SIGNALS
};

static guint signals[N_SIGNALS];

guint
stk_table_view_get_n_rows (StkTableView *self)
{
  return self->rows.n_rows;
}

static guint
get_index (StkTableView *self, guint position)
{
  return self->order != NULL ? g_array_index (self->order, guint, position) : position;
}

static gconstpointer
get_row (StkTableView *self, guint position)
{
  if (position >= stk_table_view_get_n_rows (self))
    return NULL;

  return stk_table_get_element (&self->rows, get_index (self, position));
}

static guint64
get_identity (StkTableView *self, guint position)
{
  return self->spec->identify != NULL ? self->spec->identify (get_row (self, position))
                                      : get_index (self, position);
}

static StkCellContent
get_content (StkTableView *self, guint position, guint column)
{
  gconstpointer row = get_row (self, position);
  StkCellContent content = { 0 };

  if (row == NULL)
    return content;

  content.cell =
      stk_table_get_cell (&self->rows, get_index (self, position), self->layout.columns[column]);
  if (self->layout.notes[column] != NULL)
    content.note =
        stk_table_get_cell (&self->rows, get_index (self, position), self->layout.notes[column]);
  if (self->spec->decorate != NULL)
    self->spec->decorate (self->answer, row, &content);
  return content;
}

static GtkColumnViewColumn *
get_column (StkTableView *self, guint index)
{
  return stk_column_view_peek_column (self->view, index);
}

char *
stk_table_view_get_text (StkTableView *self, guint position, guint column)
{
  g_auto (StkCellContent) content = get_content (self, position, column);

  return stk_cell_describe (&content.cell);
}

StkAnswer *
stk_table_view_get_answer (StkTableView *self)
{
  return self->answer;
}

gconstpointer
stk_table_view_get_selected (StkTableView *self)
{
  return get_row (self, gtk_single_selection_get_selected (self->selection));
}

static char *
describe_row (StkTableView *self, guint position, const char *separator)
{
  GString *line = g_string_new (NULL);

  for (guint column = 0; column < self->layout.n_columns; column++)
    if (gtk_column_view_column_get_visible (get_column (self, column)))
      {
        g_autofree char *text = stk_table_view_get_text (self, position, column);

        g_string_append_printf (line, "%s%s", line->len > 0 ? separator : "", text);
      }
  return g_string_free (line, FALSE);
}

/* NULL while GTK is still putting the row together. */
static GtkWidget *
get_row_widget (GtkListItem *item)
{
  GtkWidget *cell = gtk_widget_get_parent (gtk_list_item_get_child (item));

  return cell != NULL ? gtk_widget_get_parent (cell) : NULL;
}

static void
update_item (gpointer item, gpointer column, gpointer data)
{
  StkTableView *self = data;
  const guint position = gtk_list_item_get_position (item);
  StkCellContent content = get_content (self, position, GPOINTER_TO_UINT (column));

  stk_cell_view_show (STK_CELL_VIEW (gtk_list_item_get_child (item)), &content,
                      !self->widths.is_compact);
  if (column == NULL && get_row_widget (item) != NULL)
    {
      g_autofree char *name = describe_row (self, position, ", ");

      stk_widget_set_accessible_name (get_row_widget (item), name);
    }
}

static void
setup_cb (StkTableView *self, GtkListItem *item)
{
  GObject *cell = g_object_new (STK_TYPE_CELL_VIEW, NULL);

  g_object_set_data (cell, ITEM_KEY, item);
  gtk_list_item_set_child (item, GTK_WIDGET (cell));
}

static void
bind_cb (StkTableView *self, GtkListItem *item, GObject *factory)
{
  gpointer column = g_object_get_data (factory, COLUMN_KEY);

  g_hash_table_insert (self->bound_items, item, column);
  update_item (item, column, self);
}

static void
unbind_cb (StkTableView *self, GtkListItem *item)
{
  g_hash_table_remove (self->bound_items, item);
}

/* The keyboard moves on from the row that has the focus, so that goes with the selection. */
static void
scroll_to (StkTableView *self, guint position)
{
  GHashTableIter iter;
  gpointer item;

  stk_compat_scroll_to_row (self->view, position);
  if (gtk_widget_get_focus_child (GTK_WIDGET (self)) == NULL)
    return;

  g_hash_table_iter_init (&iter, self->bound_items);
  while (g_hash_table_iter_next (&iter, &item, NULL))
    if (gtk_list_item_get_position (item) == position)
      {
        gtk_widget_grab_focus (get_row_widget (item));
        return;
      }
}

/* Only its profile and its function are set. */
static StkCell
get_function_cell (StkTableView *self, guint position)
{
  g_auto (StkCellContent) content = { 0 };
  guint column = 0;

  while (self->layout.columns[column]->kind != STK_CELL_FUNCTION)
    column++;
  content = get_content (self, position, column);
  return (StkCell){ .profile = content.cell.profile, .function = content.cell.function };
}

static guint
find_selected (StkTableView *self)
{
  const guint n_rows = stk_table_view_get_n_rows (self);
  const StkFunctionId function = self->wanted_function;
  guint position = self->has_selected_identity ? 0 : n_rows;

  while (position < n_rows && get_identity (self, position) != self->selected_identity)
    position++;
  if (function == 0)
    return position;

  if (get_function_cell (self, position).function != function)
    for (position = 0;
         position < n_rows && get_function_cell (self, position).function != function;)
      position++;

  if (position < n_rows)
    {
      self->selected_identity = get_identity (self, position);
      self->has_selected_identity = TRUE;
      self->wanted_function = 0;
    }

  return position;
}

static void
restore_selection (StkTableView *self)
{
  const guint n_rows = stk_table_view_get_n_rows (self);
  guint position = find_selected (self);

  stk_row_count_reach (self->count, position);
  if (position < n_rows && self->wants_scroll && self->n_frames_to_layout == 0)
    {
      scroll_to (self, position);
      self->wants_scroll = FALSE;
    }
  if (position == n_rows)
    position = self->spec->selects_first && n_rows > 0 ? 0 : GTK_INVALID_LIST_POSITION;

  self->is_updating = TRUE;
  gtk_single_selection_set_selected (self->selection, position);
  self->is_updating = FALSE;
  g_signal_emit (self, signals[SHOWN], 0);
}

static void
set_array (GArray **slot, GArray *array)
{
  g_autoptr (GArray) old = *slot;

  *slot = array != NULL ? g_array_ref (array) : NULL;
}

static void
set_rows (StkTableRows *slot, StkTableRows rows)
{
  set_array (&slot->array, rows.array);
  *slot = rows;
}

static char *
get_text_to_fit (GtkWidget *table, guint position, guint column)
{
  return stk_table_view_get_text (STK_TABLE_VIEW (table), position, column);
}

static void
refit (gpointer data)
{
  StkTableView *self = data;
  gboolean was_compact = self->widths.is_compact;

  self->fit_source = 0;
  stk_column_widths_fit (&self->widths, self->rows.n_rows);
  if (self->widths.is_compact != was_compact)
    g_hash_table_foreach (self->bound_items, update_item, self);
}

/* Columns may not change during a layout. */
static void
schedule_fitting (StkTableView *self)
{
  if (self->fit_source == 0 && self->view != NULL)
    self->fit_source = g_idle_add_once (refit, self);
}

static void
update_columns (StkTableView *self)
{
  for (guint i = 0; i < self->layout.n_columns && self->rows.spec != NULL; i++)
    {
      const StkColumnSpec *column = self->layout.columns[i];

      gtk_column_view_column_set_visible (get_column (self, i),
                                          stk_column_is_telling (column, &self->rows));
      if (column->title == NULL && (column->flags & STK_COLUMN_OF_METRIC))
        stk_table_view_set_column_title (self, i, stk_column_get_title (column, &self->rows));
    }
  stk_column_widths_fit (&self->widths, self->rows.n_rows);
}

static gboolean
await_layout (GtkWidget *widget, GdkFrameClock *clock, gpointer unused)
{
  StkTableView *self = STK_TABLE_VIEW (widget);

  if (--self->n_frames_to_layout == 0 && self->wants_scroll)
    restore_selection (self);
  return self->n_frames_to_layout > 0;
}

static void
display (StkTableView *self, GArray *order)
{
  if (stk_table_view_get_n_rows (self) == 0 && self->n_frames_to_layout == 0)
    {
      self->n_frames_to_layout = 2;
      gtk_widget_add_tick_callback (GTK_WIDGET (self), await_layout, NULL, NULL);
    }

  set_array (&self->order, order);
  set_rows (&self->rows, self->latest.rows);
  stk_answer_set (&self->answer, self->latest.answer);
  update_columns (self);

  g_hash_table_foreach (self->bound_items, update_item, self);
  self->is_updating = TRUE;
  stk_row_count_set (self->count, stk_table_view_get_n_rows (self));
  self->is_updating = FALSE;

  gtk_widget_set_visible (self->empty_label, stk_table_view_get_n_rows (self) == 0);
  restore_selection (self);
}

static void
sorted_cb (gpointer self, StkAnswer *answer)
{
  display (self, answer->result);
}

static void
sort_and_display (StkTableView *self)
{
  GtkSortType order;
  guint column;

  stk_query_cancel (&self->sorting);
  if (self->latest.rows.n_rows == 0 || !stk_compat_get_sort_column (self->view, &column, &order))
    {
      display (self, NULL);
      return;
    }

  self->latest.column = self->layout.columns[column];
  self->latest.is_descending = order == GTK_SORT_DESCENDING;
  stk_query_start (&self->sorting, stk_widget_find_document (GTK_WIDGET (self)),
                   &stk_table_sort_question, stk_table_sort_copy (&self->latest), sorted_cb, self);
}

void
stk_table_view_show (StkTableView *self, StkAnswer *answer, StkTableRows rows)
{
  g_return_if_fail (rows.spec == NULL || rows.spec == self->spec->table);

  set_rows (&self->latest.rows, rows);
  stk_answer_set (&self->latest.answer, answer);
  sort_and_display (self);
}

void
stk_table_view_select (StkTableView *self, guint64 identity)
{
  self->selected_identity = identity;
  self->has_selected_identity = TRUE;
  self->wants_scroll = TRUE;
  restore_selection (self);
}

void
stk_table_view_select_function (StkTableView *self, StkFunctionId function)
{
  self->wanted_function = function;
  self->has_selected_identity &= function != 0;
  self->wants_scroll = TRUE;
  restore_selection (self);
}

void
stk_table_view_unselect (StkTableView *self)
{
  self->wanted_function = 0;
  self->has_selected_identity = FALSE;
  restore_selection (self);
}

void
stk_table_view_scroll_to_end (StkTableView *self)
{
  guint n_rows = stk_table_view_get_n_rows (self);

  if (n_rows == 0)
    return;

  stk_row_count_reach (self->count, n_rows - 1);
  stk_compat_scroll_to_row (self->view, n_rows - 1);
}

void
stk_table_view_choose (StkTableView *self, guint position)
{
  stk_row_count_reach (self->count, position);
  gtk_single_selection_set_selected (self->selection, position);
}

void
stk_table_view_set_column_title (StkTableView *self, guint column, const char *title)
{
  gtk_column_view_column_set_title (get_column (self, column), title);
}

void
stk_table_view_fit_height (StkTableView *self, guint max_rows)
{
  const int row_height =
      (int) (stk_widget_get_line_height (GTK_WIDGET (self)) * STK_CELL_SCALE) + 8;
  const guint n_rows = CLAMP (self->latest.rows.n_rows, 1, MAX (max_rows, 1));

  gtk_widget_set_vexpand (GTK_WIDGET (self), max_rows == 0);
  gtk_widget_set_size_request (GTK_WIDGET (self), -1, (int) (n_rows + 1) * row_height + 4);
}

void
stk_table_view_sort (StkTableView *self, guint column)
{
  gtk_column_view_sort_by_column (self->view, get_column (self, column), GTK_SORT_ASCENDING);
}

static void
choose_function (StkTableView *self, guint position)
{
  StkCell cell = get_function_cell (self, position);

  stk_document_choose_equivalent (stk_widget_find_document (GTK_WIDGET (self)), cell.profile,
                                  cell.function);
}

static void
selected_cb (StkTableView *self)
{
  guint position = gtk_single_selection_get_selected (self->selection);
  gconstpointer row = get_row (self, position);

  if (self->is_updating || row == NULL)
    return;

  self->selected_identity = get_identity (self, position);
  self->has_selected_identity = TRUE;
  self->wanted_function = 0;
  if (self->spec->has_functions && !self->spec->chooses_on_click)
    choose_function (self, position);
  g_signal_emit (self, signals[ROW_CHOSEN], 0, row);
  g_signal_emit (self, signals[SHOWN], 0);
}

static void
activated_cb (StkTableView *self, guint position)
{
  if (get_row (self, position) == NULL)
    return;

  if (self->spec->chooses_on_click)
    choose_function (self, position);
  g_signal_emit (self, signals[ROW_ACTIVATED], 0, get_row (self, position));
}

static void
open_menu (StkTableView *self, double x, double y)
{
  guint position = gtk_single_selection_get_selected (self->selection);

  if (get_row (self, position) == NULL)
    return;

  if (self->spec->has_functions)
    choose_function (self, position);
  stk_widget_open_context_menu (GTK_WIDGET (self), x, y, self->spec->has_functions);
}

static void
pressed_cb (StkTableView *self, int n_press, double x, double y, GtkGesture *gesture)
{
  GtkWidget *cell = gtk_widget_pick (GTK_WIDGET (self), x, y, GTK_PICK_DEFAULT);
  guint button = gtk_gesture_single_get_current_button (GTK_GESTURE_SINGLE (gesture));
  graphene_point_t point;
  guint position;

  if (!STK_IS_CELL_VIEW (cell)
      || !gtk_widget_compute_point (GTK_WIDGET (self), cell,
                                    &GRAPHENE_POINT_INIT ((float) x, (float) y), &point))
    return;

  position = gtk_list_item_get_position (g_object_get_data (G_OBJECT (cell), ITEM_KEY));
  if (button == GDK_BUTTON_SECONDARY)
    {
      gtk_gesture_set_state (gesture, GTK_EVENT_SEQUENCE_CLAIMED);
      stk_table_view_choose (self, position);
      open_menu (self, x, y);
      gtk_event_controller_reset (GTK_EVENT_CONTROLLER (gesture));
    }
  else if (stk_cell_view_has_expander_at (STK_CELL_VIEW (cell), point.x))
    {
      gtk_gesture_set_state (gesture, GTK_EVENT_SEQUENCE_CLAIMED);
      g_signal_emit (self, signals[ROW_TOGGLED], 0, get_row (self, position));
    }
}

static void
menu_action (GtkWidget *widget, const char *name, GVariant *parameter)
{
  GtkWidget *focus = gtk_root_get_focus (gtk_widget_get_root (widget));
  graphene_rect_t bounds;

  if (focus != NULL && gtk_widget_compute_bounds (focus, widget, &bounds))
    open_menu (STK_TABLE_VIEW (widget), bounds.size.width / 3,
               bounds.origin.y + bounds.size.height);
}

static void
copy_row_action (GtkWidget *widget, const char *name, GVariant *parameter)
{
  StkTableView *self = STK_TABLE_VIEW (widget);
  guint position = gtk_single_selection_get_selected (self->selection);
  g_autofree char *line = describe_row (self, position, "\t");

  if (get_row (self, position) != NULL)
    stk_widget_copy_text (widget, line);
}

static void
copy_stack_action (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  g_autoptr (GString) lines = g_string_new (NULL);

  for (guint position = 0; position < stk_table_view_get_n_rows (self); position++)
    {
      g_autofree char *text = stk_table_view_get_text (self, position, 0);

      g_string_append_printf (lines, "%s%s", position > 0 ? "\n" : "", text);
    }

  stk_widget_copy_text (self, lines->str);
}

static void
add_stack_action (StkTableView *self)
{
  g_autoptr (GSimpleActionGroup) group = g_simple_action_group_new ();

  g_action_map_add_action_entries (G_ACTION_MAP (group),
                                   &(GActionEntry){ "copy-stack", copy_stack_action }, 1, self);
  gtk_widget_insert_action_group (GTK_WIDGET (self), "view", G_ACTION_GROUP (group));
}

static void
add_column (StkTableView *self, guint index)
{
  const StkColumnSpec *spec = self->layout.columns[index];
  GtkListItemFactory *factory = gtk_signal_list_item_factory_new ();
  g_autoptr (GtkColumnViewColumn) column =
      gtk_column_view_column_new (stk_column_get_title (spec, NULL), factory);
  g_autoptr (GtkSorter) sorter = stk_compat_column_sorter_new (
      index, spec->kind >= STK_CELL_VALUE ? GTK_SORT_DESCENDING : GTK_SORT_ASCENDING);

  g_object_set_data (G_OBJECT (factory), COLUMN_KEY, GUINT_TO_POINTER (index));
  g_object_connect (factory, "swapped-object-signal::setup", setup_cb, self,
                    "swapped-object-signal::bind", bind_cb, self, "swapped-object-signal::unbind",
                    unbind_cb, self, NULL);
  g_object_set (column, "expand", stk_column_takes_spare_room (&self->layout, index), "resizable",
                TRUE, "sorter", self->spec->fixed_order ? NULL : sorter, NULL);
  gtk_column_view_append_column (self->view, column);
  if (stk_cell_kind_is_numeric (spec->kind) && spec->kind != STK_CELL_STATES)
    stk_compat_align_last_title_to_end (self->view);
}

void
stk_table_view_set_spec (StkTableView *self, const StkTableViewSpec *spec)
{
  g_return_if_fail (self->spec == NULL);

  self->spec = spec;
  self->layout = stk_layout_parse (spec->table, spec->layout);
  gtk_widget_set_name (GTK_WIDGET (self), spec->name);
  stk_widget_set_accessible_name (self->view, _ (spec->name));
  for (GtkWidget *part = gtk_widget_get_first_child (GTK_WIDGET (self->view)); part != NULL;
       part = gtk_widget_get_next_sibling (part))
    stk_widget_set_accessible_name (part,
                                    GTK_IS_LIST_VIEW (part) ? _ (spec->name) : _ ("Column Titles"));
  gtk_column_view_set_single_click_activate (self->view, spec->chooses_on_click);
  stk_widget_set_css_class (self, "links", spec->chooses_on_click);
  gtk_label_set_text (GTK_LABEL (self->empty_label), spec->empty_text != NULL
                                                         ? _ (spec->empty_text)
                                                         : _ ("Nothing in this selection"));
  for (guint column = 0; column < self->layout.n_columns; column++)
    add_column (self, column);
  stk_column_widths_fit (&self->widths, self->rows.n_rows);
  if (spec->copies_as_stack)
    add_stack_action (self);
}

StkTableView *
stk_table_view_new (const StkTableViewSpec *spec)
{
  StkTableView *self = g_object_new (STK_TYPE_TABLE_VIEW, NULL);

  stk_table_view_set_spec (self, spec);
  return self;
}

static void
stk_table_view_map (GtkWidget *widget)
{
  StkTableView *self = STK_TABLE_VIEW (widget);

  GTK_WIDGET_CLASS (stk_table_view_parent_class)->map (widget);
  stk_row_count_set_limit (self->count, G_MAXUINT);
}

static gboolean
has_place_below_top (StkTableView *self)
{
  guint selected = gtk_single_selection_get_selected (self->selection);

  return gtk_adjustment_get_value (gtk_scrollable_get_vadjustment (GTK_SCROLLABLE (self->view))) > 0
         || (selected != GTK_INVALID_LIST_POSITION && selected >= N_ROWS_WHILE_HIDDEN);
}

/* GTK restyles all rows at once when they come back into sight, so most go meanwhile. */
static void
stk_table_view_unmap (GtkWidget *widget)
{
  StkTableView *self = STK_TABLE_VIEW (widget);

  GTK_WIDGET_CLASS (stk_table_view_parent_class)->unmap (widget);
  if (self->view != NULL && !has_place_below_top (self))
    stk_row_count_set_limit (self->count, N_ROWS_WHILE_HIDDEN);
}

static void
stk_table_view_system_setting_changed (GtkWidget *widget, GtkSystemSetting setting)
{
  GTK_WIDGET_CLASS (stk_table_view_parent_class)->system_setting_changed (widget, setting);
  schedule_fitting (STK_TABLE_VIEW (widget));
}

static void
stk_table_view_dispose (GObject *object)
{
  StkTableView *self = STK_TABLE_VIEW (object);
  GtkWidget *child;

  self->is_updating = TRUE;
  if (self->view != NULL)
    g_signal_handlers_disconnect_by_data (gtk_column_view_get_sorter (self->view), self);
  self->view = NULL;
  g_clear_handle_id (&self->fit_source, g_source_remove);
  stk_query_cancel (&self->sorting);
  while ((child = gtk_widget_get_first_child (GTK_WIDGET (self))) != NULL)
    gtk_widget_unparent (child);

  G_OBJECT_CLASS (stk_table_view_parent_class)->dispose (object);
}

static void
stk_table_view_finalize (GObject *object)
{
  StkTableView *self = STK_TABLE_VIEW (object);

  g_hash_table_unref (self->bound_items);
  set_array (&self->order, NULL);
  set_rows (&self->rows, STK_NO_ROWS);
  set_rows (&self->latest.rows, STK_NO_ROWS);
  stk_answer_set (&self->answer, NULL);
  stk_answer_set (&self->latest.answer, NULL);

  G_OBJECT_CLASS (stk_table_view_parent_class)->finalize (object);
}

static guint
add_row_signal (const char *name)
{
  return g_signal_new (name, STK_TYPE_TABLE_VIEW, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                       G_TYPE_NONE, 1, G_TYPE_POINTER);
}

static void
stk_table_view_class_init (StkTableViewClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = stk_table_view_dispose;
  G_OBJECT_CLASS (klass)->finalize = stk_table_view_finalize;
  widget_class->map = stk_table_view_map;
  widget_class->unmap = stk_table_view_unmap;
  widget_class->system_setting_changed = stk_table_view_system_setting_changed;

  signals[ROW_CHOSEN] = add_row_signal ("row-chosen");
  signals[ROW_ACTIVATED] = add_row_signal ("row-activated");
  signals[ROW_TOGGLED] = add_row_signal ("row-toggled");
  signals[SHOWN] = g_signal_new ("shown", STK_TYPE_TABLE_VIEW, G_SIGNAL_RUN_LAST, 0, NULL, NULL,
                                 NULL, G_TYPE_NONE, 0);

  gtk_widget_class_set_layout_manager_type (widget_class, GTK_TYPE_BIN_LAYOUT);
  gtk_widget_class_set_css_name (widget_class, "tableview");
  gtk_widget_class_install_action (widget_class, "table.menu", NULL, menu_action);
  gtk_widget_class_install_action (widget_class, "table.copy-row", NULL, copy_row_action);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_c, GDK_CONTROL_MASK, "table.copy-row",
                                       NULL);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_c, GDK_CONTROL_MASK | GDK_SHIFT_MASK,
                                       "view.copy-stack", NULL);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_Menu, 0, "table.menu", NULL);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_F10, GDK_SHIFT_MASK, "table.menu",
                                       NULL);
}

static void
stk_table_view_init (StkTableView *self)
{
  GtkEventController *click = g_object_new (GTK_TYPE_GESTURE_CLICK, "button", 0,
                                            "propagation-phase", GTK_PHASE_CAPTURE, NULL);

  gtk_widget_set_hexpand (GTK_WIDGET (self), TRUE);
  self->bound_items = g_hash_table_new (NULL, NULL);
  self->count = g_object_new (STK_TYPE_ROW_COUNT, NULL);
  self->selection = gtk_single_selection_new (G_LIST_MODEL (self->count));
  gtk_single_selection_set_autoselect (self->selection, FALSE);
  gtk_single_selection_set_can_unselect (self->selection, TRUE);
  self->view = GTK_COLUMN_VIEW (gtk_column_view_new (GTK_SELECTION_MODEL (self->selection)));
  self->widths = (StkColumnWidths){ GTK_WIDGET (self), self->view, &self->layout, get_text_to_fit };
  gtk_column_view_set_reorderable (self->view, FALSE);
  self->empty_label = g_object_new (GTK_TYPE_LABEL, "visible", FALSE, "can-target", FALSE, "wrap",
                                    TRUE, "justify", GTK_JUSTIFY_CENTER, "margin-top", 24, NULL);
  gtk_widget_add_css_class (self->empty_label, "dim-label");

  gtk_widget_set_parent (g_object_new (GTK_TYPE_SCROLLED_WINDOW, "child", self->view, NULL),
                         GTK_WIDGET (self));
  gtk_widget_set_parent (self->empty_label, GTK_WIDGET (self));

  g_signal_connect_object (gtk_scrollable_get_hadjustment (GTK_SCROLLABLE (self->view)),
                           "notify::page-size", G_CALLBACK (schedule_fitting), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_swapped (click, "pressed", G_CALLBACK (pressed_cb), self);
  gtk_widget_add_controller (GTK_WIDGET (self), click);
  g_signal_connect_swapped (self->view, "activate", G_CALLBACK (activated_cb), self);
  g_signal_connect_object (self->selection, "notify::selected", G_CALLBACK (selected_cb), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_swapped (gtk_column_view_get_sorter (self->view), "changed",
                            G_CALLBACK (sort_and_display), self);
}
