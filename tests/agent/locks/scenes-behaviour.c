/* Prints what the wrapped functions do at their edges, to be compared with a run without Stoker. */
#include "scenes.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#define SHOW(call) (errno = EDOM, show (#call, (long) (call)))

#ifdef __x86_64__
#define OLDEST_GLIBC "GLIBC_2.2.5"
#else
#define OLDEST_GLIBC "GLIBC_2.17"
#endif

/* The condition variables of programs that were linked before glibc 2.3.2, if there were any. */
int old_cond_init (pthread_cond_t *cond, const pthread_condattr_t *attributes);
int old_cond_wait (pthread_cond_t *cond, pthread_mutex_t *mutex);
int old_cond_timedwait (pthread_cond_t *cond, pthread_mutex_t *mutex, const struct timespec *time);
int old_cond_signal (pthread_cond_t *cond);
int old_cond_destroy (pthread_cond_t *cond);
__asm__(".symver old_cond_init,pthread_cond_init@" OLDEST_GLIBC);
__asm__(".symver old_cond_wait,pthread_cond_wait@" OLDEST_GLIBC);
__asm__(".symver old_cond_timedwait,pthread_cond_timedwait@" OLDEST_GLIBC);
__asm__(".symver old_cond_signal,pthread_cond_signal@" OLDEST_GLIBC);
__asm__(".symver old_cond_destroy,pthread_cond_destroy@" OLDEST_GLIBC);

static const struct timespec past = { 1, 0 };
static const struct timespec nonsense = { 1, -1 };
static pthread_mutex_t mutex;
static pthread_cond_t condition;
static sem_t semaphore;

static void
show (const char *call, long result)
{
  printf ("%s = %ld, errno %d\n", call, result, errno);
}

static void
run_in_thread (void (*function) (void *))
{
  Task task;

  task_start (&task, function, NULL);
  task_join (&task);
}

static void
meddle (void *unused)
{
  SHOW (pthread_mutex_timedlock (&mutex, &past));
  SHOW (pthread_mutex_timedlock (&mutex, &nonsense));
  SHOW (pthread_mutex_clocklock (&mutex, CLOCK_MONOTONIC, &past));
}

static void
try_mutex (int type, int robustness, int protocol)
{
  mutex_init (&mutex, type, robustness, protocol, 0);
  SHOW (pthread_mutex_clocklock (&mutex, CLOCK_BOOTTIME, &past));
  SHOW (pthread_mutex_timedlock (&mutex, &nonsense));
  if (type != PTHREAD_MUTEX_NORMAL)
    SHOW (pthread_mutex_lock (&mutex));
  SHOW (pthread_mutex_timedlock (&mutex, &past));
  if (protocol == PTHREAD_PRIO_NONE)
    run_in_thread (meddle);
  SHOW (pthread_mutex_destroy (&mutex));
  for (int i = 0; i < (type == PTHREAD_MUTEX_NORMAL ? 1 : 4); i++)
    SHOW (pthread_mutex_unlock (&mutex));
  SHOW (pthread_mutex_destroy (&mutex));
  SHOW (pthread_mutex_lock (&mutex));
}

static void
die_holding (void *unused)
{
  SHOW (pthread_mutex_lock (&mutex));
}

static void
try_dead_owner (int protocol)
{
  mutex_init (&mutex, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, protocol, 0);
  run_in_thread (die_holding);
  SHOW (pthread_mutex_lock (&mutex));
  SHOW (pthread_mutex_consistent (&mutex));
  SHOW (pthread_mutex_unlock (&mutex));
  run_in_thread (die_holding);
  SHOW (pthread_mutex_timedlock (&mutex, &past));
  SHOW (pthread_mutex_unlock (&mutex));
  SHOW (pthread_mutex_lock (&mutex));
  run_in_thread (die_holding);
  SHOW (pthread_mutex_lock (&mutex));
}

static void
try_rwlock (void)
{
  pthread_rwlock_t lock;

  SHOW (pthread_rwlock_init (&lock, NULL));
  SHOW (pthread_rwlock_timedrdlock (&lock, &nonsense));
  SHOW (pthread_rwlock_timedwrlock (&lock, &nonsense));
  SHOW (pthread_rwlock_clockrdlock (&lock, CLOCK_BOOTTIME, &past));
  SHOW (pthread_rwlock_clockwrlock (&lock, CLOCK_MONOTONIC, &past));
  SHOW (pthread_rwlock_rdlock (&lock));
  SHOW (pthread_rwlock_wrlock (&lock));
  SHOW (pthread_rwlock_tryrdlock (&lock));
  SHOW (pthread_rwlock_unlock (&lock));
  for (int i = 0; i < 20; i++)
    pthread_rwlock_rdlock (&lock);
  SHOW (pthread_rwlock_timedwrlock (&lock, &past));
  for (int i = 0; i < 20; i++)
    pthread_rwlock_unlock (&lock);
  SHOW (pthread_rwlock_trywrlock (&lock));
  SHOW (pthread_rwlock_unlock (&lock));
  SHOW (pthread_rwlock_destroy (&lock));
}

