/* Runs code that is in no plain file, on stacks of its own, and in sandboxes. The environment names
 * the plug-ins.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "measure.h"

#define SHORT (120 * MILLISECOND)
#define PAGE ((size_t) getpagesize ())

static void
require (int condition)
{
  if (!condition)
    abort ();
}

KEPT void
call_plugin (void *handle, const char *name, int64_t duration_ns)
{
  void (*function) (int64_t duration_ns) = handle != NULL ? dlsym (handle, name) : NULL;

  require (function != NULL);
  function (duration_ns);
}

static void
play_plugins_in_turn (void)
{
  for (int i = 0; i < 2000; i++)
    {
      void *handle = dlopen (getenv (i % 2 == 0 ? "PLUGIN_A" : "PLUGIN_B"), RTLD_NOW);

      call_plugin (handle, i % 2 == 0 ? "in_plugin_a" : "in_plugin_b", 0);
      dlclose (handle);
    }
}

static void
play_memfd (void)
{
  int fd = memfd_create ("plugin", 0);
  char path[32];
  void *handle;

  require (sendfile (fd, open (getenv ("PLUGIN_A"), O_RDONLY), NULL, 1 << 24) > 0);
  snprintf (path, sizeof path, "/proc/self/fd/%d", fd);
  handle = dlopen (path, RTLD_NOW);
  close (fd);
  call_plugin (handle, "in_plugin_a", SHORT);
}

/* As programs do that put their code on huge pages. */
static void
play_moved_code (void)
{
  static char saved[65536];
  void *handle = dlopen (getenv ("PLUGIN_A"), RTLD_NOW);
  void *page = (void *) ((uintptr_t) dlsym (handle, "in_plugin_a") / PAGE * PAGE);

  memcpy (saved, page, PAGE);
  require (mmap (page, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page);
  memcpy (page, saved, PAGE);
  require (mprotect (page, PAGE, PROT_READ | PROT_EXEC) == 0);
  __builtin___clear_cache (page, (char *) page + PAGE);
  call_plugin (handle, "in_plugin_a", SHORT);
}

KEPT void
in_fibre (void)
{
  WORK (SHORT);
  _exit (0);
}

static void
play_fibre (void)
{
  _Alignas(16) static char stack[1 << 16];

#ifdef __x86_64__
  __asm__ volatile("mov %0, %%rsp; push $0; jmp *%1" : : "r"(stack + sizeof stack), "r"(in_fibre));
#else
  __asm__ volatile("mov sp, %0; mov x16, %1; mov x30, #0; br x16"
                   :
                   : "r"(stack + sizeof stack), "r"(in_fibre)
                   : "x16");
#endif
}

KEPT void
in_sandbox (void)
{
  for (int i = 0; i < 300; i++)
    {
      void *volatile block = malloc (100);

      free (block);
      nap (MILLISECOND);
    }
}

/* As Chromium's zygote: without /proc, it starts workers that are each pid 1 of a namespace. */
static void
play_sandbox (void)
{
  if (unshare (CLONE_NEWUSER | CLONE_NEWPID) != 0)
    exit (77);

  if (fork () == 0)
    {
      require (chroot ("/usr/share") == 0);
      for (int i = 0; i < 3; i++)
        if (syscall (SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0) == 0)
          {
            in_sandbox ();
            _exit (0);
          }
    }
  while (wait (NULL) > 0)
    continue;
}

SCENES ({ "plugins-in-turn", play_plugins_in_turn },
        { "memfd", play_memfd },
        { "moved-code", play_moved_code },
        { "fibre", play_fibre },
        { "sandbox", play_sandbox })
