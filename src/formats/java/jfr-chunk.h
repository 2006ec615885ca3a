/* A flight recording describes itself: each chunk has metadata that lays out its types, and pools
 * of constants to which its events refer, both anywhere among the events. This indexes the two, so
 * that a reader can ask any value for a field by its name.
 *
 * Asking a value for what it lacks gives one that has no type, so lookups can be chained.
 */
#pragma once

#include "base/cursor.h"
#include "formats/io/import.h"

#define STK_JFR_MAGIC "FLR"
#define STK_JFR_HEADER_SIZE 68

typedef struct _StkJfrChunk StkJfrChunk;
typedef struct _StkJfrType StkJfrType;

typedef struct
{
  const StkJfrType *type;
  const guint8 *at; /* where it is stored, which also tells one constant of a chunk from another */
  guint64 length;   /* of an array: the elements from here on */
} StkJfrValue;

/* @events is what follows the header. Returns NULL if it is damaged, or cut before any metadata. */
StkJfrChunk *
stk_jfr_chunk_new (StkImport *import, StkCursor events, gboolean has_varints, GError **error);
void stk_jfr_chunk_free (StkJfrChunk *self);

/* Returns the next event's type name, or NULL after the last. */
const char *stk_jfr_chunk_next_event (StkJfrChunk *self, StkJfrValue *event);
/* The offset of the first byte that is not part of a whole event. */
guint64 stk_jfr_chunk_get_end (const StkJfrChunk *self);

StkJfrValue stk_jfr_get (StkJfrChunk *self, StkJfrValue value, const char *name);
/* Takes the next element of an array, if it has one. */
gboolean stk_jfr_next_element (StkJfrChunk *self, StkJfrValue *array, StkJfrValue *element);
/* 0 and "" for a field that is missing or of another type. The text lasts until the next is got. */
gint64 stk_jfr_get_integer (StkJfrChunk *self, StkJfrValue value, const char *field);
const char *stk_jfr_get_text (StkJfrChunk *self, StkJfrValue value, const char *field);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkJfrChunk, stk_jfr_chunk_free)
