/* Idling, and contention with several holders or many waits. */
#include "scenes.h"

#include <glib.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIME(total_ns, call)                                                                       \
  do                                                                                               \
    {                                                                                              \
      int64_t begin_ns = now_ns ();                                                                \
      call;                                                                                        \
      (total_ns) += now_ns () - begin_ns;                                                          \
    }                                                                                              \
  while (0)

static pthread_mutex_t busy_lock, quiet_lock, condition_lock;
static pthread_cond_t condition;
static pthread_barrier_t barrier;
static pthread_rwlock_t table_lock;
static sem_t semaphore;
static GMutex glib_lock;
static GCond glib_condition;
static _Atomic int64_t busy_ns, idle_ns;
static bool is_ready;

static VISIBLE void
wait_for_busy (void *mutex)
{
  TIME (busy_ns, pthread_mutex_lock (mutex));
  pthread_mutex_unlock (mutex);
}

static VISIBLE void
idle_on_condition (void *unused)
{
  pthread_mutex_lock (&condition_lock);
  while (!is_ready)
    TIME (idle_ns, pthread_cond_wait (&condition, &condition_lock));
  pthread_mutex_unlock (&condition_lock);
}

static void
idle_on_semaphore (void *unused)
{
  TIME (idle_ns, sem_wait (&semaphore));
}

static void
idle_on_barrier (void *unused)
{
  TIME (idle_ns, pthread_barrier_wait (&barrier));
}

static void
idle_on_glib (void *unused)
{
  g_mutex_lock (&glib_lock);
  TIME (idle_ns, g_cond_wait (&glib_condition, &glib_lock));
  g_mutex_unlock (&glib_lock);
}

static void
make_ready (void)
{
  pthread_mutex_lock (&condition_lock);
  is_ready = true;
  pthread_mutex_unlock (&condition_lock);
  pthread_cond_broadcast (&condition);
}

VISIBLE void
scene_idle (void)
{
  void (*const functions[]) (void *) = { idle_on_condition, idle_on_semaphore, idle_on_barrier,
                                         idle_on_glib, wait_for_busy };
  Task tasks[N_ELEMENTS (functions)];

  sem_init (&semaphore, 0, 0);
  pthread_barrier_init (&barrier, NULL, 2);
  /* Its counter now has the value that a mutex waits on. */
  g_cond_signal (&glib_condition);
  g_cond_signal (&glib_condition);

  pthread_mutex_lock (&busy_lock);
  for (size_t i = 0; i < N_ELEMENTS (tasks); i++)
    task_start_blocked (&tasks[i], functions[i], &busy_lock);
  for (int i = 0; i < 1000; i++)
    lock_and_unlock (&quiet_lock);
  sleep_ms (200);
  pthread_mutex_unlock (&busy_lock);

  make_ready ();
  sem_post (&semaphore);
  pthread_barrier_wait (&barrier);
  g_cond_signal (&glib_condition);
  for (size_t i = 0; i < N_ELEMENTS (tasks); i++)
    task_join (&tasks[i]);
  printf ("busy=%ld idle=%ld\n", busy_ns, idle_ns);
}

static _Atomic int64_t written_ns, first_left_ns, visit_begin_ns, visit_end_ns, writer_came_ns;

static void
write_table (void *unused)
{
  writer_came_ns = now_ns ();
  pthread_rwlock_wrlock (&table_lock);
  written_ns = now_ns ();
  pthread_rwlock_unlock (&table_lock);
}

static VISIBLE void
read_first_part (void *unused)
{
  pthread_rwlock_rdlock (&table_lock);
  sem_wait (&semaphore);
  first_left_ns = now_ns ();
  pthread_rwlock_unlock (&table_lock);
}

static VISIBLE void
visit_table (void *unused)
{
  pthread_rwlock_rdlock (&table_lock);
  visit_begin_ns = now_ns ();
  sleep_ms (300);
  visit_end_ns = now_ns ();
  pthread_rwlock_unlock (&table_lock);
}

/* While a writer waits, this thread reads with one other, alone, with a late one, and alone. */
VISIBLE void
scene_readers (void)
{
  Task first, writer, visitor;
  int64_t first_ns, visitor_ns;

  sem_init (&semaphore, 0, 0);
  pthread_rwlock_rdlock (&table_lock);
  task_start_blocked (&first, read_first_part, NULL);
  task_start_blocked (&writer, write_table, NULL);
  sleep_ms (300);
  sem_post (&semaphore);
  task_join (&first);
  sleep_ms (100);
  task_start (&visitor, visit_table, NULL);
  task_join (&visitor);
  pthread_rwlock_unlock (&table_lock);
  task_join (&writer);

  first_ns = (first_left_ns - writer_came_ns) / 2;
  visitor_ns = (visit_end_ns - visit_begin_ns) / 2;
  printf ("first=%ld visitor=%ld rest=%ld\n", first_ns, visitor_ns,
          written_ns - writer_came_ns - first_ns - visitor_ns);
}

static int64_t signal_ns;

static VISIBLE void
work_when_woken (void *unused)
{
  pthread_mutex_lock (&condition_lock);
  while (!is_ready)
    pthread_cond_wait (&condition, &condition_lock);
  busy_ns += now_ns () - signal_ns;
  sleep_ms (100);
  pthread_mutex_unlock (&condition_lock);
}

