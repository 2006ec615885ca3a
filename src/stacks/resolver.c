#include "stacks/resolver-private.h"

#include "base/procfs.h"

#define HUGE_PAGE_SIZE (2 << 20)

static void
free_process (gpointer data)
{
  StkResolvedProcess *process = data;

  if (process == NULL)
    return;
  g_clear_pointer (&process->jit, stk_jit_frames_free);
  g_clear_pointer (&process->interpreter, stk_interpreter_free);
  stk_address_space_clear (&process->space);
  g_free (process);
}

StkResolver *
stk_resolver_new_for_file (StkBuilder *builder, StkDebugSearch *search, GCancellable *cancellable)
{
  StkResolver *self;

  g_return_val_if_fail (builder != NULL, NULL);

  self = g_new0 (StkResolver, 1);
  self->builder = builder;
  self->files = stk_code_files_new (builder, search, cancellable);
  self->chain.namer = self->chain.kernel.namer = stk_namer_new (builder);
  self->files_without_runtime = g_hash_table_new (NULL, NULL);
  self->processes = g_ptr_array_new_with_free_func (free_process);
  self->processes_with_jit = g_ptr_array_new ();
  self->caches = stk_stack_caches_new ();
  return self;
}

StkResolver *
stk_resolver_new_live (StkBuilder *builder, StkDebugSearch *search, gboolean is_endless)
{
  StkResolver *self = stk_resolver_new_for_file (builder, search, NULL);

  self->is_live = TRUE;
  self->epoch_ns = g_get_monotonic_time () * 1000;
  self->chain.kernel.symbols = stk_kernel_symbols_new (NULL);
  if (!is_endless && (search == NULL || !stk_debug_search_may_download (search)))
    stk_namer_spare_c_library (self->chain.namer);
  return self;
}

void
stk_resolver_free (StkResolver *self)
{
  g_return_if_fail (self != NULL);

  stk_namer_free (self->chain.namer);
  stk_stack_caches_free (self->caches);
  g_ptr_array_unref (self->processes_with_jit);
  g_ptr_array_unref (self->processes);
  stk_kernel_symbols_free (self->chain.kernel.symbols);
  g_free (self->walk_buffers);
  g_free (self->blocks);
  g_hash_table_unref (self->files_without_runtime);
  stk_code_files_free (self->files);
  g_free (self->chain.hidden_library.suffix);
  g_free (self);
}

void
stk_resolver_set_epoch (StkResolver *self, gint64 monotonic_ns)
{
  g_return_if_fail (self != NULL);

  self->epoch_ns = monotonic_ns;
}

void
stk_resolver_hide_library (StkResolver *self, const char *file_name)
{
  g_return_if_fail (self != NULL && file_name != NULL && self->processes->len == 0);

  g_free (self->chain.hidden_library.suffix);
  self->chain.hidden_library.suffix = g_strconcat ("/", file_name, NULL);
}

void
stk_resolver_show_machinery (StkResolver *self)
{
  g_return_if_fail (self != NULL);

  self->shows_machinery = TRUE;
}

void
stk_resolver_take_kernel_symbols (StkResolver *self, StkKernelSymbols *symbols, guint64 shift)
{
  g_return_if_fail (self != NULL && self->chain.kernel.symbols == NULL);

  self->chain.kernel.symbols = symbols;
  self->chain.kernel.shift = shift;
}

void
stk_resolver_set_kernel_file (StkResolver *self, const StkMapping *text)
{
  g_return_if_fail (self != NULL && text != NULL);

  self->chain.kernel.text =
      (StkCodeRegion){ text->start, text->end, 0, stk_code_files_add_recorded (self->files, text) };
}

StkKernelSymbols *
stk_resolver_get_kernel_symbols (StkResolver *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return self->chain.kernel.symbols;
}

StkResolvedProcess *
stk_resolver_get_process (StkResolver *self, StkProcessId id)
{
  StkResolvedProcess *process;

  if (G_LIKELY (id < self->processes->len && self->processes->pdata[id] != NULL))
    return self->processes->pdata[id];

  /* Every public function that takes a process comes here first. */
  g_assert (id < stk_builder_peek (self->builder)->n_processes);
  if (id >= self->processes->len)
    g_ptr_array_set_size (self->processes, id + 1);
  process = self->processes->pdata[id] = g_new0 (StkResolvedProcess, 1);
  process->id = id;
  process->pid = stk_builder_peek (self->builder)->processes[id].pid;
  process->generation = ++self->last_generation;
  process->maps_read_ns = G_MININT64;
  stk_address_space_init (&process->space);
  return process;
}

StkJitFrames *
stk_resolver_get_jit_frames (StkResolver *self, StkResolvedProcess *process)
{
  if (process->jit == NULL)
    {
      process->jit = stk_jit_frames_new (self->builder, process->pid, self->is_live);
      g_ptr_array_add (self->processes_with_jit, process);
    }
  return process->jit;
}

static void
note_work (StkResolver *self, StkAddressSpace *space)
{
  self->work += space->work;
  space->work = 0;
}

