/* The wrappings that an input takes off: compression and text encodings. */
#pragma once

#include <glib.h>

typedef struct _StkUnwrapper StkUnwrapper;

typedef struct
{
  const guint8 *in;
  gsize in_size;
  guint8 *out;
  gsize out_size;
} StkUnwrapStep;

struct _StkUnwrapper
{
  /* Moves both sides of @step on. Returns what is wrong with the data, or NULL. */
  const char *(*convert) (StkUnwrapper *self, StkUnwrapStep *step);
  void (*free) (StkUnwrapper *self);
  gboolean is_whole; /* the data may end here */
};

/* What converting returns when memory is short, though the data may be sound. */
extern const char stk_unwrap_no_memory[];

/* A step gets on if it has this many bytes to read and room for as many. */
#define STK_UNWRAP_MIN_STEP 16

/* Returns NULL if @head is not wrapped. */
StkUnwrapper *stk_unwrapper_new (const guint8 *head, gsize size);
