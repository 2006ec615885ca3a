#include "config.h"

#include "app/model/discard.h"

typedef struct
{
  gpointer data;
  GDestroyNotify destroy;
} Item;

static void
destroy_item (gpointer data, gpointer unused)
{
  g_autofree Item *item = data;

  item->destroy (item->data);
}

void
stk_discard (gpointer data, GDestroyNotify destroy)
{
  static GThreadPool *pool;

  if (g_once_init_enter (&pool))
    g_once_init_leave (&pool, g_thread_pool_new (destroy_item, NULL, 1, FALSE, NULL));
  if (data != NULL)
    g_thread_pool_push (pool, g_memdup2 (&(Item){ data, destroy }, sizeof (Item)), NULL);
}
