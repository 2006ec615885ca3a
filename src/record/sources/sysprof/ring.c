#include "record/sources/sysprof/ring.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/syscap-layout.h"

#define BODY_SIZE (1U << 20)

/* As libsysprof-capture lays it out. */
struct _StkSysprofRing
{
  guint32 head; /* the reader's position in the body */
  guint32 tail; /* the writer's */
  guint32 body_offset;
  guint32 body_size;
};

static gsize
get_size (void)
{
  return (gsize) getpagesize () + BODY_SIZE;
}

StkSysprofRing *
stk_sysprof_ring_new (int *fd)
{
  StkSysprofRing *self = MAP_FAILED;

  *fd = memfd_create ("stoker-marks", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (*fd >= 0 && ftruncate (*fd, (off_t) get_size ()) == 0
      && fcntl (*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
    self = mmap (NULL, get_size (), PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);

  if (self == MAP_FAILED)
    {
      if (*fd >= 0)
        close (*fd);
      return NULL;
    }

  *self = (StkSysprofRing){ 0, 0, getpagesize (), BODY_SIZE };
  return self;
}

void
stk_sysprof_ring_free (StkSysprofRing *self)
{
  munmap (self, get_size ());
}

static void
copy_out (const StkSysprofRing *self, guint32 position, guint8 *to, gsize size)
{
  const guint8 *body = (const guint8 *) self + getpagesize ();
  gsize before_end = MIN (size, BODY_SIZE - position);

  memcpy (to, body + position, before_end);
  memcpy (to + before_end, body, size - before_end);
}

gsize
stk_sysprof_ring_read (StkSysprofRing *self, guint8 frame[G_MAXUINT16])
{
  const guint32 head = __atomic_load_n (&self->head, __ATOMIC_RELAXED) % BODY_SIZE;
  const guint32 tail = __atomic_load_n (&self->tail, __ATOMIC_ACQUIRE) % BODY_SIZE;
  guint16 size;

  if (head == tail)
    return 0;

  copy_out (self, head, (guint8 *) &size, sizeof size);
  if (size < STK_SYSCAP_FRAME_BODY || size > (tail - head) % BODY_SIZE)
    {
      /* The writer starts its next frame at the tail, so reading can go on from there. */
      __atomic_store_n (&self->head, tail, __ATOMIC_RELEASE);
      return 0;
    }

  copy_out (self, head, frame, size);
  __atomic_store_n (&self->head, (head + size) % BODY_SIZE, __ATOMIC_RELEASE);
  return size;
}
