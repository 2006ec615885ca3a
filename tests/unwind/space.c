#include "space.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

Mapping *
space_find (Space *self, uint64_t address)
{
  for (guint i = 0; i < self->mappings->len; i++)
    {
      Mapping *mapping = &g_array_index (self->mappings, Mapping, i);

      if (address >= mapping->start && address < mapping->end)
        return mapping;
    }

  return NULL;
}

static bool
find_mapped_module (void *user_data, uint64_t address, StkUnwindModule *module)
{
  const Mapping *mapping = space_find (user_data, address);

  if (mapping != NULL)
    *module = mapping->module;
  return mapping != NULL;
}

static bool
read_data (void *user_data, uint64_t address, void *buffer, size_t size)
{
  return process_vm_readv (((Space *) user_data)->pid, &(struct iovec){ buffer, size }, 1,
                           &(struct iovec){ (void *) address, size }, 1, 0)
         == (gssize) size;
}

static void
load_module (Space *self, Mapping *mapping, const char *path, uint64_t file_offset)
{
  StkUnwindModule *module = &mapping->module;
  StkUnwindIndexEntry *index;
  size_t n_entries;

  if (g_str_equal (path, "[vdso]"))
    g_assert_true (stk_unwind_module_init_file (module, (void *) getauxval (AT_SYSINFO_EHDR),
                                                mapping->end - mapping->start));
  else
    {
      GMappedFile *file = g_mapped_file_new (path, FALSE, NULL);

      g_assert_nonnull (file);
      g_ptr_array_add (self->files, file);
      g_assert_true (stk_unwind_module_init_file (module, g_mapped_file_get_contents (file),
                                                  g_mapped_file_get_length (file)));
    }

  n_entries = stk_unwind_module_count_index (module);
  index = g_new (StkUnwindIndexEntry, n_entries);
  g_ptr_array_add (self->indexes, index);
  stk_unwind_module_build_index (module, index, n_entries);
  g_assert_true (stk_unwind_module_place (module, mapping->start, file_offset));
}

static void
add_mapping (Space *self, const char *line)
{
  g_auto (GStrv) fields = g_strsplit (line, " ", 6);
  Mapping mapping = { 0 };
  const char *path;
  char *end;

  if (g_strv_length (fields) < 6 || fields[1][2] != 'x')
    return;

  mapping.start = g_ascii_strtoull (fields[0], &end, 16);
  mapping.end = g_ascii_strtoull (end + 1, NULL, 16);
  path = g_strchug (fields[5]);
  if (path[0] == '/' || g_str_equal (path, "[vdso]"))
    load_module (self, &mapping, path, g_ascii_strtoull (fields[2], NULL, 16));
  g_array_append_val (self->mappings, mapping);
}

Space *
space_new (pid_t pid)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/maps", pid);
  g_autofree char *maps = NULL;
  g_auto (GStrv) lines = NULL;
  Space *self = g_new0 (Space, 1);

  self->unwinder = (StkUnwinder){ g_new0 (StkUnwindCache, 1), .find_module = find_mapped_module,
                                  .user_data = self, .read_data = read_data };
  self->pid = pid;
  self->mappings = g_array_new (FALSE, FALSE, sizeof (Mapping));
  self->files = g_ptr_array_new_with_free_func ((GDestroyNotify) g_mapped_file_unref);
  self->indexes = g_ptr_array_new_with_free_func (g_free);

  g_assert_true (g_file_get_contents (path, &maps, NULL, NULL));
  lines = g_strsplit (maps, "\n", -1);
  for (char **line = lines; *line != NULL; line++)
    add_mapping (self, *line);
  return self;
}

void
space_free (Space *self)
{
  g_free (self->unwinder.cache);
  g_array_unref (self->mappings);
  g_ptr_array_unref (self->files);
  g_ptr_array_unref (self->indexes);
  g_free (self);
}

static bool
find_loaded_module (void *user_data, uint64_t address, StkUnwindModule *module)
{
  struct dl_find_object object;

  return _dl_find_object ((void *) address, &object) == 0
         && stk_unwind_module_init_loaded (module, object.dlfo_map_start);
}

/* The kernel reads the new mask before it objects to the operation. */
static bool
is_readable (void *user_data, uint64_t address, size_t size)
{
  return syscall (SYS_rt_sigprocmask, -1, address & ~UINT64_C (7), NULL, 8) == -1
         && errno == EINVAL;
}

StkUnwinder
live_unwinder (StkUnwindCache *cache)
{
  return (StkUnwinder){ cache, .find_module = find_loaded_module, .is_readable = is_readable };
}

StkUnwindStack
live_stack (void)
{
  pthread_attr_t attributes;
  size_t size;
  void *low;

  g_assert_cmpint (pthread_getattr_np (pthread_self (), &attributes), ==, 0);
  pthread_attr_getstack (&attributes, &low, &size);
  pthread_attr_destroy (&attributes);
  return (StkUnwindStack){ low, (uintptr_t) low, size };
}

void
trace_take (Trace *self,
            const StkUnwinder *unwinder,
            const StkUnwindRegisters *registers,
            const StkUnwindStack *stack)
{
  self->result = stk_unwind (unwinder, registers, stack, self->frames, MAX_FRAMES);
}

gboolean
trace_is_prefix (const Trace *self, guint first, const Trace *other)
{
  guint length = self->result.n_frames - first;

  return first <= self->result.n_frames && length <= other->result.n_frames
         && memcmp (self->frames + first, other->frames, length * sizeof (uint64_t)) == 0;
}

void
trace_print (const Trace *self, const char *title)
{
  g_printerr ("%s, end %d:\n", title, self->result.end);

  for (guint i = 0; i < self->result.n_frames; i++)
    {
      Dl_info info = { "" };

      dladdr ((void *) self->frames[i], &info);
      g_printerr ("  %#" PRIx64 " %s+%#" PRIx64 "\n", self->frames[i], info.dli_fname,
                  self->frames[i] - (uintptr_t) info.dli_fbase);
    }
}