static void
try_c11 (void)
{
  mtx_t lock;
  cnd_t cond;

  SHOW (mtx_init (&lock, mtx_timed));
  SHOW (cnd_init (&cond));
  SHOW (mtx_lock (&lock));
  SHOW (mtx_timedlock (&lock, &past));
  SHOW (mtx_timedlock (&lock, &nonsense));
  SHOW (cnd_timedwait (&cond, &lock, &past));
  SHOW (cnd_signal (&cond) + cnd_broadcast (&cond));
  SHOW (mtx_unlock (&lock));
  cnd_destroy (&cond);
  mtx_destroy (&lock);
  SHOW (mtx_init (&lock, mtx_plain | mtx_recursive));
  SHOW (mtx_unlock (&lock));
}

static void
unlock_on_cancel (void *unused)
{
  SHOW (pthread_mutex_unlock (&mutex));
}

static void
wait_for_condition (void *is_old)
{
  pthread_mutex_lock (&mutex);
  pthread_cleanup_push (unlock_on_cancel, NULL);
  SHOW ((is_old != NULL ? old_cond_wait : pthread_cond_wait) (&condition, &mutex));
  pthread_cleanup_pop (true);
}

static void
cancel_blocked (void (*function) (void *))
{
  void *result;
  Task task;

  task_start_blocked (&task, function, NULL);
  pthread_cancel (task.thread);
  pthread_join (task.thread, &result);
  SHOW (result == PTHREAD_CANCELED);
}

static void
try_conditions (void)
{
  struct timespec soon = deadline_in_ms (CLOCK_MONOTONIC, 20);
  pthread_condattr_t attributes;
  Task task;

  mutex_init (&mutex, PTHREAD_MUTEX_ERRORCHECK, 0, 0, 0);
  pthread_condattr_init (&attributes);
  pthread_condattr_setclock (&attributes, CLOCK_MONOTONIC);
  SHOW (pthread_cond_init (&condition, &attributes));
  SHOW (pthread_cond_wait (&condition, &mutex));
  pthread_mutex_lock (&mutex);
  SHOW (pthread_cond_timedwait (&condition, &mutex, &soon));
  SHOW (now_ns () >= soon.tv_sec * 1000000000 + soon.tv_nsec);
  SHOW (pthread_cond_timedwait (&condition, &mutex, &nonsense));
  SHOW (pthread_cond_clockwait (&condition, &mutex, CLOCK_BOOTTIME, &past));
  SHOW (pthread_cond_clockwait (&condition, &mutex, CLOCK_REALTIME, &past));
  SHOW (pthread_mutex_unlock (&mutex));
  cancel_blocked (wait_for_condition);
  SHOW (pthread_cond_destroy (&condition));

  /* Only the old version refuses a clock. */
  SHOW (old_cond_init (&condition, &attributes));
  SHOW (old_cond_init (&condition, NULL));
  task_start_blocked (&task, wait_for_condition, &task);
  old_cond_signal (&condition);
  task_join (&task);
  pthread_mutex_lock (&mutex);
  SHOW (old_cond_timedwait (&condition, &mutex, &past));
  SHOW (pthread_mutex_unlock (&mutex));
  SHOW (old_cond_destroy (&condition));
  SHOW (dlsym (RTLD_DEFAULT, "pthread_cond_init") == (void *) pthread_cond_init);
}

