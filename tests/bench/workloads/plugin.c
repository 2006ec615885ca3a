/* The library that "patterns plugins" loads many copies of. */
#include <stdlib.h>

void *plugin_allocate (size_t size);

void *
plugin_allocate (size_t size)
{
  void *volatile block = malloc (size);

  return block;
}
