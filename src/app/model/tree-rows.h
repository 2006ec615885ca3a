/* The open part of a call tree as a flat list, which needs no recursion however deep it is.
 *
 * A row is named by a hash of the functions on its path, so what is open stays open in the trees
 * of later selections and snapshots.
 */
#pragma once

#include "app/model/searched-tree.h"

typedef struct
{
  StkNodeId node;
  gboolean is_open;
  guint64 path;
  guint64 parent_path;
} StkTreeRow;

typedef enum
{
  STK_TREE_KEEP,
  STK_TREE_OPEN_HOT_PATH,      /* from the row at the path, to the end */
  STK_TREE_OPEN_DOMINANT_PATH, /* from the root, while one callee has most of the cost */
  STK_TREE_REVEAL_FUNCTION,    /* the heaviest call of the chosen function */
} StkTreeOpening;

typedef struct
{
  GHashTable *open_paths; /* a set of guint64 */
  StkTreeOpening opening;
  guint64 path;
} StkTreeRowsRequest;

typedef struct
{
  StkSearchedTree *searched;
  GArray *rows;           /* StkTreeRow, without the root */
  GHashTable *open_paths; /* with what was opened */
  guint max_depth;        /* of the rows */
  guint64 target;         /* the row at which the opening ended, or 0 */
} StkTreeRows;

/* Its parameters are a StkTreeRowsRequest, and its result is a StkTreeRows. */
extern const StkQuestion stk_tree_rows_question;

StkTreeRowsRequest *
stk_tree_rows_request_new (GHashTable *open_paths, StkTreeOpening opening, guint64 path);

/* A copy of @paths, which may be NULL. */
GHashTable *stk_path_set_copy (GHashTable *paths);
void stk_path_set_add (GHashTable *paths, guint64 path);
