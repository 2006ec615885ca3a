/* Some descriptors must stay open beyond the recorder's limit on open files, or beyond its life.
 * A small child process keeps them.
 */
#pragma once

#include <glib.h>

typedef enum
{
  /* Once released, it closes them. This gets around the limit on open files. */
  STK_FD_STORE_CLOSE,
  /* Once released, it reads them to their ends, so that no writer meets a broken pipe. */
  STK_FD_STORE_DRAIN,
} StkFdStoreMode;

/* Returns a descriptor, or -1 with errno set. Closing it releases the store, and so does the
 * recorder's death. @fds stay the caller's too.
 */
int stk_fd_store_start (const int *fds, guint n_fds, StkFdStoreMode mode);
