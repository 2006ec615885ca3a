/* Splits a long loop between the processors. */
#pragma once

#include <glib.h>

#define STK_MAX_PARTS 4

typedef struct
{
  guint index;
  guint count;
} StkPart;

typedef void (*StkPartFunc) (StkPart part, gpointer user_data);

/* How many parts a loop over @n_items small rows is worth; at least 1. */
guint stk_count_parts (guint64 n_items);
/* Calls @func for each part, all at once, and waits for them. */
void stk_run_parts (guint n_parts, StkPartFunc func, gpointer user_data);

/* The part's share of @n_items. */
static inline guint32
stk_part_get_begin (StkPart part, guint32 n_items)
{
  return (guint32) ((guint64) n_items * part.index / part.count);
}

static inline guint32
stk_part_get_end (StkPart part, guint32 n_items)
{
  return (guint32) ((guint64) n_items * (part.index + 1) / part.count);
}
