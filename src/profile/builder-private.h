/* The builder's state, which its source files share. */
#pragma once

#include "base/hash-index.h"
#include "profile/builder.h"
#include "profile/profile-private.h"

/* Rows that were appended in bulk are indexed only once someone interns into their table. */
typedef struct
{
  StkHashIndex index;
  guint32 n_indexed;
} StkInterner;

/* A table from which events were removed has first rows without numbers, then rows with these, and
 * then the latest ones, none of which is missing.
 */
typedef struct
{
  guint32 n_unnumbered;
  GArray *numbers; /* guint64, ascending; may be NULL */
} StkNumbering;

struct _StkBuilder
{
  StkProfile view;
  StkTable tables[STK_N_TABLES];
  StkInterner interners[STK_TABLE_LAST_DEFINITION + 1];
  StkStringStore *strings;
  guint64 n_dropped[STK_N_TABLES];
  StkNumbering numberings[STK_N_TABLES];
  gboolean has_dropped_events;
  gboolean has_met_overlong_text;
  guint64 text_work;

  /* How far snapshots have got, so that each looks only at what is new. */
  guint32 n_named_frames;
  guint32 n_timed_rows[STK_N_TABLES];
  gint64 last_event_ns;
};
