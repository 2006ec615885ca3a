#include "config.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/procfs.h"
#include "record/launch/fd-store.h"
#include "record/sources/perf/events.h"

#define MAX_RING_SIZE ((gsize) 4 << 20)
#define MIN_RING_PAGES 4
#define ROOMY_RING_SIZE ((gsize) 128 << 10)
#define LARGE_RING_SIZE ((gsize) 2 << 20)
#define MIN_FDS_FOR_STORE 16

struct _StkPerfEvents
{
  GArray *rings;
  GArray *event_fds;
  GArray *clock_fds;
  GArray *store_fds;
  GHashTable *covered_cpus;
  guint n_possible_cpus;
  gboolean counts_losses;

  GHashTable *changed_ids; /* of the events whose period has been set */
  guint64 period;
};

/* By the rings of all sources. */
static gsize locked_size;

static void
clear_ring (gpointer data)
{
  StkKernelRing *ring = data;

  locked_size -= ring->size;
  munmap (ring->control, ring->size + getpagesize ());
  close (ring->fd);
}

static void
clear_fd (gpointer data)
{
  close (*(int *) data);
}

static GArray *
array_new (guint element_size, GDestroyNotify clear)
{
  GArray *array = g_array_new (FALSE, FALSE, element_size);

  g_array_set_clear_func (array, clear);
  return array;
}

/* The list reads like "0-3,6". */
static GArray *
list_cpus (const char *kind)
{
  GArray *cpus = g_array_new (FALSE, FALSE, sizeof (int));
  g_autofree char *path = g_strconcat ("/sys/devices/system/cpu/", kind, NULL);
  g_autofree char *text = NULL;

  if (!g_file_get_contents (path, &text, NULL, NULL))
    text = g_strdup_printf ("0-%ld", sysconf (_SC_NPROCESSORS_ONLN) - 1);

  for (char *rest = text; g_ascii_isdigit (*rest); rest += *rest == ',')
    {
      int cpu = (int) strtol (rest, &rest, 10);
      int last = *rest == '-' ? (int) strtol (rest + 1, &rest, 10) : cpu;

      for (; cpu <= last; cpu++)
        g_array_append_val (cpus, cpu);
    }
  return cpus;
}

