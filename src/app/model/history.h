/* Undo must take back what the user did last, and a selection does not tell in which order it was
 * made. So the selections themselves are kept: those before the present one, and those undone.
 */
#pragma once

#include "analysis/query/selection.h"

/* Zero bytes are an empty history. */
typedef struct
{
  GQueue past; /* the latest first */
  GQueue future;
} StkHistory;

void stk_history_clear (StkHistory *self);

/* The user has just left @selection for a new one. */
void stk_history_add (StkHistory *self, const StkSelection *selection);

/* The selection to go to from @present, with its metric and direction; or NULL if there is none. */
StkSelection *stk_history_move (StkHistory *self, const StkSelection *present, gboolean forward);
