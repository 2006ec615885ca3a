// A plug-in with an operator new of its own, which it has to get even under the agent.
#include "scenes.h"

#include <new>

static int n_calls;

void *
operator new (size_t size)
{
  n_calls++;
  return keep (malloc (size));
}

void
operator delete (void *block) noexcept
{
  free (block);
}

void
operator delete (void *block, size_t size) noexcept
{
  free (block);
}

extern "C" void
work ()
{
  keep (new long);
  keep (new char[100]);
  CHECK (n_calls == 2);
}
