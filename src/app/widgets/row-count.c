#include "config.h"

#include "app/widgets/row-count.h"

#define ROWS_PER_STEP 8
#define STEP_INTERVAL_MS 4
#define ROWS_WITH_WIDGETS 240

struct _StkRowCount
{
  GObject parent_instance;

  guint n_rows;
  guint n_final_rows;
  guint limit;
  guint step_source;
};

static GType
get_item_type (GListModel *model)
{
  return G_TYPE_OBJECT;
}

static guint
get_n_items (GListModel *model)
{
  return STK_ROW_COUNT (model)->n_rows;
}

static gpointer
get_item (GListModel *model, guint position)
{
  return position < get_n_items (model) ? g_object_new (G_TYPE_OBJECT, NULL) : NULL;
}

static void
list_model_init (GListModelInterface *interface)
{
  interface->get_item_type = get_item_type;
  interface->get_n_items = get_n_items;
  interface->get_item = get_item;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (StkRowCount,
                               stk_row_count,
                               G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (G_TYPE_LIST_MODEL, list_model_init))

static void
resize (StkRowCount *self, guint n_rows)
{
  guint old = self->n_rows, kept = MIN (old, n_rows);

  self->n_rows = n_rows;
  if (n_rows != old)
    g_list_model_items_changed (G_LIST_MODEL (self), kept, old - kept, n_rows - kept);
}

static guint
get_goal (const StkRowCount *self)
{
  return MIN (self->n_final_rows, self->limit);
}

static guint
get_next_length (const StkRowCount *self)
{
  guint n_widgets = MIN (self->n_rows, ROWS_WITH_WIDGETS);

  if (get_goal (self) < self->n_rows)
    return MAX (get_goal (self), n_widgets - MIN (n_widgets, 2 * ROWS_PER_STEP));
  if (n_widgets < ROWS_WITH_WIDGETS)
    return MIN (get_goal (self), n_widgets + ROWS_PER_STEP);
  return get_goal (self);
}

static gboolean
take_step (gpointer data)
{
  StkRowCount *self = data;

  self->step_source = 0;
  stk_row_count_set (self, self->n_final_rows);
  return G_SOURCE_REMOVE;
}

static void
schedule_step (StkRowCount *self)
{
  if (self->n_rows != get_goal (self) && self->step_source == 0)
    self->step_source =
        g_timeout_add_full (G_PRIORITY_DEFAULT_IDLE, STEP_INTERVAL_MS, take_step, self, NULL);
}

void
stk_row_count_set (StkRowCount *self, guint n_rows)
{
  self->n_final_rows = n_rows;
  resize (self, get_next_length (self));
  schedule_step (self);
}

void
stk_row_count_set_limit (StkRowCount *self, guint limit)
{
  self->limit = limit;
  schedule_step (self);
}

void
stk_row_count_reach (StkRowCount *self, guint position)
{
  if (position >= self->n_final_rows)
    return;

  if (position >= self->limit)
    self->limit = G_MAXUINT;
  if (position >= self->n_rows)
    resize (self, get_goal (self));
}

static void
stk_row_count_dispose (GObject *object)
{
  g_clear_handle_id (&STK_ROW_COUNT (object)->step_source, g_source_remove);

  G_OBJECT_CLASS (stk_row_count_parent_class)->dispose (object);
}

static void
stk_row_count_class_init (StkRowCountClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = stk_row_count_dispose;
}

static void
stk_row_count_init (StkRowCount *self)
{
  self->limit = G_MAXUINT;
}
