#include "stacks/process-memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

G_STATIC_ASSERT (sizeof (StkMemoryRange) == sizeof (struct iovec));

static gboolean uses_only_file;

void
stk_process_memory_use_only_file (void)
{
  uses_only_file = TRUE;
}

static gssize
read_through_file (pid_t tid, const StkMemoryRange *ranges, guint count, char *buffer)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/mem", tid);
  int fd = open (path, O_RDONLY | O_CLOEXEC);
  gssize n_bytes = 0;

  if (fd < 0)
    return -1;

  for (guint i = 0; i < count; i++)
    {
      gssize n_read = pread (fd, buffer + n_bytes, ranges[i].size, (off_t) ranges[i].address);

      n_bytes += MAX (n_read, 0);
      if (n_read != (gssize) ranges[i].size)
        break;
    }
  close (fd);
  return n_bytes;
}

static gssize
read_ranges (pid_t tid, const StkMemoryRange *ranges, guint count, void *buffer)
{
  struct iovec local = { buffer, stk_memory_ranges_sum (ranges, count) };
  gssize n_read = uses_only_file
                      ? -1
                      : process_vm_readv (tid, &local, 1, (const struct iovec *) ranges, count, 0);

  if (n_read >= 0 || (!uses_only_file && errno != EPERM && errno != ENOSYS))
    return n_read;
  return read_through_file (tid, ranges, count, buffer);
}

gssize
stk_process_memory_read (pid_t tid, guint64 address, void *buffer, gsize size)
{
  g_return_val_if_fail (buffer != NULL, -1);

  return read_ranges (tid, &(StkMemoryRange){ address, size }, 1, buffer);
}

static uint32_t
gather (void *user_data, const StkMemoryRange *ranges, uint32_t count, void *buffer)
{
  const StkProcessMemory *self = user_data;
  gssize n_read;

  if (count == 1 && stk_memory_range_contains (self->copied, *ranges))
    {
      memcpy (buffer, (const char *) self->copy + (ranges->address - self->copied.address),
              ranges->size);
      return 1;
    }
  n_read = read_ranges (self->tid, ranges, count, buffer);
  return stk_memory_ranges_count_whole (ranges, count, MAX (n_read, 0));
}

StkMemory
stk_process_memory_open (StkProcessMemory *self)
{
  return (StkMemory){ gather, self };
}
