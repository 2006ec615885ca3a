/* Reads all rings of a region as one stream in the order of time.
 *
 * It works in rounds. A round notes the time, then how far each ring is written, and hands out the
 * messages from before that time. Whatever caused one of them was sent earlier, so it is in this
 * round or a previous one: a free never overtakes its allocation, nor a stack's use its definition.
 *
 * Targets can write anything to the region at any moment. So each value is read once and checked,
 * and messages are copied out. A ring that makes no sense is given up.
 */
#pragma once

#include "protocol/region.h"

#include <glib.h>

typedef struct _StkRingReader StkRingReader;

typedef struct
{
  guint index;
  guint64 image;
  guint64 pid_namespace;
  gint32 pid;
  gint32 tid;
  guint64 image_address;
} StkRingOwner;

typedef struct
{
  /* Returns the data that the other two get. */
  gpointer (*open) (gpointer user_data, const StkRingOwner *owner);
  /* A NUL follows the message. Its time is never before that of the previous one. */
  void (*message) (gpointer user_data, gpointer ring_data, const StkMessage *message);
  void (*close) (gpointer user_data, gpointer ring_data);
} StkRingHandlers;

/* Call it before any target has the region. */
StkRingReader *stk_ring_reader_new (StkRegion *region,
                                    const StkClock *clock,
                                    const StkRingHandlers *handlers,
                                    gpointer user_data);
/* Closes the rings that are still open. */
void stk_ring_reader_free (StkRingReader *self);

/* Returns the time up to which the round reads, on the agent's clock. */
guint64 stk_ring_reader_begin_round (StkRingReader *self);
/* Hands out at most @max_messages. Returns TRUE once the round is over. */
gboolean stk_ring_reader_read (StkRingReader *self, guint max_messages);

/* For a ring whose thread is gone without a word: it is closed once it has been read to its end. */
void stk_ring_reader_abandon (StkRingReader *self, guint index);

guint64 stk_ring_reader_get_n_damaged (StkRingReader *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkRingReader, stk_ring_reader_free)
