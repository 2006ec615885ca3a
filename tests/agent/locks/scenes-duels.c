/* For every way to lock: one thread holds, and another waits. Both time that. */
#include "scenes.h"

#include <glib.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#define N_BRIEF_ROUNDS 3
#define PATIENCE_MS 100000

typedef void (*Action) (void *lock);

typedef struct
{
  const char *name;
  void *lock;
  Action hold;
  Action wait;
  Action release;
  int64_t wait_ns;
  int64_t longest_ns;
  int64_t held_ns; /* since the waiter was seen to be blocked */
} Duel;

static pthread_mutex_t plain, timed, clocked, robust, inheriting, shared;
static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_mutex_t checking = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_mutex_t adaptive = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static pthread_rwlock_t reader, timed_reader, clocked_reader, writer, timed_writer, clocked_writer;
static pthread_spinlock_t spinlock;
static mtx_t c11, timed_c11;
static GMutex glib;
static void *critical;

void GOMP_critical_name_start (void **name);
void GOMP_critical_name_end (void **name);

/* Rust's parking_lot for one waiter: a byte, and the waiter's entry in the queue. */
static _Atomic uint8_t parking;
static struct
{
  void *key, *next, *unpark_token, *park_token;
  _Atomic uint32_t futex;
} parked = { &parking };

static void
lock_parking (void *lock)
{
  if (atomic_fetch_or (&parking, 1) == 0)
    return;
  parked.futex = 1;
  parking = 3;
  while (parked.futex != 0)
    syscall (SYS_futex, &parked.futex, FUTEX_WAIT_PRIVATE, 1, NULL);
}

static void
unlock_parking (void *lock)
{
  parking = parking == 3;
  if (atomic_exchange (&parked.futex, 0) != 0)
    syscall (SYS_futex, &parked.futex, FUTEX_WAKE_PRIVATE, 1);
}

#define ACTION(name, call)                                                                         \
  static void name (void *lock) { call; }
#define TIMED_ACTION(name, clock, call)                                                            \
  ACTION (name, struct timespec time = deadline_in_ms (clock, PATIENCE_MS); call)

/* clang-format off */
ACTION (lock_mutex, pthread_mutex_lock (lock))
ACTION (unlock_mutex, pthread_mutex_unlock (lock))
ACTION (read_lock, pthread_rwlock_rdlock (lock))
ACTION (write_lock, pthread_rwlock_wrlock (lock))
ACTION (unlock_rwlock, pthread_rwlock_unlock (lock))
ACTION (lock_spin, pthread_spin_lock (lock))
ACTION (unlock_spin, pthread_spin_unlock (lock))
ACTION (lock_c11, mtx_lock (lock))
ACTION (unlock_c11, mtx_unlock (lock))
ACTION (lock_glib, g_mutex_lock (lock))
ACTION (unlock_glib, g_mutex_unlock (lock))
ACTION (enter_critical, GOMP_critical_name_start (lock))
ACTION (leave_critical, GOMP_critical_name_end (lock))
TIMED_ACTION (lock_timed, CLOCK_REALTIME, pthread_mutex_timedlock (lock, &time))
TIMED_ACTION (lock_clocked, CLOCK_MONOTONIC, pthread_mutex_clocklock (lock, CLOCK_MONOTONIC, &time))
TIMED_ACTION (read_timed, CLOCK_REALTIME, pthread_rwlock_timedrdlock (lock, &time))
TIMED_ACTION (write_timed, CLOCK_REALTIME, pthread_rwlock_timedwrlock (lock, &time))
TIMED_ACTION (read_clocked, CLOCK_MONOTONIC,
              pthread_rwlock_clockrdlock (lock, CLOCK_MONOTONIC, &time))
TIMED_ACTION (write_clocked, CLOCK_MONOTONIC,
              pthread_rwlock_clockwrlock (lock, CLOCK_MONOTONIC, &time))
TIMED_ACTION (lock_timed_c11, CLOCK_REALTIME, mtx_timedlock (lock, &time))

#define DUEL(lock, hold, wait, release) { #lock, (void *) &(lock), hold, wait, release }
/* clang-format on */

