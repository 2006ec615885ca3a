/* Locks in all kinds of places, and threads that never get theirs. */
#include "scenes.h"

#include <glib.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

static struct
{
  char name[0x28];
  pthread_mutex_t lock;
} server;

static void
contend (pthread_mutex_t *mutex)
{
  Task waiter;

  pthread_mutex_lock (mutex);
  task_start_blocked (&waiter, lock_and_unlock, mutex);
  pthread_mutex_unlock (mutex);
  task_join (&waiter);
}

static VISIBLE void
create_cache (pthread_mutex_t *mutex)
{
  pthread_mutex_init (mutex, NULL);
}

static VISIBLE void
create_queue (pthread_mutex_t *mutex)
{
  pthread_mutex_init (mutex, NULL);
}

/* One block is in turn two caches' lock, a queue's, and one that no call initialises. */
void
scene_names (void)
{
  void (*const creators[]) (pthread_mutex_t *) = { create_cache, create_cache, create_queue };
  pthread_mutex_t *mutex = malloc (sizeof *mutex);

  contend (&server.lock);
  for (volatile size_t i = 0; i < N_ELEMENTS (creators); i++)
    {
      creators[i](mutex);
      contend (mutex);
      pthread_mutex_destroy (mutex);
    }
  memset (mutex, 0, sizeof *mutex);
  contend (mutex);
  free (mutex);
}

static pthread_mutex_t left_lock, right_lock, own_lock, data_lock, outer_lock, inner_lock;
static pthread_cond_t condition;
static pthread_rwlock_t index_lock;
static sem_t go_on;
static _Atomic int n_holding;

static void
hold_and_pause (void)
{
  n_holding++;
  sem_wait (&go_on);
  n_holding--;
}

static VISIBLE void
take_left_then_right (void *unused)
{
  pthread_mutex_lock (&left_lock);
  pthread_mutex_lock (&right_lock);
}

static VISIBLE void
take_right_then_left (void *unused)
{
  pthread_mutex_lock (&right_lock);
  hold_and_pause ();
  pthread_mutex_lock (&left_lock);
}

static VISIBLE void
read_index_then_data (void *unused)
{
  pthread_rwlock_rdlock (&index_lock);
  hold_and_pause ();
  pthread_mutex_lock (&data_lock);
}

static VISIBLE void
take_data_then_index (void *unused)
{
  pthread_mutex_lock (&data_lock);
  pthread_rwlock_wrlock (&index_lock);
}

static VISIBLE void
take_own_twice (void *unused)
{
  pthread_mutex_lock (&own_lock);
  pthread_mutex_lock (&own_lock);
}

static VISIBLE void
sleep_holding_outer (void *unused)
{
  pthread_mutex_lock (&outer_lock);
  pthread_mutex_lock (&inner_lock);
  pthread_cond_wait (&condition, &inner_lock);
}

static VISIBLE void
signal_then_take_outer (void *unused)
{
  pthread_mutex_lock (&inner_lock);
  pthread_cond_signal (&condition);
  pthread_mutex_lock (&outer_lock);
}

static GMutex first_glib, second_glib;

static VISIBLE void
take_both_glib (void *first)
{
  static _Atomic int n_ready;

  g_mutex_lock (first);
  for (n_ready++; n_ready < 2;)
    sleep_ms (1);
  g_mutex_lock (first == &first_glib ? &second_glib : &first_glib);
}

/* The right lock changes hands after both threads have begun to wait for it. */
void
scene_deadlock (void)
{
  Task right, left, reader, writer, own, sleeper, waker, glib[2];

  for (int i = 0; i < 2; i++)
    task_start (&glib[i], take_both_glib, i == 0 ? &first_glib : &second_glib);
  sem_init (&go_on, 0, 0);
  pthread_mutex_lock (&right_lock);
  task_start_blocked (&right, take_right_then_left, NULL);
  task_start_blocked (&left, take_left_then_right, NULL);
  pthread_mutex_unlock (&right_lock);
  task_start_blocked (&reader, read_index_then_data, NULL);
  task_start_blocked (&writer, take_data_then_index, NULL);
  task_start_blocked (&own, take_own_twice, NULL);
  task_start_blocked (&sleeper, sleep_holding_outer, NULL);
  task_start_blocked (&waker, signal_then_take_outer, NULL);

  while (n_holding != 2)
    sleep_ms (1);
  sem_post (&go_on);
  sem_post (&go_on);
  while (n_holding != 0)
    sleep_ms (1);
  task_await_blocked (&right);
  task_await_blocked (&reader);

  printf ("right=%d left=%d reader=%d writer=%d own=%d pid=%d\n", right.tid, left.tid, reader.tid,
          writer.tid, own.tid, getpid ());
  printf ("sleeper=%d waker=%d\n", sleeper.tid, waker.tid);
  sleep_ms (800);
  printf ("glib0=%d glib1=%d\n", glib[0].tid, glib[1].tid);
  puts ("stuck");
  task_join (&own);
}
