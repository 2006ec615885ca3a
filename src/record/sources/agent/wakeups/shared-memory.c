#include "record/sources/agent/wakeups/shared-memory.h"

#include "base/procfs.h"
#include "record/session/clock.h"

/* Most addresses that are asked about are private, and reading a process's mappings is dear. */
#define REREAD_INTERVAL (250 * STK_MILLISECOND)

typedef struct
{
  guint64 start;
  guint64 end;
  guint64 offset;
  guint64 file; /* a hash of its device and inode */
} Range;

typedef struct
{
  GArray *ranges;
  gint64 next_read_ns;
} Mappings;

struct _StkSharedMemory
{
  GHashTable *by_image;
};

static void
free_mappings (gpointer data)
{
  g_array_unref (((Mappings *) data)->ranges);
  g_free (data);
}

StkSharedMemory *
stk_shared_memory_new (void)
{
  return g_memdup2 (&(StkSharedMemory){ g_hash_table_new_full (NULL, NULL, NULL, free_mappings) },
                    sizeof (StkSharedMemory));
}

void
stk_shared_memory_free (StkSharedMemory *self)
{
  g_hash_table_unref (self->by_image);
  g_free (self);
}

void
stk_shared_memory_forget (StkSharedMemory *self, const StkImage *image)
{
  g_hash_table_remove (self->by_image, image);
}

/* A line is "START-END rw-s OFFSET MAJOR:MINOR INODE PATH". */
static void
read_ranges (GArray *ranges, pid_t pid)
{
  g_auto (GStrv) lines = stk_proc_read_list (pid, "maps", '\n');

  g_array_set_size (ranges, 0);
  for (char **line = lines; line != NULL && *line != NULL; line++)
    {
      char *cursor = strchr (*line, ' ');
      Range range = { 0 };

      if (cursor == NULL || !g_str_has_prefix (cursor, " rw-s "))
        continue;
      range.start = g_ascii_strtoull (*line, &cursor, 16);
      range.end = g_ascii_strtoull (cursor + 1, &cursor, 16);
      range.offset = g_ascii_strtoull (cursor + strlen (" rw-s "), &cursor, 16);
      for (int i = 0; i < 3 && *cursor != '\0'; i++)
        range.file = stk_hash_mix (range.file, g_ascii_strtoull (cursor + 1, &cursor, 16));
      g_array_append_val (ranges, range);
    }
}

static guint64
look_up (const GArray *ranges, guint64 address)
{
  for (guint i = 0; i < ranges->len; i++)
    {
      const Range *range = &g_array_index (ranges, Range, i);

      if (range->start <= address && address < range->end)
        return stk_hash_mix (range->file, address - range->start + range->offset) | 1;
    }
  return 0;
}

guint64
stk_shared_memory_name (StkSharedMemory *self,
                        const StkImage *image,
                        guint64 address,
                        gint64 time_ns)
{
  Mappings *mappings = g_hash_table_lookup (self->by_image, image);
  guint64 name;

  if (mappings == NULL)
    {
      mappings =
          g_memdup2 (&(Mappings){ g_array_new (FALSE, FALSE, sizeof (Range)) }, sizeof *mappings);
      g_hash_table_insert (self->by_image, (gpointer) image, mappings);
    }
  if ((name = look_up (mappings->ranges, address)) != 0 || time_ns < mappings->next_read_ns)
    return name;

  mappings->next_read_ns = time_ns + REREAD_INTERVAL;
  read_ranges (mappings->ranges, image->pid);
  return look_up (mappings->ranges, address);
}
