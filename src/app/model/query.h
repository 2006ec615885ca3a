/* Work that runs in a worker thread on a copy of a document's state.
 *
 * A StkQuery is one consumer's slot: starting it again cancels what it was doing, and cancelled
 * work never calls back. Answers are immutable and reference-counted.
 */
#pragma once

#include "app/model/document.h"

typedef struct _StkAnswer StkAnswer;

/* Side panes ask for much the same sums as the call tree. If they wait for it, it has all
 * processors to itself, and they find those sums done.
 */
typedef enum
{
  STK_TURN_ANY,
  STK_TURN_FIRST,
  STK_TURN_AFTER, /* starts once no question of the first turn is being answered */
} StkTurn;

typedef struct
{
  /* Gets the answer with all but its result. Returns NULL on failure. */
  gpointer (*compute) (const StkAnswer *asked, GCancellable *cancellable, GError **error);
  GDestroyNotify free_result; /* both are called in any thread */
  GDestroyNotify free_parameters;
  StkTurn turn;
} StkQuestion;

struct _StkAnswer
{
  const StkQuestion *question;
  gpointer parameters;

  /* The state when it was asked; all NULL without a document. */
  StkProfile *profile;
  StkProfile *baseline; /* only on the page that compares */
  StkSelection *selection;
  StkFunctionId function;
  StkLocationId location;
  StkPageId page;
  char *search;
  StkTreeCache *trees;

  gpointer result;
  GError *error;
};

StkAnswer *stk_answer_ref (StkAnswer *self);
void stk_answer_unref (StkAnswer *self);
/* Makes *@slot hold a reference to @answer, which may be NULL. */
void stk_answer_set (StkAnswer **slot, StkAnswer *answer);

/* For compute functions: the selection's call tree. */
StkCallTree *stk_answer_get_tree (const StkAnswer *self, GCancellable *cancellable, GError **error);

typedef void (*StkAnswerFunc) (gpointer owner, StkAnswer *answer);

typedef struct
{
  GCancellable *cancellable; /* while it runs */
} StkQuery;

/* Takes @parameters. @document may be NULL. Cancel the query before @owner goes. */
void stk_query_start (StkQuery *self,
                      StkDocument *document,
                      const StkQuestion *question,
                      gpointer parameters,
                      StkAnswerFunc func,
                      gpointer owner);
void stk_query_cancel (StkQuery *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkAnswer, stk_answer_unref)
