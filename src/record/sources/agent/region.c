#include "config.h"

#include "record/sources/agent/region.h"

#include "base/error.h"
#include "protocol/rlimits.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CLOCK_SOURCE_PATH "/sys/devices/system/clocksource/clocksource0/current_clocksource"
#define CALIBRATION_NS 300000
#define PATIENCE_MS 300
#define MIN_CHUNKS 128

struct _StkRegionOwner
{
  int segment;
  StkRegion *region;
  guint64 cookie;
  StkClock clock;

  GThread *thread;
  sem_t has_started;
  _Atomic gboolean may_stop;
  int bell_fd;
  struct robust_list_head robust_head;
  struct robust_list robust_entry;
};

typedef struct
{
  guint64 ticks;
  guint64 ns;
} Reading;

/* Of several tries, the quickest was not interrupted. */
static Reading
read_both_clocks (void)
{
  guint64 least_ticks = G_MAXUINT64;
  Reading best = { 0 };

  for (int i = 0; i < 8; i++)
    {
      guint64 before = stk_clock_read_ticks ();
      guint64 ns = stk_clock_read_monotonic_ns ();
      guint64 n_ticks = stk_clock_read_ticks () - before;

      if (n_ticks < least_ticks)
        {
          least_ticks = n_ticks;
          best = (Reading){ before + n_ticks / 2, ns };
        }
    }
  return best;
}

static StkClock
calibrate_clock (void)
{
  g_autofree char *source = NULL;
  Reading first;
  Reading last;

  if (!g_file_get_contents (CLOCK_SOURCE_PATH, &source, NULL, NULL)
      || !g_str_equal (source, STK_ARCH_CLOCK_SOURCE "\n"))
    return (StkClock){ 0 };

  first = read_both_clocks ();
  g_usleep (CALIBRATION_NS / 1000);
  last = read_both_clocks ();
  if (last.ticks <= first.ticks)
    return (StkClock){ 0 };
  return (StkClock){ ((unsigned __int128) (last.ns - first.ns) << 32)
                     / (last.ticks - first.ticks) };
}

static void
wait_for (sem_t *semaphore)
{
  while (sem_wait (semaphore) != 0 && errno == EINTR)
    continue;
}

/* A target can change the word, and so could make the last wake-up get lost. Hence the timeout. */
static void
listen_to_bell (StkRegionOwner *self)
{
  for (guint32 heard = 0; !self->may_stop;)
    {
      syscall (SYS_futex, &self->region->bell, FUTEX_WAIT, heard, &(struct timespec){ 1 });
      if (heard != self->region->bell)
        {
          heard = self->region->bell;
          eventfd_write (self->bell_fd, 1);
        }
    }
}

/* The kernel clears the word when this thread ends, however it does. A robust pthread mutex would
 * do the same, but would keep its list's pointers where targets can change them.
 */
static gpointer
keep_sign_of_life (gpointer data)
{
  StkRegionOwner *self = data;

  self->robust_head.list.next = &self->robust_entry;
  self->robust_entry.next = &self->robust_head.list;
  self->robust_head.futex_offset =
      (long) ((uintptr_t) &self->region->recorder - (uintptr_t) &self->robust_entry);
  syscall (SYS_set_robust_list, &self->robust_head, sizeof self->robust_head);
  self->region->recorder = gettid ();

  sem_post (&self->has_started);
  listen_to_bell (self);
  self->region->recorder = 0;
  return NULL;
}

static gboolean
start_sign_of_life (StkRegionOwner *self, GError **error)
{
  sigset_t all;
  sigset_t saved;

  sigfillset (&all);
  pthread_sigmask (SIG_SETMASK, &all, &saved);
  self->thread = g_thread_try_new ("sign-of-life", keep_sign_of_life, self, error);
  pthread_sigmask (SIG_SETMASK, &saved, NULL);
  if (self->thread == NULL)
    return FALSE;

  wait_for (&self->has_started);
  return TRUE;
}

static gsize
get_room (int resource)
{
  struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

  getrlimit (resource, &limit);
  return stk_limit_get_room (limit.rlim_cur, limit.rlim_max);
}

