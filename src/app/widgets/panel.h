/* The base of every widget that shows part of a document.
 *
 * A panel finds its document among its ancestors. When something that interests it changes it
 * refreshes, which usually means asking its question again; a hidden panel waits until it is shown.
 * The last answer stays until the next has come.
 */
#pragma once

#include "app/compat.h"
#include "app/model/query.h"

#define STK_TYPE_PANEL (stk_panel_get_type ())
G_DECLARE_DERIVABLE_TYPE (StkPanel, stk_panel, STK, PANEL, GtkWidget)

struct _StkPanelClass
{
  GtkWidgetClass parent_class;

  StkChange interests;
  const StkQuestion *question;

  /* By default it asks the question, without parameters. */
  void (*refresh) (StkPanel *self);
  /* @previous is the answer before, or NULL. */
  void (*answered) (StkPanel *self, StkAnswer *answer, StkAnswer *previous);
  /* Told of every change, interesting or not, while the panel is shown. */
  void (*changed) (StkPanel *self, StkChange change);
};

/* Makes @document that of all panels in @ancestor. Call it before @ancestor joins a window. */
void stk_widget_provide_document (GtkWidget *ancestor, StkDocument *document);
StkDocument *stk_widget_find_document (GtkWidget *widget);

/* Makes @child fill the panel. A panel disposes of all its children by itself. */
void stk_panel_set_child (gpointer self, GtkWidget *child);

StkDocument *stk_panel_get_document (gpointer self);
const StkDocumentState *stk_panel_get_state (gpointer self);

/* Asks the class's question. Takes @parameters. */
void stk_panel_ask (gpointer self, gpointer parameters);
void stk_panel_refresh (gpointer self);
/* These are NULL until the first answer, and the result also after a failure. */
StkAnswer *stk_panel_get_answer (gpointer self);
gpointer stk_panel_get_result (gpointer self);
