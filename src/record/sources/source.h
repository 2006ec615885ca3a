/* An event source: something that adds rows to a recording. sources.c lists them.
 *
 * Every call comes on the recorder's main thread, which alone may use the session. The order is:
 * create, prepare, start, then drain and flush in turns, then finish, a last flush, and free. A
 * recording that fails to start goes straight to free. All but create and free may be NULL.
 */
#pragma once

#include "record/launch/launch.h"
#include "record/session/session.h"

typedef struct _StkSourceClass StkSourceClass;

/* The first member of each source's own struct. */
typedef struct
{
  const StkSourceClass *klass;

  /* Drain is called when this descriptor is readable, and must then empty it; -1 for none. */
  int wake_fd;
  /* Drain is also called after this long at the latest. The source may change both at any time. */
  gint64 interval_ns;
} StkSource;

struct _StkSourceClass
{
  /* Returns NULL if the source has nothing to do, after a notice if that leaves something out. Sets
   * @error only if there should be no recording at all.
   */
  StkSource *(*create) (StkSession *session, GError **error);

  /* Only when a command is launched. */
  void (*prepare) (StkSource *self, StkLaunch *launch);

  /* @pid is the command, forked but not yet executed; or the process to attach to; or -1 for the
   * whole system.
   */
  gboolean (*start) (StkSource *self, pid_t pid, GError **error);

  /* Turns events into rows, until @deadline_ns on the session's clock, which is some milliseconds
   * away. Returns TRUE if events are left, and is then called again without a wait.
   */
  gboolean (*drain) (StkSource *self, gint64 deadline_ns);

  /* A chunk is about to be written: hand the builder whatever is held back. */
  void (*flush) (StkSource *self);

  /* The recording is over: take the remaining events. Targets may live on, and must never wait for
   * the recorder again, whether or not this is called before free.
   */
  void (*finish) (StkSource *self);

  void (*free) (StkSource *self);
};