static void
try_shared_condition (void)
{
  struct
  {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
    bool is_done;
  } *shared = mmap (NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_condattr_t attributes;

  mutex_init (&shared->mutex, PTHREAD_MUTEX_NORMAL, 0, 0, PTHREAD_PROCESS_SHARED);
  pthread_condattr_init (&attributes);
  pthread_condattr_setpshared (&attributes, PTHREAD_PROCESS_SHARED);
  pthread_cond_init (&shared->condition, &attributes);
  pthread_mutex_lock (&shared->mutex);
  if (syscall (SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0)
    {
      pthread_mutex_lock (&shared->mutex);
      shared->is_done = true;
      pthread_cond_signal (&shared->condition);
      pthread_mutex_unlock (&shared->mutex);
      _exit (0);
    }
  while (!shared->is_done)
    pthread_cond_wait (&shared->condition, &shared->mutex);
  SHOW (pthread_mutex_unlock (&shared->mutex));
  SHOW (wait (NULL) > 0);
}

static sigjmp_buf escape;

static void
on_signal (int number)
{
  if (number == SIGUSR2)
    siglongjmp (escape, 1);
}

static void
wait_for_semaphore (void *unused)
{
  if (sigsetjmp (escape, true) == 0)
    SHOW (sem_wait (&semaphore));
  else
    SHOW (sem_timedwait (&semaphore, &past));
  pthread_exit (NULL);
}

static void
wait_when_cancelled (void *unused)
{
  pthread_cancel (pthread_self ());
  sem_wait (&semaphore);
}

static void
try_semaphore (void)
{
  const int signals[] = { SIGUSR1, SIGUSR2 };

  SHOW (sem_init (&semaphore, 0, UINT32_MAX));
  SHOW (sem_init (&semaphore, 0, 1));
  SHOW (sem_timedwait (&semaphore, &nonsense));
  SHOW (sem_clockwait (&semaphore, CLOCK_BOOTTIME, &past));
  run_in_thread (wait_when_cancelled);
  SHOW (sem_clockwait (&semaphore, CLOCK_MONOTONIC, &past));
  SHOW (sem_timedwait (&semaphore, &past));
  cancel_blocked (wait_for_semaphore);

  for (size_t i = 0; i < N_ELEMENTS (signals); i++)
    {
      Task task;

      sigaction (signals[i], &(struct sigaction){ .sa_handler = on_signal }, NULL);
      task_start_blocked (&task, wait_for_semaphore, NULL);
      pthread_kill (task.thread, signals[i]);
      task_join (&task);
    }
}

static void
try_the_rest (void)
{
  pthread_barrier_t barrier;
  pthread_spinlock_t lock;
  uint32_t word = 2;

  SHOW (pthread_barrier_init (&barrier, NULL, 0));
  SHOW (pthread_barrier_init (&barrier, NULL, 1));
  SHOW (pthread_barrier_wait (&barrier));
  SHOW (pthread_spin_init (&lock, 0));
  SHOW (pthread_spin_lock (&lock));
  SHOW (pthread_spin_trylock (&lock));
  SHOW (pthread_spin_unlock (&lock));
  SHOW (pthread_spin_destroy (&lock));

  SHOW (syscall (SYS_futex, &word, FUTEX_WAIT_PRIVATE, 3, NULL));
  SHOW (syscall (SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, 2, &past, NULL, ~0));
  SHOW (syscall (SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, 2, NULL, NULL, 0));
  SHOW (syscall (SYS_futex, 8192, FUTEX_WAIT_BITSET_PRIVATE, 0, NULL, NULL, ~0));
  SHOW (syscall (SYS_futex, NULL, FUTEX_WAKE_PRIVATE, 1));
  SHOW (syscall (SYS_mmap, NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 1));
  SHOW (syscall (-1));
}

static void
lock_and_free (void *lock)
{
  lock_and_unlock (lock);
  munmap (lock, 4096);
}

/* The next holder may free a mutex while the last is still in its unlock. */
static void
try_freeing (void)
{
  for (int i = 0; i < 20; i++)
    {
      void *lock = mmap (NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      Task task;

      pthread_mutex_lock (lock);
      task_start_blocked (&task, lock_and_free, lock);
      pthread_mutex_unlock (lock);
      task_join (&task);
    }
}

void
scene_behaviour (void)
{
  /* The first is also tried while there is only one thread. */
  const int types[] = { PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_RECURSIVE };

  for (size_t i = 0; i < N_ELEMENTS (types) * 4; i++)
    try_mutex (types[i / 4], i & 1 ? PTHREAD_MUTEX_ROBUST : 0, i & 2 ? PTHREAD_PRIO_INHERIT : 0);
  try_dead_owner (PTHREAD_PRIO_NONE);
  try_dead_owner (PTHREAD_PRIO_INHERIT);
  try_rwlock ();
  try_c11 ();
  try_conditions ();
  try_shared_condition ();
  try_semaphore ();
  try_the_rest ();
  try_freeing ();
  puts ("done");
}