guint64
stk_resolver_take_work (StkResolver *self)
{
  guint64 work = self->work;

  self->work = 0;
  return work;
}

/* The loader comes first when it is run with the program as its argument, and any library may when
 * a forked child is seen before what it inherited.
 */
static gboolean
may_be_program (const char *path)
{
  const char *slash = strrchr (path, '/');

  return path[0] != '['
         && (slash == NULL
             || !(g_pattern_match_simple ("/ld-*.so*", slash)
                  || g_pattern_match_simple ("/lib*.so", slash)
                  || g_pattern_match_simple ("/lib*.so.*", slash)));
}

static gboolean
is_file_mapped (const StkResolvedProcess *process, const char *path)
{
  g_auto (GStrv) lines =
      stk_proc_read_list (stk_proc_find_living_thread (process->pid), "maps", '\n');

  for (char **line = lines; line != NULL && *line != NULL; line++)
    if (strstr (*line, path) != NULL)
      return TRUE;
  return lines == NULL || lines[0] == NULL;
}

/* Some programs copy their code to huge pages, and put those in its place. Generated code may also
 * come to lie where a library was, but then the library's data has gone too.
 */
static gboolean
is_moved_code (StkResolver *self,
               StkResolvedProcess *process,
               const StkMapping *mapping,
               gint64 time_ns)
{
  const StkCodeRegion *old = stk_address_space_find (&process->space, mapping->start, time_ns);

  return self->is_live && old != NULL && old->file != NULL
         && mapping->end - mapping->start <= 2 * (old->end - old->start) + HUGE_PAGE_SIZE
         && is_file_mapped (process, stk_code_file_get_path (old->file));
}

void
stk_resolver_map (StkResolver *self,
                  StkProcessId process,
                  gint64 time_ns,
                  const StkMapping *mapping)
{
  StkResolvedProcess *owner = stk_resolver_get_process (self, process);
  StkCodeRegion region = { mapping->start, mapping->end, mapping->offset, .from_ns = time_ns };

  if (mapping->start >= mapping->end)
    return;
  if (stk_is_jitdump_path (mapping->path))
    {
      stk_jit_frames_set_jitdump (stk_resolver_get_jit_frames (self, owner), mapping->path);
      return;
    }

  region.file = self->is_live ? stk_code_files_open_live (self->files, owner->pid, mapping)
                              : stk_code_files_add_recorded (self->files, mapping);
  if (region.file == NULL && is_moved_code (self, owner, mapping, time_ns))
    return;
  if (region.file == NULL && self->is_live)
    {
      /* Its pid and its /tmp can be learnt only while it runs. */
      stk_resolver_get_jit_frames (self, owner);
    }
  else if (region.file != NULL && !owner->has_program && may_be_program (mapping->path)
           && time_ns >= owner->space.exec_ns)
    {
      stk_code_file_mark_as_program (region.file);
      owner->has_program = TRUE;
    }

  if (stk_address_space_map (&owner->space, &region))
    owner->generation = ++self->last_generation;
  note_work (self, &owner->space);
}

void
stk_resolver_add_code (StkResolver *self,
                       StkProcessId process,
                       gint64 time_ns,
                       guint64 address,
                       guint64 size,
                       const char *name)
{
  g_return_if_fail (self != NULL && name != NULL);

  stk_jit_frames_add (
      stk_resolver_get_jit_frames (self, stk_resolver_get_process (self, process)),
      &(StkJitSymbol){ name, .start = address, .size = size, .time_ns = time_ns + self->epoch_ns });
}

gboolean
stk_resolver_read_maps (StkResolver *self, StkProcessId process)
{
  StkResolvedProcess *owner = stk_resolver_get_process (self, process);
  g_auto (GStrv) lines =
      stk_proc_read_list (stk_proc_find_living_thread (owner->pid), "maps", '\n');
  gint64 now_ns = g_get_monotonic_time () * 1000 - self->epoch_ns;

  owner->maps_read_ns = now_ns;
  for (char **line = lines; line != NULL && *line != NULL; line++)
    {
      StkMapping mapping;

      if (!stk_mapping_parse (*line, &mapping))
        continue;
      if (line > lines && line[1] != NULL)
        stk_mapping_fill_gap (&mapping, line[-1], line[1]);
      stk_resolver_map (self, process, now_ns, &mapping);
    }
  return lines != NULL;
}

const StkCodeRegion *
stk_resolver_find_region (StkResolver *self,
                          StkResolvedProcess *process,
                          gint64 time_ns,
                          guint64 address,
                          gint64 patience_ns)
{
  const StkCodeRegion *region = stk_address_space_find (&process->space, address, time_ns);

  if (region != NULL || !self->is_live || time_ns < process->space.exec_ns
      || time_ns <= process->maps_read_ns + patience_ns)
    return region;

  stk_resolver_read_maps (self, process->id);
  return stk_address_space_find (&process->space, address, time_ns);
}