static Duel duels[] = {
  DUEL (plain, lock_mutex, lock_mutex, unlock_mutex),
  DUEL (timed, lock_mutex, lock_timed, unlock_mutex),
  DUEL (clocked, lock_mutex, lock_clocked, unlock_mutex),
  DUEL (robust, lock_mutex, lock_mutex, unlock_mutex),
  DUEL (inheriting, lock_mutex, lock_mutex, unlock_mutex),
  DUEL (shared, lock_mutex, lock_mutex, unlock_mutex),
  DUEL (recursive, lock_mutex, lock_mutex, unlock_mutex),
  DUEL (checking, lock_mutex, lock_mutex, unlock_mutex),
  DUEL (adaptive, lock_mutex, lock_mutex, unlock_mutex),
  DUEL (reader, write_lock, read_lock, unlock_rwlock),
  DUEL (timed_reader, write_lock, read_timed, unlock_rwlock),
  DUEL (clocked_reader, write_lock, read_clocked, unlock_rwlock),
  DUEL (writer, read_lock, write_lock, unlock_rwlock),
  DUEL (timed_writer, write_lock, write_timed, unlock_rwlock),
  DUEL (clocked_writer, read_lock, write_clocked, unlock_rwlock),
  DUEL (spinlock, lock_spin, lock_spin, unlock_spin),
  DUEL (c11, lock_c11, lock_c11, unlock_c11),
  DUEL (timed_c11, lock_c11, lock_timed_c11, unlock_c11),
  DUEL (glib, lock_glib, lock_glib, unlock_glib),
  DUEL (critical, enter_critical, enter_critical, leave_critical),
  DUEL (parking, lock_parking, lock_parking, unlock_parking),
};

static VISIBLE void
wait_in_duel (void *data)
{
  Duel *duel = data;
  int64_t begin_ns = now_ns ();
  int64_t wait_ns;

  duel->wait (duel->lock);
  wait_ns = now_ns () - begin_ns;
  duel->wait_ns += wait_ns;
  duel->longest_ns = MAX (duel->longest_ns, wait_ns);
  duel->release (duel->lock);
}

static void
hold (Duel *duel, int ms)
{
  Task waiter;
  int64_t begin_ns;

  duel->hold (duel->lock);
  task_start_blocked (&waiter, wait_in_duel, duel);
  begin_ns = now_ns ();
  sleep_ms (ms);
  duel->held_ns += now_ns () - begin_ns;
  duel->release (duel->lock);
  task_join (&waiter);
}

static VISIBLE void
hold_briefly (Duel *duel)
{
  hold (duel, 50);
}

static VISIBLE void
hold_for_long (Duel *duel)
{
  hold (duel, 250);
}

static void
fight (void *data)
{
  Duel *duel = data;
  int64_t brief_ns;
  int64_t held_briefly_ns;

  for (int i = 0; i < N_BRIEF_ROUNDS; i++)
    hold_briefly (duel);
  brief_ns = duel->wait_ns;
  held_briefly_ns = duel->held_ns;
  hold_for_long (duel);
  printf ("<%s>brief=%ld <%s>long=%ld\n", duel->name, brief_ns, duel->name,
          duel->wait_ns - brief_ns);
  printf ("<%s>held-brief=%ld <%s>held-long=%ld\n", duel->name, held_briefly_ns, duel->name,
          duel->held_ns - held_briefly_ns);
  printf ("<%s>most=%ld\n", duel->name, duel->longest_ns);
}

void
scene_duels (void)
{
  Task tasks[N_ELEMENTS (duels)];

  mutex_init (&robust, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, 0, 0);
  mutex_init (&inheriting, PTHREAD_MUTEX_NORMAL, 0, PTHREAD_PRIO_INHERIT, 0);
  mutex_init (&shared, PTHREAD_MUTEX_NORMAL, 0, 0, PTHREAD_PROCESS_SHARED);
  pthread_spin_init (&spinlock, PTHREAD_PROCESS_PRIVATE);
  mtx_init (&c11, mtx_plain);
  mtx_init (&timed_c11, mtx_timed);

  for (size_t i = 0; i < N_ELEMENTS (duels); i++)
    task_start (&tasks[i], fight, &duels[i]);
  for (size_t i = 0; i < N_ELEMENTS (duels); i++)
    task_join (&tasks[i]);
}
