/* Prints places in its own code with the names and lines that they should get:
 *
 *   code FILE_OFFSET outermost:LINE;inlined:LINE
 *   data ADDRESS NAME OFFSET
 *
 * It is also compiled as part of subject-names.cc.
 */
#include <inttypes.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define INLINE static inline __attribute__ ((always_inline))
#define APART __attribute__ ((noinline))
/* The barrier keeps a last call from becoming a jump. */
#define CALL(call)                                                                                 \
  do                                                                                               \
    {                                                                                              \
      call;                                                                                        \
      __asm__ volatile("");                                                                        \
    }                                                                                              \
  while (0)

static struct dl_phdr_info program;

static int
take_first_module (struct dl_phdr_info *module, size_t size, void *data)
{
  program = *module;
  return 1;
}

static uintptr_t
get_call_offset (const void *return_address)
{
  uintptr_t address = (uintptr_t) return_address - 1 - program.dlpi_addr;

  for (int i = 0; i < program.dlpi_phnum; i++)
    if (program.dlpi_phdr[i].p_type == PT_LOAD
        && address - program.dlpi_phdr[i].p_vaddr < program.dlpi_phdr[i].p_filesz)
      return address - program.dlpi_phdr[i].p_vaddr + program.dlpi_phdr[i].p_offset;
  abort ();
}

static APART __attribute__ ((format (printf, 1, 2))) void
tell (const char *format, ...)
{
  va_list arguments;

  printf ("code %" PRIuPTR " ", get_call_offset (__builtin_return_address (0)));
  va_start (arguments, format);
  vprintf (format, arguments);
  va_end (arguments);
  putchar ('\n');
}

#ifndef __cplusplus

static struct
{
  int ports[7];
  int lock;
} server = { { 80 }, 0 };
static char cache_lock[100000];

static void
tell_data (const void *address, const char *name, int offset)
{
  printf ("data %" PRIuPTR " %s %d\n", (uintptr_t) address - program.dlpi_addr, name, offset);
}

INLINE void
innermost (int outer_line, int middle_line)
{
  CALL (tell ("outer:%d;middle:%d;innermost:%d", outer_line, middle_line, __LINE__));
}

INLINE void
middle (int outer_line)
{
  innermost (outer_line, __LINE__);
  CALL (tell ("outer:%d;middle:%d", outer_line, __LINE__));
}

static APART void
outer (void)
{
  CALL (tell ("outer:%d", __LINE__));
  middle (__LINE__);
}

/* GCC clones this for its constant argument, and moves the unlikely call out of line. */
static APART void
cloned (int constant, int rarely)
{
  for (int i = 0; i < constant; i++)
    CALL (tell ("cloned:%d", __LINE__));
  if (__builtin_expect (rarely, 0))
    {
      CALL (tell ("cloned:%d", __LINE__));
      exit (0);
    }
}

/* The return address of this call lies beyond the caller's end. */
static APART __attribute__ ((noreturn)) void
finish (int line, int argc)
{
  printf ("code %" PRIuPTR " main:%d\n", get_call_offset (__builtin_return_address (0)), line);
  cloned (1, argc);
  abort ();
}

int
main (int argc, char **argv)
{
  dl_iterate_phdr (take_first_module, NULL);
  tell_data (&server.lock, "server", 28);
  tell_data (cache_lock, "cache_lock", 0);
  tell_data (&cache_lock[99999], "cache_lock", 99999);
  outer ();
  finish (__LINE__, argc);
}

#endif
