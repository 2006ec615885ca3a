#include "config.h"

#include "app/widgets/row-count.h"

#define ROWS_PER_STEP 16
#define STEP_INTERVAL_MS 10
#define ROWS_WITH_WIDGETS 240

struct _StkRowCount
{
  GObject parent_instance;

  guint n_rows;
  guint n_final_rows;
  guint growth_source;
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

static gboolean
grow (gpointer data)
{
  StkRowCount *self = data;

  self->growth_source = 0;
  stk_row_count_set (self, self->n_final_rows);
  return G_SOURCE_REMOVE;
}

void
stk_row_count_set (StkRowCount *self, guint n_rows)
{
  self->n_final_rows = n_rows;
  resize (self,
          self->n_rows < ROWS_WITH_WIDGETS ? MIN (n_rows, self->n_rows + ROWS_PER_STEP) : n_rows);
  if (self->n_rows < n_rows && self->growth_source == 0)
    self->growth_source =
        g_timeout_add_full (G_PRIORITY_DEFAULT_IDLE, STEP_INTERVAL_MS, grow, self, NULL);
}

void
stk_row_count_reach (StkRowCount *self, guint position)
{
  if (position >= self->n_rows && position < self->n_final_rows)
    resize (self, self->n_final_rows);
}

static void
stk_row_count_dispose (GObject *object)
{
  g_clear_handle_id (&STK_ROW_COUNT (object)->growth_source, g_source_remove);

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
}
