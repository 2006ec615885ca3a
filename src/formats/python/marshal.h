/* Python's profilers save their tables with its "marshal" module. This reads the few types that
 * they use, a value at a time, and never anything that could run.
 */
#pragma once

#include <glib.h>

#include "base/cursor.h"

typedef enum
{
  STK_MARSHAL_INVALID, /* or of another type; the cursor has then overrun */
  STK_MARSHAL_NUMBER,
  STK_MARSHAL_STRING,
  STK_MARSHAL_TUPLE,
  STK_MARSHAL_DICT, /* its keys and values follow in turn, and then an end */
  STK_MARSHAL_END,
} StkMarshalType;

typedef struct
{
  StkMarshalType type;
  guint32 length; /* of a string or a tuple */
  union
  {
    double number;
    const char *text; /* not terminated */
    guint first_item;
  };
} StkMarshalValue;

typedef struct
{
  StkCursor cursor;
  GArray *shared; /* the values to which later ones may refer */
  GArray *items;  /* of all tuples */
  gboolean has_met_code;
} StkMarshal;

StkMarshal stk_marshal_make (gconstpointer bytes, gsize size);
void stk_marshal_clear (StkMarshal *self);

/* A tuple comes whole. A dict may only be its last item, and is then the next thing to read. */
StkMarshalValue stk_marshal_read (StkMarshal *self);
/* Invalid unless @tuple is one, and has such an item. */
StkMarshalValue stk_marshal_get_item (const StkMarshal *self, StkMarshalValue tuple, guint index);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkMarshal, stk_marshal_clear)
