#include "config.h"

#include "app/widgets/panel.h"

#define DOCUMENT_KEY "stk-document"

typedef struct
{
  StkDocument *document;
  StkQuery query;
  StkAnswer *answer;
  StkChange missed; /* while hidden */
} StkPanelPrivate;

G_DEFINE_ABSTRACT_TYPE_WITH_PRIVATE (StkPanel, stk_panel, GTK_TYPE_WIDGET)

static StkPanelPrivate *
get_private (gpointer self)
{
  return stk_panel_get_instance_private (self);
}

void
stk_widget_provide_document (GtkWidget *ancestor, StkDocument *document)
{
  g_object_set_data_full (G_OBJECT (ancestor), DOCUMENT_KEY, g_object_ref (document),
                          g_object_unref);
}

StkDocument *
stk_widget_find_document (GtkWidget *widget)
{
  StkDocument *document = NULL;

  for (; widget != NULL && document == NULL; widget = gtk_widget_get_parent (widget))
    document = g_object_get_data (G_OBJECT (widget), DOCUMENT_KEY);

  return document;
}

void
stk_panel_set_child (gpointer self, GtkWidget *child)
{
  gtk_widget_set_layout_manager (self, gtk_bin_layout_new ());
  gtk_widget_set_parent (child, self);
}

StkDocument *
stk_panel_get_document (gpointer self)
{
  return get_private (self)->document;
}

const StkDocumentState *
stk_panel_get_state (gpointer self)
{
  return stk_document_get_state (get_private (self)->document);
}

StkAnswer *
stk_panel_get_answer (gpointer self)
{
  return get_private (self)->answer;
}

gpointer
stk_panel_get_result (gpointer self)
{
  StkAnswer *answer = get_private (self)->answer;

  return answer != NULL ? answer->result : NULL;
}

static void
answered_cb (gpointer self, StkAnswer *answer)
{
  StkPanelPrivate *priv = get_private (self);
  g_autoptr (StkAnswer) previous = priv->answer;

  priv->answer = stk_answer_ref (answer);
  STK_PANEL_GET_CLASS (self)->answered (self, answer, previous);
}

void
stk_panel_ask (gpointer self, gpointer parameters)
{
  StkPanelPrivate *priv = get_private (self);

  stk_query_start (&priv->query, priv->document, STK_PANEL_GET_CLASS (self)->question, parameters,
                   answered_cb, self);
}

static void
ask_plainly (StkPanel *self)
{
  stk_panel_ask (self, NULL);
}

void
stk_panel_refresh (gpointer self)
{
  if (gtk_widget_get_mapped (self))
    STK_PANEL_GET_CLASS (self)->refresh (self);
  else
    get_private (self)->missed |= STK_PANEL_GET_CLASS (self)->interests;
}

static void
document_changed_cb (StkPanel *self, StkChange change)
{
  StkPanelClass *klass = STK_PANEL_GET_CLASS (self);

  if (!gtk_widget_get_mapped (GTK_WIDGET (self)))
    {
      get_private (self)->missed |= change;
      return;
    }

  if (klass->changed != NULL)
    klass->changed (self, change);
  if ((change & klass->interests) != 0)
    klass->refresh (self);
}

static void
stk_panel_root (GtkWidget *widget)
{
  StkPanelPrivate *priv = get_private (widget);

  if (priv->document == NULL)
    {
      priv->document = g_object_ref (stk_widget_find_document (widget));
      g_signal_connect_object (priv->document, "changed", G_CALLBACK (document_changed_cb), widget,
                               G_CONNECT_SWAPPED);
    }

  GTK_WIDGET_CLASS (stk_panel_parent_class)->root (widget);
}

static void
stk_panel_map (GtkWidget *widget)
{
  StkPanelPrivate *priv = get_private (widget);
  StkChange missed = priv->missed;

  GTK_WIDGET_CLASS (stk_panel_parent_class)->map (widget);

  priv->missed = 0;
  if (missed != 0)
    document_changed_cb (STK_PANEL (widget), missed);
}

static void
stk_panel_dispose (GObject *object)
{
  StkPanelPrivate *priv = get_private (object);
  GtkWidget *child;

  stk_query_cancel (&priv->query);
  while ((child = gtk_widget_get_first_child (GTK_WIDGET (object))) != NULL)
    gtk_widget_unparent (child);

  G_OBJECT_CLASS (stk_panel_parent_class)->dispose (object);
}

static void
stk_panel_finalize (GObject *object)
{
  StkPanelPrivate *priv = get_private (object);

  stk_answer_set (&priv->answer, NULL);
  g_clear_object (&priv->document);

  G_OBJECT_CLASS (stk_panel_parent_class)->finalize (object);
}

static void
stk_panel_class_init (StkPanelClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = stk_panel_dispose;
  G_OBJECT_CLASS (klass)->finalize = stk_panel_finalize;
  GTK_WIDGET_CLASS (klass)->root = stk_panel_root;
  GTK_WIDGET_CLASS (klass)->map = stk_panel_map;
  klass->refresh = ask_plainly;

  gtk_widget_class_set_accessible_role (GTK_WIDGET_CLASS (klass), GTK_ACCESSIBLE_ROLE_GROUP);
}

static void
stk_panel_init (StkPanel *self)
{
  get_private (self)->missed = ~0u;
}
