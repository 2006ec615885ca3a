/* Writing, reading, trimming and merging each have to handle every table, and would each need a
 * case for a new one. So the schema says what every field is and means, and they follow that.
 */
#pragma once

#include <string.h>

#include "profile/profile.h"

typedef enum
{
  STK_FIELD_NUMBER,
  STK_FIELD_TIME,
  STK_FIELD_DURATION, /* never negative */
  STK_FIELD_ENUM,     /* below target */
  STK_FIELD_ID,       /* a row of the table target; in its own table, an earlier row */
} StkFieldKind;

typedef enum
{
  STK_ROLE_SPAN = 1 << 0,     /* the event lasts this long */
  STK_ROLE_SHARED = 1 << 1,   /* a value of which a range gets its share of the span */
  STK_ROLE_END = 1 << 2,      /* of a lifetime; it may be STK_TIME_OPEN */
  STK_ROLE_REQUIRED = 1 << 3, /* a reference that is never 0 */
  STK_ROLE_OWNER = 1 << 4,    /* a selection holds the row only if it holds what this refers to */
  STK_ROLE_OPTIONAL = 1 << 5, /* with STK_ROLE_OWNER: at 0, the row belongs to everything */
  STK_ROLE_STACK = 1 << 6,    /* the stack that its values count for, and that transforms change */
  STK_ROLE_STATE = 1 << 7,    /* a StkThreadState that a selection picks by */
  STK_ROLE_TIMELESS = 1 << 8, /* if not 0, what the row owns lies in every range */

  /* Rows that are close in time may be merged if they differ only in shared values and in these. */
  STK_ROLE_SUMMED = 1 << 16,  /* a value of a row without a span */
  STK_ROLE_HIGHEST = 1 << 17, /* the highest stays */
  STK_ROLE_MEAN = 1 << 18,    /* over the row's count */
  STK_ROLE_DETAIL = 1 << 19,  /* of a row without sums, of which only one is kept */
  /* More about merging. */
  STK_ROLE_COUNT = 1 << 20,      /* how many events the row stands for */
  STK_ROLE_SIZE = 1 << 21,       /* only rows whose events are of like size are merged */
  STK_ROLE_MERGE_FLAG = 1 << 22, /* a merged row gets the bit @other here */

  /* Of an event's time: the row still holds later, */
  STK_ROLE_LASTING = 1 << 23, /* until its process ends, or for a block until it is freed */
  STK_ROLE_LEVEL = 1 << 24,   /* until its owner's next row */
} StkFieldRoles;

typedef struct
{
  const char *name;
  guint8 offset;
  guint8 size; /* 4 or 8 */
  StkFieldKind kind;
  guint target;
  StkFieldRoles roles;
  guint other; /* of an enum: what a value from a newer Stoker is read as */
} StkField;

typedef struct
{
  const char *name;
  guint number; /* in a capture */
  gsize row_size;
  gsize rows_offset;      /* in StkProfile */
  gsize count_offset;     /* in StkProfile */
  const StkField *fields; /* by their numbers in a capture; none for strings */
  guint n_fields;
} StkTableSchema;

extern const StkTableSchema stk_table_schemas[STK_N_TABLES];

/* Whether rows may change after they were added. */
gboolean stk_table_is_editable (StkTableId table);
/* The first field of @table that has all of @roles, or NULL. */
const StkField *stk_table_find_field (StkTableId table, StkFieldRoles roles);
/* The first field of @table that refers to @target, or NULL. */
const StkField *stk_table_find_reference (StkTableId table, StkTableId target);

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
