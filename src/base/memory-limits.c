#include "base/memory-limits.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/cgroups.h"
#include "base/procfs.h"

/* For what is taken between two looks. Threads' stacks take more address space than memory. */
#define RESERVE_BYTES (32 << 20)
#define GROUP_RESERVE_BYTES (8 << 20)

/* The two versions of control groups. */
static const struct
{
  const char *limit_file;
  const char *used_keys[2]; /* in memory.stat: what can't be reclaimed */
} hierarchies[] = {
  { "memory.max", { "anon ", "shmem " } },
  { "memory.limit_in_bytes", { "total_rss ", "total_shmem " } },
};

/* The control group with the lowest limit, among this process's and those above it. */
typedef struct
{
  char *folder; /* NULL if none has less than the machine */
  guint hierarchy;
  guint64 limit;
} Group;

static gpointer
find_group (gpointer unused)
{
  static Group group;
  g_auto (GStrv) folders = stk_cgroup_list_folders (0, "memory");

  group.limit = (guint64) sysconf (_SC_PHYS_PAGES) * getpagesize ();
  for (char **folder = folders; *folder != NULL; folder++)
    for (guint i = 0; i < G_N_ELEMENTS (hierarchies); i++)
      {
        g_autofree char *text = stk_cgroup_read (*folder, hierarchies[i].limit_file);
        guint64 limit = g_ascii_strtoull (text, NULL, 10);

        if (limit > 0 && limit < group.limit)
          {
            g_free (group.folder);
            group = (Group){ g_strdup (*folder), i, limit };
          }
      }
  return &group;
}

static const Group *
get_group (void)
{
  static GOnce once = G_ONCE_INIT;

  return g_once (&once, find_group, NULL);
}

static guint64
read_group_use (const Group *group)
{
  g_autofree char *text =
      group->folder != NULL ? stk_cgroup_read (group->folder, "memory.stat") : NULL;
  g_auto (GStrv) lines = g_strsplit (text != NULL ? text : "", "\n", -1);
  const char *const *keys = hierarchies[group->hierarchy].used_keys;
  guint64 bytes = 0;

  for (char **line = lines; *line != NULL; line++)
    if (g_str_has_prefix (*line, keys[0]) || g_str_has_prefix (*line, keys[1]))
      bytes += g_ascii_strtoull (strchr (*line, ' '), NULL, 10);
  return bytes;
}

static StkMemoryUse
get_use (void)
{
  StkMemoryStat stat;

  stk_proc_read_memory (NULL, 0, &stat);
  return (StkMemoryUse){ .mapped_bytes = stat.mapped_bytes,
                         .own_bytes = stat.resident_bytes - stat.shared_bytes };
}

static guint64
get_resource_limit (int resource)
{
  struct rlimit limit = { RLIM_INFINITY };

  getrlimit (resource, &limit);
  return limit.rlim_cur;
}

StkMemoryUse
stk_memory_get_use (void)
{
  /* Each thread's own arena would reserve 64 MiB of the little that there is. */
  if (get_resource_limit (RLIMIT_AS) != RLIM_INFINITY)
    mallopt (M_ARENA_MAX, 1);
  return get_use ();
}

gboolean
stk_memory_has_room (StkMemoryUse start, guint64 size)
{
  StkMemoryUse now = get_use ();
  guint64 needed = MAX (now.own_bytes - MIN (start.own_bytes, now.own_bytes), size);
  guint64 group_bytes;

  if (needed == 0)
    return TRUE;

  /* The group's figure lags behind. */
  group_bytes = read_group_use (get_group ());
  return now.mapped_bytes + needed + RESERVE_BYTES <= get_resource_limit (RLIMIT_AS)
         && MAX (now.own_bytes, group_bytes) + needed + GROUP_RESERVE_BYTES <= get_group ()->limit;
}

guint64
stk_memory_get_limit (void)
{
  guint64 limit = MIN (get_resource_limit (RLIMIT_AS), get_resource_limit (RLIMIT_DATA));

  return MIN (limit, get_group ()->limit);
}

gboolean
stk_memory_has_deadly_limit (void)
{
  return get_group ()->folder != NULL;
}
