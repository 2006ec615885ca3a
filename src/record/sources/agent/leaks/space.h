/* A process may have reserved terabytes, and reading a page that it never touched would make the
 * kernel map it. This reads only the pages that can hold a pointer, through one small buffer.
 */
#pragma once

#include "base/smaps.h"
#include "protocol/leaks.h"

#define STK_SPACE_BUFFER_SIZE ((gsize) 128 << 10)

typedef struct
{
  pid_t tid;
  int pagemap;
  int memory;
  GArray *areas;
  guint64 *buffer;
  guint64 window_start; /* of what the buffer holds */
  guint64 window_end;
  gboolean has_failed;         /* to read something that may hold a pointer */
  _Atomic uint64_t *heartbeat; /* grows with each step, so that the process keeps waiting */
} StkSpace;

gboolean stk_space_open (StkSpace *self, pid_t tid, _Atomic uint64_t *heartbeat);
void stk_space_clear (StkSpace *self);

/* The area that holds @address, or NULL. */
const StkArea *stk_space_find_area (const StkSpace *self, guint64 address);
gboolean stk_space_read (StkSpace *self, guint64 address, void *buffer, gsize size);
gint64 stk_space_count_resident (StkSpace *self, StkAddressRange range);

/* For each turn of a long loop that reads nothing. */
static inline void
stk_space_beat (StkSpace *self, guint64 turn)
{
  if (G_UNLIKELY (turn % 65536 == 0))
    ++*self->heartbeat;
}

const guint64 *stk_space_move_window (StkSpace *self, guint64 address, gsize size, guint64 limit);

/* The @size bytes at @address until the next call, or NULL. It reads ahead, up to @limit. */
static inline const guint64 *
stk_space_peek (StkSpace *self, guint64 address, gsize size, guint64 limit)
{
  if (G_LIKELY (address >= self->window_start && address + size <= self->window_end))
    return self->buffer + (address - self->window_start) / sizeof (guint64);
  return stk_space_move_window (self, address, size, limit);
}

/* Returns an address up to which the visit is to skip, or 0. */
typedef guint64 (*StkWordsFunc) (const guint64 *words, gsize n_words, guint64 at, gpointer data);

/* Gives @func all words in @range that the program may have written. */
void stk_space_visit (StkSpace *self, StkAddressRange range, StkWordsFunc func, gpointer data);

/* For arrays of StkAddressRange, or of rows that start with one. */
void stk_ranges_sort (GArray *ranges);
/* What of @whole lies in none of @holes, which it sorts. */
GArray *stk_ranges_subtract (StkAddressRange whole, GArray *holes);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkSpace, stk_space_clear)
