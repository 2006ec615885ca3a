// C++'s operators, and the places where an unwinder that takes locks would hang.
#include "scenes.h"

#include <cstdint>
#include <cstring>
#include <dlfcn.h>
#include <link.h>
#include <new>
#include <stdexcept>
#include <thread>
#include <vector>

extern "C"
{
  void __register_frame (void *table);
  void __deregister_frame (void *table);
}

static volatile size_t impossible_size = SIZE_MAX / 4;
static int n_handler_calls;

static void *
check_aligned (void *block)
{
  CHECK (reinterpret_cast<uintptr_t> (keep (block)) % 256 == 0);
  return block;
}

// Twelve blocks of 256 bytes: one for each form of delete.
extern "C" __attribute__ ((noipa)) void
use_operators ()
{
  const auto alignment = std::align_val_t (256);
  const size_t size = 256;

  operator delete (keep (operator new (size)));
  operator delete (keep (operator new (size)), size);
  operator delete (keep (operator new (size, std::nothrow)), std::nothrow);
  operator delete[] (keep (operator new[] (size)));
  operator delete[] (keep (operator new[] (size)), size);
  operator delete[] (keep (operator new[] (size, std::nothrow)), std::nothrow);
  operator delete (check_aligned (operator new (size, alignment)), alignment);
  operator delete (check_aligned (operator new (size, alignment)), size, alignment);
  operator delete (check_aligned (operator new (size, alignment, std::nothrow)), alignment,
                   std::nothrow);
  operator delete[] (check_aligned (operator new[] (size, alignment)), alignment);
  operator delete[] (check_aligned (operator new[] (size, alignment)), size, alignment);
  operator delete[] (check_aligned (operator new[] (size, alignment, std::nothrow)), alignment,
                     std::nothrow);
  keep (nullptr);
}

static bool
is_bad_alloc_thrown ()
{
  try
    {
      keep (operator new (impossible_size));
    }
  catch (const std::bad_alloc &)
    {
      return true;
    }
  return false;
}

static void
play_operators ()
{
  CHECK (operator new (impossible_size, std::nothrow) == nullptr);
  std::set_new_handler ([] {
    n_handler_calls++;
    std::set_new_handler (nullptr);
  });
  CHECK (is_bad_alloc_thrown () && n_handler_calls == 1);
  for (int i = 0; i < 10; i++)
    use_operators ();
}

extern "C" __attribute__ ((noipa)) int
allocate_under_loader_lock (dl_phdr_info *info, size_t size, void *data)
{
  free (keep (malloc (8)));
  return 1;
}

static void
register_unwind_table ()
{
  // A CIE with no instructions, one FDE for an address where no code is, and the end.
  alignas (8) uint32_t table[] = { 12, 0, 0x78010001, 0x10, 20, 20, 0x1000, 0, 0x10, 0, 0 };

  __register_frame (table);
  CHECK (is_bad_alloc_thrown ());
  __deregister_frame (table);
}

static void
provoke_unwinder (const char *plugin)
{
  for (int i = 0; i < 100; i++)
    {
      try
        {
          throw std::runtime_error ("thrown");
        }
      catch (const std::runtime_error &)
        {
          dl_iterate_phdr (allocate_under_loader_lock, nullptr);
        }
      register_unwind_table ();
      CHECK (dlclose (dlopen (plugin, RTLD_NOW)) == 0);
    }
}

int
main (int argc, char **argv)
{
  std::vector<std::thread> threads;

  CHECK (argc > 1);
  if (strcmp (argv[1], "operators") == 0)
    play_operators ();
  else
    for (int i = 0; i < 4; i++)
      threads.emplace_back (provoke_unwinder, argv[2]);
  for (auto &thread : threads)
    thread.join ();
  return 0;
}
