#include "base/mapping-guard.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static __thread volatile guint n_faults;
static gsize page_size;

static void
fill_with_zeros (int number, siginfo_t *info, void *context)
{
  char *page = (char *) info->si_addr - GPOINTER_TO_SIZE (info->si_addr) % page_size;

  if (info->si_code == BUS_ADRERR
      && mmap (page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
               0)
             != MAP_FAILED)
    n_faults++;
  else
    {
      signal (SIGBUS, SIG_DFL);
      raise (SIGBUS);
    }
}

static gpointer
install_handler (gpointer unused)
{
  page_size = getpagesize ();
  sigaction (SIGBUS, &(struct sigaction){ .sa_sigaction = fill_with_zeros, .sa_flags = SA_SIGINFO },
             NULL);
  return NULL;
}

guint
stk_guard_mappings (void)
{
  static GOnce once = G_ONCE_INIT;

  g_once (&once, install_handler, NULL);
  return n_faults;
}

void
stk_detach_mapping (void *start, gsize size)
{
  void *copy;

  stk_guard_mappings ();
  if (start == NULL || GPOINTER_TO_SIZE (start) % page_size != 0
      || (copy = mmap (NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))
             == MAP_FAILED)
    return;

  memcpy (copy, start, size);
  if (mremap (copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED)
    munmap (copy, size);
}
