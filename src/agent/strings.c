/* The agent's own string functions, hidden from the program.
 *
 * Those of libc can be interposed. A sanitizer that is linked into the program does that, and would
 * report the agent's memory, which it knows nothing of.
 */
#include "arch/arch.h"

#include <string.h>

__asm__(".hidden memcmp, memcpy, memmove, mempcpy, memset, stpcpy, strchr, strchrnul\n"
        ".hidden strcmp, strcpy, strlen, strncmp, strnlen, strrchr, strstr");

/* Keeps the compiler from making a loop into a call of the very function. */
#define OPAQUE(variable) __asm__("" : "+r"(variable))

typedef uint64_t Word __attribute__ ((may_alias, aligned (1)));

/* The number of bytes before @wanted or the NUL, up to @max_length. */
static inline size_t
scan (const char *text, char wanted, size_t max_length)
{
  size_t length = 0;

  for (; length < max_length && text[length] != wanted && text[length] != '\0'; length++)
    OPAQUE (length);
  return length;
}

static inline int
compare (const unsigned char *a, const unsigned char *b, size_t size, bool stops_at_nul)
{
  for (size_t i = 0; i < size; i++)
    if (a[i] != b[i] || (stops_at_nul && a[i] == '\0'))
      return a[i] - b[i];
  return 0;
}

void *
memcpy (void *dest, const void *src, size_t n)
{
  stk_arch_copy (dest, src, n);
  return dest;
}

void *
mempcpy (void *dest, const void *src, size_t n)
{
  return stk_arch_copy (dest, src, n);
}

void *
memmove (void *dest, const void *src, size_t n)
{
  const char *from = src;
  char *to = dest;

  if ((uintptr_t) to - (uintptr_t) from >= n)
    return (char *) stk_arch_copy (dest, src, n) - n;

  while (n % sizeof (Word) != 0)
    {
      OPAQUE (n);
      n--;
      to[n] = from[n];
    }
  while (n > 0)
    {
      OPAQUE (n);
      n -= sizeof (Word);
      *(Word *) (to + n) = *(const Word *) (from + n);
    }
  return dest;
}

void *
memset (void *s, int c, size_t n)
{
  stk_arch_fill (s, c, n);
  return s;
}

int
memcmp (const void *s1, const void *s2, size_t n)
{
  return compare (s1, s2, n, false);
}

int
strncmp (const char *s1, const char *s2, size_t n)
{
  return compare ((const void *) s1, (const void *) s2, n, true);
}

int
strcmp (const char *s1, const char *s2)
{
  return compare ((const void *) s1, (const void *) s2, SIZE_MAX, true);
}

size_t
strlen (const char *s)
{
  return scan (s, '\0', SIZE_MAX);
}

size_t
strnlen (const char *string, size_t maxlen)
{
  return scan (string, '\0', maxlen);
}

char *
stpcpy (char *dest, const char *src)
{
  return (char *) stk_arch_copy (dest, src, scan (src, '\0', SIZE_MAX) + 1) - 1;
}

char *
strcpy (char *dest, const char *src)
{
  stk_arch_copy (dest, src, scan (src, '\0', SIZE_MAX) + 1);
  return dest;
}

char *
strchrnul (const char *s, int c)
{
  return (char *) s + scan (s, (char) c, SIZE_MAX);
}

char *
strchr (const char *s, int c)
{
  s += scan (s, (char) c, SIZE_MAX);
  return *s == (char) c ? (char *) s : NULL;
}

char *
strrchr (const char *s, int c)
{
  const char *last = NULL;

  do
    if (*s == (char) c)
      last = s;
  while (*s++ != '\0');
  return (char *) last;
}

char *
strstr (const char *haystack, const char *needle)
{
  size_t length = scan (needle, '\0', SIZE_MAX);

  while (compare ((const void *) haystack, (const void *) needle, length, true) != 0)
    if (*haystack++ == '\0')
      return NULL;
  return (char *) haystack;
}