static VISIBLE void
idle_while_holding (void)
{
  struct timespec deadline;
  Task waiter;

  pthread_mutex_lock (&busy_lock);
  task_start_blocked (&waiter, wait_for_busy, &busy_lock);
  sleep_ms (200);
  deadline = deadline_in_ms (CLOCK_REALTIME, 50);
  pthread_cond_timedwait (&condition, &busy_lock, &deadline);
  pthread_mutex_unlock (&busy_lock);
  task_join (&waiter);
}

/* A broadcast wakes three threads, who then queue for the mutex behind this one and each other. */
VISIBLE void
scene_herd (void)
{
  Task tasks[3];

  for (size_t i = 0; i < N_ELEMENTS (tasks); i++)
    task_start_blocked (&tasks[i], work_when_woken, NULL);
  pthread_mutex_lock (&condition_lock);
  is_ready = true;
  signal_ns = now_ns ();
  pthread_cond_broadcast (&condition);
  sleep_ms (100);
  for (size_t i = 0; i < N_ELEMENTS (tasks); i++)
    task_await_blocked (&tasks[i]);
  pthread_mutex_unlock (&condition_lock);
  for (size_t i = 0; i < N_ELEMENTS (tasks); i++)
    task_join (&tasks[i]);
  printf ("herd=%ld\n", atomic_exchange (&busy_ns, 0));

  idle_while_holding ();
  printf ("busy=%ld\n", busy_ns);
}

static const struct timespec long_ago;

static VISIBLE void
give_up_often (void)
{
  pthread_mutex_timedlock (&quiet_lock, &long_ago);
}

static VISIBLE void
give_up_seldom (void)
{
  pthread_mutex_timedlock (&quiet_lock, &long_ago);
}

static void
hold_for (int64_t ns)
{
  int64_t held_ns;

  /* To be preempted while taking a free lock is no wait. */
  if (pthread_mutex_trylock (&busy_lock) != 0)
    TIME (busy_ns, pthread_mutex_lock (&busy_lock));
  held_ns = now_ns ();
  while (now_ns () < held_ns + ns)
    continue;
  pthread_mutex_unlock (&busy_lock);
}

static VISIBLE void
hold_heavily (void)
{
  hold_for (40000);
}

static VISIBLE void
hold_lightly (void)
{
  hold_for (0);
}

static void
take_turns (void *barrier_to_start)
{
  pthread_barrier_wait (barrier_to_start);
  for (int i = 0; i < 2000; i++)
    {
      hold_heavily ();
      for (int j = 0; j < 4; j++)
        hold_lightly ();
    }
}

void
scene_hot (void)
{
  Task tasks[4];

  pthread_mutex_lock (&quiet_lock);
  for (int i = 0; i < 4000; i++)
    if (i % 4 == 0)
      give_up_seldom ();
    else
      give_up_often ();
  pthread_mutex_unlock (&quiet_lock);

  pthread_barrier_init (&barrier, NULL, N_ELEMENTS (tasks));
  for (size_t i = 0; i < N_ELEMENTS (tasks); i++)
    task_start (&tasks[i], take_turns, &barrier);
  for (size_t i = 0; i < N_ELEMENTS (tasks); i++)
    task_join (&tasks[i]);
  printf ("busy=%ld\n", busy_ns);
}

/* The child waits for a mutex that the parent holds, and was forked while a thread waited. */
void
scene_processes (void)
{
  pthread_mutex_t *mutex =
      mmap (NULL, sizeof *mutex, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Task waiter;
  pid_t child;

  mutex_init (mutex, PTHREAD_MUTEX_NORMAL, 0, 0, PTHREAD_PROCESS_SHARED);
  pthread_mutex_lock (mutex);
  pthread_mutex_lock (&busy_lock);
  task_start_blocked (&waiter, lock_and_unlock, &busy_lock);

  if ((child = fork ()) == 0)
    {
      pthread_mutex_unlock (&busy_lock);
      wait_for_busy (mutex);
      printf ("child=%d busy=%ld\n", getpid (), busy_ns);
      _exit (0);
    }

  while (__atomic_load_n (&mutex->__data.__lock, __ATOMIC_RELAXED) != 2)
    sleep_ms (1);
  sleep_ms (200);
  pthread_mutex_unlock (mutex);
  pthread_mutex_unlock (&busy_lock);
  task_join (&waiter);
  waitpid (child, NULL, 0);
  printf ("parent=%d\n", getpid ());
}

static void
allocate_busily (void *unused)
{
  for (int i = 0; i < 1000; i++)
    {
      void *volatile block = malloc (40000 + i % 64 * 4096);

      lock_and_unlock (&busy_lock);
      free (block);
    }
}

void
scene_allocator (void)
{
  Task tasks[32];

  for (size_t i = 0; i < N_ELEMENTS (tasks); i++)
    task_start (&tasks[i], allocate_busily, NULL);
  for (size_t i = 0; i < N_ELEMENTS (tasks); i++)
    task_join (&tasks[i]);
}

static pthread_mutex_t tail_lock = PTHREAD_MUTEX_INITIALIZER;

static __attribute__ ((noinline)) void
hold_until_return (Task *waiter)
{
  pthread_mutex_lock (&tail_lock);
  task_start_blocked (waiter, lock_and_unlock, &tail_lock);
  sleep_ms (50);
  pthread_mutex_unlock (&tail_lock);
}

void
scene_tail_call (void)
{
  Task waiter;

  hold_until_return (&waiter);
  task_join (&waiter);
}
