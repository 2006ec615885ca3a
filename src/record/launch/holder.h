/* A small child process that keeps descriptors open on the recorder's behalf. */
#pragma once

#include <glib.h>

typedef enum
{
  /* Once released, it closes them. This gets around the limit on open files. */
  STK_HOLDER_CLOSE,
  /* Once released, it reads them to their ends, so that no writer meets a broken pipe. */
  STK_HOLDER_DRAIN,
} StkHolderMode;

/* Returns a descriptor, or -1 with errno set. Closing it releases the holder, and so does the
 * recorder's death. @fds stay the caller's too.
 */
int stk_holder_start (const int *fds, guint n_fds, StkHolderMode mode);
