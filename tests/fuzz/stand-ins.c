/* What the linker puts in place of the calls that an input could aim at this machine. */
#include <errno.h>
#include <time.h>

#include "fuzz/targets.h"
#include "support/support.h"
#include "symbols/kernel-symbols.h"

FuzzWorld fuzz_world;

int real_kill (pid_t pid, int number) __asm__("__real_kill");
int real_clock_gettime (clockid_t clock, struct timespec *time) __asm__("__real_clock_gettime");

int stand_in_kill (pid_t pid, int number) __asm__("__wrap_kill");
int stand_in_clock (clockid_t clock, struct timespec *time) __asm__("__wrap_clock_gettime");
StkBinary *stand_in_find (StkDebugSearch *search,
                          const char *path,
                          const char *build_id,
                          GCancellable *cancellable) __asm__("__wrap_stk_binary_find");
StkBinary *stand_in_open (const char *path,
                          const StkBinaryOptions *options,
                          GError **error) __asm__("__wrap_stk_binary_open");
StkKernelSymbols *stand_in_kallsyms (const char *path) __asm__("__wrap_stk_kernel_symbols_new");

int
stand_in_kill (pid_t pid, int number)
{
  if (fuzz_world.now_ns == 0)
    return real_kill (pid, number);
  errno = ESRCH;
  return fuzz_world.are_processes_gone || pid < FUZZ_FIRST_PID ? -1 : 0;
}

int
stand_in_clock (clockid_t clock, struct timespec *time)
{
  if (fuzz_world.now_ns == 0 || clock != CLOCK_MONOTONIC)
    return real_clock_gettime (clock, time);
  *time = (struct timespec){ fuzz_world.now_ns / 1000000000, fuzz_world.now_ns % 1000000000 };
  return 0;
}

/* The only binaries are two small ones of the tests, which are read once. */
StkBinary *
stand_in_open (const char *path, const StkBinaryOptions *options, GError **error)
{
  static const char *const names[] = { "/spinner", "/libplugin-a.so" };
  static StkBinary *binaries[G_N_ELEMENTS (names)];

  for (gsize i = 0; i < G_N_ELEMENTS (names); i++)
    if (g_str_has_suffix (path, names[i]))
      {
        if (binaries[i] == NULL)
          {
            const char *root = g_getenv ("STK_TEST_BUILD_ROOT");
            g_autofree char *own = g_strconcat (root != NULL ? root : stk_test_built ("."),
                                                "/tests/formats/native", names[i], NULL);
            g_autoptr (GMappedFile) file = g_mapped_file_new (own, FALSE, NULL);
            g_autoptr (GBytes) image = g_mapped_file_get_bytes (file);

            binaries[i] = stk_binary_open_memory (image, own, NULL, NULL);
          }
        return stk_binary_ref (binaries[i]);
      }
  g_set_error_literal (error, G_FILE_ERROR, G_FILE_ERROR_NOENT, g_strerror (ENOENT));
  return NULL;
}

StkBinary *
stand_in_find (StkDebugSearch *search,
               const char *path,
               const char *build_id,
               GCancellable *cancellable)
{
  return stand_in_open (path, NULL, NULL);
}

StkKernelSymbols *
stand_in_kallsyms (const char *path)
{
  static const char lines[] = "ffffffff81000000 T _text\n"
                              "ffffffff81001000 T schedule\n"
                              "ffffffff81008000 T _etext\n";
  g_autoptr (GBytes) text = g_bytes_new_static (lines, strlen (lines));

  return stk_kernel_symbols_new_from_text (text);
}
