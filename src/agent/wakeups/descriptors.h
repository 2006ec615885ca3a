/* A writer and a reader have different descriptors, often in different processes. This names what
 * lies between them in a way on which both agree, and remembers it, as asking takes system calls.
 *
 * Threads share the table without a lock. A race can only give one wake-up the wrong object.
 */
#pragma once

#include "agent/wakeups/wakeups.h"

#include <sys/socket.h>

typedef struct
{
  uint64_t input;  /* the object that a reader waits for; 0 for a file */
  uint64_t output; /* the one that a writer posts to */
  uint64_t inode;
  uint64_t checked_ns; /* libc closes descriptors without telling, so it is trusted only briefly */
  int32_t fd;
  uint8_t n_confirmations; /* of a socket */
  uint8_t post_flags;
  uint8_t kind;
  uint8_t role;
  bool has_written; /* since it last read */
} StkDescriptor;

/* A read or a write that is under way, as stk_wakeups_end_wait() needs it. */
typedef struct
{
  uint64_t begin_ns; /* 0 if it is not recorded */
  uint64_t object;
  unsigned how;
} StkTransfer;

#pragma GCC visibility push(hidden)

/* Never NULL. */
StkDescriptor *stk_descriptor_get (int fd, uint64_t now_ns);

/* The StkWokenFlags of a wait to read it. @is_alone is false if other descriptors would do too. */
unsigned stk_descriptor_describe_wait (const StkDescriptor *self, bool is_alone);
/* The same for a wait to write it, or 0 if no reader can end one. */
unsigned stk_descriptor_describe_output (const StkDescriptor *self);
void stk_descriptor_note_read (StkDescriptor *self);
/* Posts, if somebody could be waiting at the other end. @address is a datagram's, or NULL. */
StkTransfer
stk_descriptor_before_send (int fd, const void *address, unsigned size, const void *caller);
StkTransfer
stk_descriptor_before_message (int fd, const struct msghdr *message, const void *caller);

#pragma GCC visibility pop
