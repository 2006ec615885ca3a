#include "config.h"

#include "app/widgets/row-count.h"

struct _StkRowCount
{
  GObject parent_instance;

  guint n_rows;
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

void
stk_row_count_set (StkRowCount *self, guint n_rows)
{
  guint old = self->n_rows, kept = MIN (old, n_rows);

  self->n_rows = n_rows;
  if (n_rows != old)
    g_list_model_items_changed (G_LIST_MODEL (self), kept, old - kept, n_rows - kept);
}

static void
stk_row_count_class_init (StkRowCountClass *klass)
{
}

static void
stk_row_count_init (StkRowCount *self)
{
}
