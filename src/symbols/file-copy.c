#include "symbols/file-copy.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/memory-limits.h"

#define BYTES_IN_ALL MIN (128 << 20, stk_memory_get_limit () / 16)
#define BYTES_PER_FILE (BYTES_IN_ALL / 4)

typedef struct
{
  guint64 offset;
  GBytes *bytes;
} Part;

struct _StkFileCopy
{
  char *path;
  struct stat status;
  GArray *parts;
  guint64 n_bytes;
  GList link; /* among those with parts */
};

/* It guards these two and every copy's parts. */
static GMutex lock;
static GQueue oldest_first;
static guint64 n_bytes_in_all;

static void
clear_part (gpointer part)
{
  g_bytes_unref (((Part *) part)->bytes);
}

StkFileCopy *
stk_file_copy_new (const char *path, const struct stat *status)
{
  StkFileCopy *self = g_new (StkFileCopy, 1);

  *self = (StkFileCopy){ g_strdup (path), *status, g_array_new (FALSE, FALSE, sizeof (Part)),
                         .link.data = self };
  g_array_set_clear_func (self->parts, clear_part);
  return self;
}

static void
drop_parts_locked (StkFileCopy *self)
{
  if (self->parts->len > 0)
    g_queue_unlink (&oldest_first, &self->link);
  g_array_set_size (self->parts, 0);
  n_bytes_in_all -= self->n_bytes;
  self->n_bytes = 0;
}

void
stk_file_copy_free (StkFileCopy *self)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  drop_parts_locked (self);
  g_array_unref (self->parts);
  g_free (self->path);
  g_free (self);
}

gboolean
stk_file_copy_has_room (const StkFileCopy *self, guint64 size)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  return size <= BYTES_PER_FILE && size + self->n_bytes <= BYTES_PER_FILE;
}

void
stk_file_copy_add (StkFileCopy *self, guint64 offset, GBytes *bytes)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  if (self->parts->len == 0)
    g_queue_push_tail_link (&oldest_first, &self->link);
  g_array_append_vals (self->parts, &(Part){ offset, bytes }, 1);
  self->n_bytes += g_bytes_get_size (bytes);
  n_bytes_in_all += g_bytes_get_size (bytes);

  while (n_bytes_in_all > BYTES_IN_ALL)
    drop_parts_locked (oldest_first.head->data);
}

static GBytes *
find_bytes (StkFileCopy *self, guint64 offset, gsize size)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  for (guint i = 0; i < self->parts->len; i++)
    {
      const Part *part = &g_array_index (self->parts, Part, i);

      if (offset >= part->offset && offset + size <= part->offset + g_bytes_get_size (part->bytes))
        return g_bytes_new_from_bytes (part->bytes, offset - part->offset, size);
    }
  return NULL;
}

static gboolean
is_unchanged (const struct stat *now, const struct stat *before)
{
  return now->st_dev == before->st_dev && now->st_ino == before->st_ino
         && now->st_size == before->st_size && now->st_mtim.tv_sec == before->st_mtim.tv_sec
         && now->st_mtim.tv_nsec == before->st_mtim.tv_nsec;
}

static gboolean
read_from_path (const StkFileCopy *self, guint64 offset, guint8 *buffer, gsize size)
{
  struct stat status;
  gboolean is_read;
  int fd;

  /* Merely opening what has taken its place could have effects. */
  if (stat (self->path, &status) != 0 || !is_unchanged (&status, &self->status)
      || (fd = open (self->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)) < 0)
    return FALSE;

  for (gssize n; size > 0 && (n = pread (fd, buffer, size, (off_t) offset)) > 0; size -= n)
    {
      buffer += n;
      offset += n;
    }
  is_read = size == 0 && fstat (fd, &status) == 0 && is_unchanged (&status, &self->status);
  close (fd);
  return is_read;
}

gboolean
stk_file_copy_read (StkFileCopy *self, guint64 offset, void *buffer, gsize size)
{
  g_autoptr (GBytes) bytes = size > 0 ? find_bytes (self, offset, size) : NULL;

  if (bytes != NULL)
    memcpy (buffer, g_bytes_get_data (bytes, NULL), size);
  return size == 0 || bytes != NULL || read_from_path (self, offset, buffer, size);
}
