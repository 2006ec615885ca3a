#include "agent/lookup.h"

#include <dlfcn.h>

/* The program must not find an error that is ours, and a look-up that succeeds clears it. dlerror()
 * would too, but it takes locks for its translation, which the caller of malloc may be holding.
 */
void *
stk_agent_look_up (void *handle, const char *name, const char *version)
{
  void *function = version != NULL ? dlvsym (handle, name, version) : dlsym (handle, name);

  if (function == NULL)
    (void) dlsym (RTLD_DEFAULT, "malloc");
  /* dlsym() looks at its return address, so none of this may become a jump. */
  __asm__ volatile("");
  return function;
}

void *
stk_agent_find_next (const char *name, const char *version)
{
  return stk_agent_look_up (RTLD_NEXT, name, version);
}

/* A search by version passes over other preloaded libraries, such as a sanitizer's, and one without
 * gives either version, depending on the glibc.
 */
void *
stk_agent_find_version (const char *name, const char *wanted, const char *other)
{
  void *next = stk_agent_find_next (name, NULL);
  void *function = stk_agent_find_next (name, wanted);

  return next == function || next == stk_agent_find_next (name, other) ? function : next;
}