void
stk_resolver_fork (StkResolver *self, StkProcessId parent, StkProcessId child, gint64 time_ns)
{
  StkResolvedProcess *from = stk_resolver_get_process (self, parent);
  StkResolvedProcess *to = stk_resolver_get_process (self, child);

  if (from == to)
    return;

  stk_address_space_inherit (&to->space, &from->space, time_ns);
  note_work (self, &to->space);
  to->has_program |= from->has_program && time_ns >= to->space.exec_ns;
  to->generation = ++self->last_generation;
}

static void
finish_jit (StkResolver *self, StkResolvedProcess *process)
{
  if (process->jit == NULL)
    return;

  stk_jit_frames_update (process->jit);
  g_clear_pointer (&process->jit, stk_jit_frames_free);
  g_ptr_array_remove_fast (self->processes_with_jit, process);
}

void
stk_resolver_exec (StkResolver *self, StkProcessId process, gint64 time_ns)
{
  StkResolvedProcess *owner = stk_resolver_get_process (self, process);

  finish_jit (self, owner);
  g_clear_pointer (&owner->interpreter, stk_interpreter_free);
  stk_address_space_exec (&owner->space, time_ns);
  owner->has_program = stk_address_space_get_regions (&owner->space)->len > 0;
  owner->maps_read_ns = G_MININT64;
  owner->generation = ++self->last_generation;
}

void
stk_resolver_forget_process (StkResolver *self, StkProcessId process)
{
  g_return_if_fail (self != NULL);

  if (process >= self->processes->len || self->processes->pdata[process] == NULL)
    return;

  finish_jit (self, self->processes->pdata[process]);
  g_clear_pointer (&self->processes->pdata[process], free_process);
}

gboolean
stk_resolver_locate (StkResolver *self,
                     StkProcessId process,
                     gint64 time_ns,
                     guint64 address,
                     StkModuleId *module,
                     guint64 *offset)
{
  const StkCodeRegion *region = stk_resolver_find_region (
      self, stk_resolver_get_process (self, process), time_ns, address, 0);

  if (region == NULL || region->file == NULL)
    return FALSE;
  *module = stk_code_file_get_module (region->file);
  *offset = stk_code_region_get_offset (region, address);
  return TRUE;
}

/* Only code is mapped here, but a file's data lies at a known distance from its code. */
static gboolean
find_variable_among (
    StkResolver *self, GArray *regions, gint64 time_ns, guint64 address, StkSymbol *symbol)
{
  for (guint i = 0; i < regions->len; i++)
    {
      const StkCodeRegion *region = &g_array_index (regions, StkCodeRegion, i);
      StkBinary *binary = region->file != NULL ? stk_code_file_get_binary (region->file) : NULL;
      guint64 bias;

      if (binary == NULL || time_ns >= region->until_ns
          || !stk_binary_get_load_bias (binary, region->start, region->end - region->start,
                                        region->offset, &bias)
          || !stk_binary_contains (binary, address - bias))
        continue;

      if (!stk_binary_find_variable (binary, address - bias, symbol))
        {
          StkModuleId module = stk_code_file_get_module (region->file);
          const StkProfile *profile = stk_builder_peek (self->builder);

          *symbol = (StkSymbol){ .name = profile->strings[profile->modules[module].name],
                                 .offset = address - bias };
        }
      return TRUE;
    }
  return FALSE;
}

StkBinary *
stk_resolver_find_binary (StkResolver *self, StkProcessId process, guint64 address, guint64 *bias)
{
  const StkCodeRegion *region;
  StkBinary *binary;

  g_return_val_if_fail (self != NULL && bias != NULL, NULL);

  region = stk_address_space_find (&stk_resolver_get_process (self, process)->space, address,
                                   G_MAXINT64);
  binary = region != NULL && region->file != NULL ? stk_code_file_get_binary (region->file) : NULL;
  return binary != NULL
                 && stk_binary_get_load_bias (binary, region->start, region->end - region->start,
                                              region->offset, bias)
             ? binary
             : NULL;
}

gboolean
stk_resolver_find_variable (
    StkResolver *self, StkProcessId process, gint64 time_ns, guint64 address, StkSymbol *symbol)
{
  StkResolvedProcess *owner = stk_resolver_get_process (self, process);
  StkAddressSpace *space = &owner->space;

  if (self->is_live && stk_address_space_get_regions (space)->len == 0)
    stk_resolver_find_region (self, owner, time_ns, address, 0);

  return (time_ns < space->changed_ns
          && find_variable_among (self, space->past_regions, time_ns, address, symbol))
         || (time_ns >= space->exec_ns
             && find_variable_among (self, stk_address_space_get_regions (space), G_MININT64,
                                     address, symbol));
}

void
stk_resolver_update (StkResolver *self)
{
  g_return_if_fail (self != NULL);

  stk_namer_update (self->chain.namer);
  for (guint i = 0; i < self->processes_with_jit->len; i++)
    stk_jit_frames_update (((StkResolvedProcess *) self->processes_with_jit->pdata[i])->jit);
}

void
stk_resolver_finish (StkResolver *self, GCancellable *cancellable)
{
  g_return_if_fail (self != NULL);

  stk_resolver_update (self);
  stk_namer_finish (self->chain.namer, cancellable);
  stk_code_files_report_missing (self->files);
}