/* The command inherits the recorder's limits. Half of what is left stays for the agent's tables. */
static guint
count_affordable_chunks (void)
{
  const gsize fixed_size = STK_AGENT_BASE_SIZE + offsetof (StkRegion, chunks);
  gsize room = get_room (RLIMIT_AS);

  if (room < fixed_size || get_room (RLIMIT_DATA) < STK_AGENT_BASE_SIZE)
    return 0;
  return MIN ((room - fixed_size) / 2 / STK_CHUNK_SIZE, STK_N_CHUNKS);
}

gboolean
stk_region_fits_limits (void)
{
  return count_affordable_chunks () >= MIN_CHUNKS;
}

static gboolean
create_segment (StkRegionOwner *self, GError **error)
{
  guint n_missing = STK_N_CHUNKS - MAX (count_affordable_chunks (), MIN_CHUNKS);
  gpointer address = NULL;
  int saved_errno;

  self->segment = shmget (IPC_PRIVATE, sizeof (StkRegion) - (gsize) n_missing * STK_CHUNK_SIZE,
                          IPC_CREAT | SHM_NORESERVE | 0600);
  if (self->segment >= 0)
    address = shmat (self->segment, NULL, 0);
  saved_errno = errno;
  /* Linux lets agents attach to it all the same, for as long as somebody has it. */
  if (self->segment >= 0)
    shmctl (self->segment, IPC_RMID, NULL);

  if (address == NULL || (intptr_t) address == -1)
    {
      g_set_error (error, STK_ERROR, STK_ERROR_FAILED, _ ("no shared memory could be had (%s)"),
                   g_strerror (saved_errno));
      return FALSE;
    }
  self->region = address;
  self->region->n_missing_chunks = n_missing;
  return TRUE;
}

StkRegionOwner *
stk_region_owner_new (GError **error)
{
  g_autoptr (StkRegionOwner) self = g_new0 (StkRegionOwner, 1);

  sem_init (&self->has_started, FALSE, 0);
  self->bell_fd = eventfd (0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (!create_segment (self, error) || !start_sign_of_life (self, error))
    return NULL;

  self->cookie = (guint64) g_random_int () << 32 | g_random_int ();
  self->clock = calibrate_clock ();
  self->region->cookie = self->cookie;
  self->region->version = STK_REGION_VERSION;
  self->region->uid = getuid ();
  self->region->patience_ms = PATIENCE_MS;
  self->region->clock = self->clock;
  return g_steal_pointer (&self);
}

void
stk_region_owner_stop (StkRegionOwner *self)
{
  if (self->thread == NULL)
    return;
  self->may_stop = TRUE;
  self->region->bell++;
  syscall (SYS_futex, &self->region->bell, FUTEX_WAKE, G_MAXINT);
  g_thread_join (g_steal_pointer (&self->thread));
}

void
stk_region_owner_free (StkRegionOwner *self)
{
  stk_region_owner_stop (self);
  if (self->region != NULL)
    shmdt (self->region);
  sem_destroy (&self->has_started);
  if (self->bell_fd >= 0)
    close (self->bell_fd);
  g_free (self);
}

StkRegion *
stk_region_owner_get_region (StkRegionOwner *self)
{
  return self->region;
}

const StkClock *
stk_region_owner_get_clock (StkRegionOwner *self)
{
  return &self->clock;
}

int
stk_region_owner_get_bell_fd (StkRegionOwner *self)
{
  return self->bell_fd;
}

char *
stk_region_owner_dup_address (StkRegionOwner *self)
{
  return g_strdup_printf ("%x:%" G_GINT64_MODIFIER "x", self->segment, self->cookie);
}

gboolean
stk_region_owner_give_to_user (StkRegionOwner *self, uid_t uid)
{
  struct shmid_ds status;

  if (shmctl (self->segment, IPC_STAT, &status) != 0)
    return FALSE;
  status.shm_perm.uid = uid;
  self->region->uid = uid;
  return shmctl (self->segment, IPC_SET, &status) == 0;
}