/* Leaves @obstacle alone if a smaller ring might do. */
static gboolean
add_ring (StkPerfEvents *self, int cpu, gsize size, StkObstacle *obstacle)
{
  struct perf_event_attr attr = stk_perf_attr_new (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  StkKernelRing ring = { .cpu = cpu, .size = size };

  attr.disabled = 1;
  attr.exclude_kernel = 1;
  attr.watermark = 1;
  attr.wakeup_watermark = size / (size >= LARGE_RING_SIZE ? 2 : 4);
  if ((ring.fd = stk_perf_open (&attr, 0, cpu)) < 0)
    {
      *obstacle = stk_permissions_explain_perf (STK_PERF_OWN_PROCESSES, errno);
      return FALSE;
    }

  ring.control = mmap (NULL, size + getpagesize (), PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
  if (ring.control == MAP_FAILED)
    {
      close (ring.fd);
      return FALSE;
    }

  ring.data = (const guint8 *) ring.control + getpagesize ();
  locked_size += size;
  g_array_append_val (self->rings, ring);
  return TRUE;
}

/* The kernel charges the rings to the user, whose programs need locked memory too, as for io_uring.
 * Only a trial shows whether this process is exempt.
 */
static gsize
get_room_to_lock (void)
{
  struct rlimit limit = { RLIM_INFINITY };
  gboolean is_exempt;
  void *trial;

  getrlimit (RLIMIT_MEMLOCK, &limit);
  if (limit.rlim_cur >= G_MAXSSIZE)
    return G_MAXSIZE;

  trial =
      mmap (NULL, limit.rlim_cur + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
  if ((is_exempt = trial != MAP_FAILED))
    munmap (trial, limit.rlim_cur + 1);
  return is_exempt ? G_MAXSIZE : limit.rlim_cur / 2 - MIN (locked_size, limit.rlim_cur / 2);
}

/* CPUs that are offline get a ring too, as they may come online. Some kernels refuse that. */
static GArray *
list_usable_cpus (void)
{
  struct perf_event_attr attr = stk_perf_attr_new (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  GArray *cpus = list_cpus ("present");

  attr.disabled = attr.exclude_kernel = 1;
  for (guint i = cpus->len; i-- > 0 && cpus->len > 1;)
    {
      int fd = stk_perf_open (&attr, 0, g_array_index (cpus, int, i));

      if (fd >= 0)
        close (fd);
      else if (errno == ENODEV || errno == EINVAL)
        g_array_remove_index (cpus, i);
    }
  return cpus;
}

static gboolean
map_rings (StkPerfEvents *self, gboolean needs_room, StkObstacle *obstacle)
{
  g_autoptr (GArray) cpus = list_usable_cpus ();
  gsize least = needs_room ? ROOMY_RING_SIZE : (gsize) MIN_RING_PAGES * getpagesize ();
  gsize most = get_room_to_lock () / MAX (cpus->len, 1);

  *obstacle = (StkObstacle){ 0 };
  most = needs_room ? most : MAX (most, ROOMY_RING_SIZE);
  for (gsize size = MAX_RING_SIZE; size >= least; size /= 2)
    {
      g_array_set_size (self->rings, 0);
      while (size <= most
             && add_ring (self, g_array_index (cpus, int, self->rings->len), size, obstacle))
        if (self->rings->len == cpus->len)
          return TRUE;
      if (obstacle->reason != NULL)
        return FALSE;
    }

  *obstacle = (StkObstacle){
    _ ("the limit on locked memory leaves no room for perf's buffers"),
    _ ("Raise “ulimit -l” or kernel.perf_event_mlock_kb, or end other recordings."), TRUE
  };
  return FALSE;
}

StkPerfEvents *
stk_perf_events_new (gboolean needs_room, StkObstacle *obstacle)
{
  g_autoptr (StkPerfEvents) self = g_new0 (StkPerfEvents, 1);
  g_autoptr (GArray) possible_cpus = list_cpus ("possible");
  struct perf_event_attr attr = stk_perf_attr_new (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

  self->n_possible_cpus = possible_cpus->len;
  self->covered_cpus = g_hash_table_new (NULL, NULL);
  self->changed_ids = g_hash_table_new (NULL, NULL);
  self->rings = array_new (sizeof (StkKernelRing), clear_ring);
  self->event_fds = array_new (sizeof (int), clear_fd);
  self->clock_fds = array_new (sizeof (int), clear_fd);
  self->store_fds = array_new (sizeof (int), clear_fd);

  attr.exclude_kernel = 1;
  attr.read_format = STK_PERF_FORMAT_LOST;
  self->counts_losses = stk_perf_try (&attr, 0) == 0;

  return map_rings (self, needs_room, obstacle) ? g_steal_pointer (&self) : NULL;
}

void
stk_perf_events_free (StkPerfEvents *self)
{
  g_array_unref (self->store_fds);
  g_array_unref (self->clock_fds);
  g_array_unref (self->event_fds);
  g_array_unref (self->rings);
  g_hash_table_unref (self->covered_cpus);
  g_hash_table_unref (self->changed_ids);
  g_free (self);
}

const StkKernelRing *
stk_perf_events_get_rings (StkPerfEvents *self, guint *n_rings)
{
  *n_rings = self->rings->len;
  return (gconstpointer) self->rings->data;
}

static void
pass_events_to_holder (StkPerfEvents *self)
{
  int fd = stk_fd_store_start ((gconstpointer) self->event_fds->data, self->event_fds->len,
                               STK_FD_STORE_CLOSE);

  if (fd < 0)
    return;
  g_array_append_val (self->store_fds, fd);
  g_array_set_size (self->event_fds, 0);
}

gboolean
stk_perf_events_add (StkPerfEvents *self,
                     const struct perf_event_attr *attr,
                     pid_t tid,
                     GError **error)
{
  struct perf_event_attr chosen = *attr;

  chosen.read_format = stk_perf_events_get_read_format (self);
  for (guint i = 0; i < self->rings->len; i++)
    {
      const StkKernelRing *ring = &g_array_index (self->rings, StkKernelRing, i);
      int fd = stk_perf_open (&chosen, tid, ring->cpu);

      if (fd < 0 && errno == ESRCH)
        return TRUE;
      if (fd < 0 && errno == ENODEV && tid == -1)
        continue;
      if (fd >= 0)
        g_array_append_val (self->event_fds, fd);
      g_hash_table_add (self->covered_cpus, GINT_TO_POINTER (ring->cpu + 1));
      if (fd < 0 || ioctl (fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
        {
          StkObstacle obstacle = stk_permissions_explain_perf (STK_PERF_OWN_PROCESSES, errno);

          stk_obstacle_set_error (&obstacle, _ ("Cannot open a perf event"), error);
          return FALSE;
        }

      if (self->event_fds->len >= MIN_FDS_FOR_STORE && !stk_fd_is_affordable (fd))
        pass_events_to_holder (self);
    }
  return TRUE;
}

gboolean
stk_perf_events_add_clock (StkPerfEvents *self, const struct perf_event_attr *attr, pid_t tid)
{
  g_return_val_if_fail (self->clock_fds->len == 0, FALSE);

  for (guint i = 0; i < self->rings->len; i++)
    {
      const StkKernelRing *ring = &g_array_index (self->rings, StkKernelRing, i);
      int fd = stk_perf_open (attr, tid, ring->cpu);

      if (fd >= 0)
        g_array_append_val (self->clock_fds, fd);
      if (fd < 0 || !stk_fd_is_affordable (fd)
          || ioctl (fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
        {
          g_array_set_size (self->clock_fds, 0);
          return FALSE;
        }
    }
  return TRUE;
}

void
stk_perf_events_pause_clock (StkPerfEvents *self, gboolean is_paused)
{
  for (guint i = 0; i < self->clock_fds->len; i++)
    ioctl (g_array_index (self->clock_fds, int, i),
           is_paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

gboolean
stk_perf_events_lack_a_cpu (StkPerfEvents *self)
{
  g_autoptr (GArray) cpus = NULL;

  if (g_hash_table_size (self->covered_cpus) >= self->n_possible_cpus)
    return FALSE;

  cpus = list_cpus ("online");
  for (guint i = 0; i < cpus->len; i++)
    if (!g_hash_table_contains (self->covered_cpus,
                                GINT_TO_POINTER (g_array_index (cpus, int, i) + 1)))
      return g_hash_table_size (self->covered_cpus) > 0;
  return FALSE;
}

guint64
stk_perf_events_get_read_format (StkPerfEvents *self)
{
  return self->counts_losses ? STK_PERF_FORMAT_LOST : 0;
}

void
stk_perf_events_set_period (StkPerfEvents *self, guint64 period)
{
  const GArray *fds = self->clock_fds->len > 0 ? self->clock_fds : self->event_fds;

  g_return_if_fail (period > 0);

  for (guint i = 0; i < fds->len; i++)
    {
      int fd = g_array_index (fds, int, i);
      guint64 id;

      if (ioctl (fd, PERF_EVENT_IOC_PERIOD, &period) == 0 && self->period == 0
          && ioctl (fd, PERF_EVENT_IOC_ID, &id) == 0)
        g_hash_table_add (self->changed_ids, GSIZE_TO_POINTER (id));
    }
  self->period = period;
}

/* An inherited event keeps the period that it was made with, and names that. */
guint64
stk_perf_events_get_period (StkPerfEvents *self, const StkPerfSample *sample)
{
  return g_hash_table_contains (self->changed_ids, GSIZE_TO_POINTER (sample->stream_id))
             ? self->period
             : sample->period;
}

typedef struct
{
  guint64 value;
  guint64 n_lost;
} Counts;

static Counts
sum_counts (const GArray *fds)
{
  Counts sum = { 0 };

  for (guint i = 0; i < fds->len; i++)
    {
      Counts counts = { 0 };

      if (read (g_array_index (fds, int, i), &counts, sizeof counts) > 0)
        sum = (Counts){ sum.value + counts.value, sum.n_lost + counts.n_lost };
    }
  return sum;
}

gint64
stk_perf_events_read_total (StkPerfEvents *self)
{
  return self->store_fds->len == 0 ? (gint64) sum_counts (self->event_fds).value : -1;
}

guint64
stk_perf_events_count_lost (StkPerfEvents *self)
{
  return sum_counts (self->event_fds).n_lost + sum_counts (self->clock_fds).n_lost;
}

guint64
stk_perf_events_remove_all (StkPerfEvents *self)
{
  guint64 n_lost = stk_perf_events_count_lost (self);

  g_array_set_size (self->event_fds, 0);
  g_array_set_size (self->clock_fds, 0);
  g_array_set_size (self->store_fds, 0);
  return n_lost;
}
