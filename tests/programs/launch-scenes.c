/* Commands that go into the background, or that leave something there. */
#include <sys/socket.h>
#include <unistd.h>

#include "measure.h"

KEPT void
play_brief (void)
{
  WORK (10 * MILLISECOND);
}

KEPT void
serve (void)
{
  WORK (200 * MILLISECOND);
  nap (200 * MILLISECOND);
}

static void
play_daemon (void)
{
  if (daemon (1, 1) == 0)
    serve ();
}

static void
play_double_fork (void)
{
  if (fork () == 0 && setsid () > 0 && fork () == 0)
    serve ();
}

static void
play_plain_fork (void)
{
  if (fork () == 0)
    serve ();
}

/* As the first process of bubblewrap's sandbox does. */
static void
play_linger (void)
{
  if (fork () == 0)
    nap (10 * MILLISECOND);
}

/* As pg_ctl does it. */
static void
play_server (void)
{
  socket (AF_UNIX, SOCK_STREAM, 0);
  nap (300 * MILLISECOND);
  serve ();
}

static void
play_endless_daemon (void)
{
  if (daemon (1, 1) != 0)
    abort ();
  tell ("pid", getpid ());
  nap (30000 * MILLISECOND);
}

/* The helper is a daemon, but the command has work of its own. */
static void
play_build (void)
{
  if (fork () == 0)
    play_endless_daemon ();
  else
    WORK (300 * MILLISECOND);
}

/* It ends at its peak, before the recorder's next look. */
static void
play_spike (void)
{
  static char block[64 << 20];

  memset (block, 1, sizeof block);
  tell ("last", block[sizeof block - 1]);
  __asm__ volatile("" : : "r"(block) : "memory");
}

SCENES ({ "spike", play_spike },
        { "brief", play_brief },
        { "daemon", play_daemon },
        { "double-fork", play_double_fork },
        { "plain-fork", play_plain_fork },
        { "linger", play_linger },
        { "server", play_server },
        { "endless-daemon", play_endless_daemon },
        { "build", play_build })
