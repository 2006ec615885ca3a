/* An allocator that builds each function on another, through the symbols that the agent wraps. It
 * serves both as a library and built into a program.
 */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

void *__libc_memalign (size_t alignment, size_t size);
void *__libc_malloc (size_t size);
void __libc_free (void *block);

void *
malloc (size_t size)
{
  return __libc_malloc (size);
}

void
free (void *ptr)
{
  __libc_free (ptr);
}

void *
memalign (size_t alignment, size_t size)
{
  return __libc_memalign (alignment, size);
}

void *
calloc (size_t nmemb, size_t size)
{
  void *block = malloc (nmemb * size);

  return block != NULL ? memset (block, 0, nmemb * size) : NULL;
}

void *
realloc (void *ptr, size_t size)
{
  size_t old_size = malloc_usable_size (ptr);
  void *block = malloc (size);

  if (block != NULL && ptr != NULL)
    {
      memcpy (block, ptr, old_size < size ? old_size : size);
      free (ptr);
    }
  return block;
}

void *
aligned_alloc (size_t alignment, size_t size)
{
  return memalign (alignment, size);
}

void *
valloc (size_t size)
{
  return aligned_alloc (4096, size);
}

int
posix_memalign (void **memptr, size_t alignment, size_t size)
{
  if (alignment % sizeof (void *) != 0)
    return EINVAL;
  *memptr = aligned_alloc (alignment, size);
  return *memptr != NULL ? 0 : ENOMEM;
}
