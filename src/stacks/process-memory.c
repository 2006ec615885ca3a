#include "stacks/process-memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

G_STATIC_ASSERT (sizeof (StkMemoryRange) == sizeof (struct iovec));

#define BLOCK_SIZE 1024
#define N_BLOCKS 256

typedef struct
{
  guint64 address;
  guint64 round; /* in which it was read */
  guint8 bytes[BLOCK_SIZE];
} Block;

struct _StkBlockCache
{
  guint64 round;
  Block blocks[N_BLOCKS];
};

static gboolean uses_only_file;

StkBlockCache *
stk_block_cache_new (void)
{
  return stk_block_cache_reset (g_new0 (StkBlockCache, 1));
}

StkBlockCache *
stk_block_cache_reset (StkBlockCache *self)
{
  self->round++;
  return self;
}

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

static gboolean
read_through_blocks (const StkProcessMemory *self, StkMemoryRange range, guint8 *buffer)
{
  while (range.size > 0)
    {
      guint64 offset = range.address % BLOCK_SIZE, address = range.address - offset;
      guint64 size = MIN (range.size, BLOCK_SIZE - offset);
      Block *block = &self->blocks->blocks[address / BLOCK_SIZE % N_BLOCKS];

      if (block->address != address || block->round != self->blocks->round)
        {
          block->round = 0;
          if (stk_process_memory_read (self->tid, address, block->bytes, BLOCK_SIZE) != BLOCK_SIZE)
            return FALSE;
          block->address = address;
          block->round = self->blocks->round;
        }
      buffer = mempcpy (buffer, block->bytes + offset, size);
      range = (StkMemoryRange){ range.address + size, range.size - size };
    }
  return TRUE;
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
  if (count == 1 && self->blocks != NULL && ranges->size <= BLOCK_SIZE)
    return read_through_blocks (self, *ranges, buffer);
  n_read = read_ranges (self->tid, ranges, count, buffer);
  return stk_memory_ranges_count_whole (ranges, count, MAX (n_read, 0));
}

StkMemory
stk_process_memory_open (StkProcessMemory *self)
{
  return (StkMemory){ gather, self };
}
