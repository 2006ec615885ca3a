/* A description of every table's fields, for code that treats all tables alike: the capture's
 * reader and writer, and copying rows from one profile to another.
 */
#pragma once

#include <string.h>

#include "profile/profile.h"

/* These values are the record kinds of a capture. A table refers only to those before it. */
typedef enum
{
  STK_TABLE_STRINGS,
  STK_TABLE_MODULES,
  STK_TABLE_FUNCTIONS,
  STK_TABLE_LOCATIONS,
  STK_TABLE_FRAMES,
  STK_TABLE_STACKS,
  STK_TABLE_PROCESSES,
  STK_TABLE_THREADS,
  STK_TABLE_LOCKS,
  STK_TABLE_COUNTERS,
  STK_TABLE_COLUMNS,
  STK_TABLE_NOTICES,
  STK_TABLE_PROPERTIES,
  STK_TABLE_SAMPLES,
  STK_TABLE_ALLOCATIONS,
  STK_TABLE_FREES,
  STK_TABLE_CHURNS,
  STK_TABLE_WAITS,
  STK_TABLE_BLAMES,
  STK_TABLE_MARKS,
  STK_TABLE_READINGS,
  STK_TABLE_VALUES,
  STK_TABLE_LOGS,
  STK_N_TABLES
} StkTableId;

#define STK_TABLE_LAST_DEFINITION STK_TABLE_COLUMNS /* these have a row 0 that means "none" */
#define STK_TABLE_FIRST_EVENT STK_TABLE_SAMPLES     /* these start with time_ns */

typedef enum
{
  STK_FIELD_NUMBER,
  STK_FIELD_TIME,
  STK_FIELD_DURATION, /* never negative */
  STK_FIELD_ENUM,     /* below target */
  STK_FIELD_ID,       /* a row of the table target; in its own table, an earlier row */
} StkFieldKind;

typedef struct
{
  const char *name;
  guint8 offset;
  guint8 size; /* 4 or 8 */
  StkFieldKind kind;
  guint target;
} StkField;

typedef struct
{
  const char *name;
  gsize row_size;
  gsize rows_offset;      /* in StkProfile */
  gsize count_offset;     /* in StkProfile */
  gboolean editable;      /* rows may change after they were added */
  gboolean has_span;      /* span_ns follows time_ns */
  const StkField *fields; /* none for strings */
  guint n_fields;
} StkTableSchema;

extern const StkTableSchema stk_table_schemas[STK_N_TABLES];

static inline guint64
stk_field_get (const StkField *field, gconstpointer row)
{
  guint64 value;

  if (field->size == 4)
    return G_STRUCT_MEMBER (guint32, row, field->offset);
  memcpy (&value, G_STRUCT_MEMBER_P (row, field->offset), sizeof value);
  return value;
}

static inline void
stk_field_set (const StkField *field, gpointer row, guint64 value)
{
  if (field->size == 4)
    G_STRUCT_MEMBER (guint32, row, field->offset) = (guint32) value;
  else
    memcpy (G_STRUCT_MEMBER_P (row, field->offset), &value, sizeof value);
}

static inline gconstpointer
stk_profile_get_rows (const StkProfile *profile, StkTableId table, guint32 *n_rows)
{
  gconstpointer rows;

  memcpy (&rows, G_STRUCT_MEMBER_P (profile, stk_table_schemas[table].rows_offset), sizeof rows);
  *n_rows = G_STRUCT_MEMBER (guint32, profile, stk_table_schemas[table].count_offset);
  return rows;
}
