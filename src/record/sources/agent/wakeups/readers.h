/* A writer that waits for room in a full pipe or socket is woken by a read. Posting before every
 * read would double the messages of a ping-pong. But a read that wakes a thread takes long enough
 * to be reported anyway, so this pairs each such wait with the last read that began before it
 * ended.
 */
#pragma once

#include "record/sources/agent/wakeups/rows.h"

typedef struct _StkReaders StkReaders;

StkReaders *stk_readers_new (StkWakeupRows *rows);
void stk_readers_free (StkReaders *self);

/* Both come in the order of their ends. A @channel is the object that a reader waits for. */
void stk_readers_add_read (StkReaders *self, guint64 channel, const StkWakeup *read);
void stk_readers_add_wait (StkReaders *self, guint64 channel, const StkWakeup *wait);

/* Writes the waits that ended before @limit_ns. */
void stk_readers_flush (StkReaders *self, gint64 limit_ns);
