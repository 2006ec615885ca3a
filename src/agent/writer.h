/* Events have to reach the recorder without a lock or a system call, and survive a crash. So each
 * thread writes its messages to a ring of its own, in the memory that it shares with the recorder.
 */
#pragma once

#include "agent/state.h"

#pragma GCC visibility push(hidden)

/* The writer's ring, for its status blocks, or NULL. It lasts until the thread exits or forks. */
StkRing *stk_writer_get_ring (StkWriter *self);

bool stk_writer_grow (StkWriter *self);

/* Room for a message of @size bytes, header included, up to STK_MAX_MESSAGE_SIZE. If memory is
 * full, it waits briefly for the recorder. Returns NULL, and counts the loss, if there is no room.
 * Nothing else may be sent, and no stack captured, until the message is sent, which it must be.
 */
static inline void *
stk_writer_begin (StkWriter *self, uint16_t kind, uint32_t value, size_t size)
{
  StkMessage *message;

  size = (size + 7) & ~(size_t) 7;
  if (STK_UNLIKELY ((size_t) (self->chunk_end - self->cursor) < size) && !stk_writer_grow (self))
    return NULL;

  message = (StkMessage *) self->cursor;
  /* The recorder had these lines last, and each atomic operation would wait for them. */
  stk_arch_prefetch_for_writing (self->cursor + 256);
  message->size = size;
  message->kind = kind;
  message->value = value;
  /* The size is kept apart from the shared memory, where other processes could change it. */
  self->cursor += size;
  self->n_bytes += size;
  return message;
}

static inline void
stk_writer_send_at (StkWriter *self, StkMessage *message, uint64_t time_ns)
{
  message->time_ns = time_ns;
  /* There is no ring if a signal handler has forked since the message was begun. */
  if (STK_LIKELY (self->ring != NULL))
    atomic_store_explicit (&self->ring->n_bytes, self->n_bytes, memory_order_release);
}

/* Stamps the message with the time. The recorder handles it after all that were sent before. */
static inline void
stk_writer_send (StkWriter *self, StkMessage *message)
{
  stk_writer_send_at (self, message, stk_agent_now_ns ());
}

/* Quicker, for a message that need not follow any of another thread. */
static inline void
stk_writer_send_unordered (StkWriter *self, StkMessage *message)
{
  stk_writer_send_at (self, message, stk_clock_read_unfenced_ns (&stk_agent.clock));
}

/* Sends a message that is only a header, or with @text a StkTextMessage. Says if it could. */
bool stk_writer_send_simple (StkWriter *self, uint16_t kind, uint32_t value, const char *text);

/* Sends a StkTextMessage with the thread's name. */
void stk_writer_send_name (StkWriter *self, uint16_t kind, uint32_t value);

/* Gives back its ring and its memory. */
void stk_writer_close (StkWriter *self);

#pragma GCC visibility pop
