#include "stacks/jit-frames.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/procfs.h"
#include "stacks/namer.h"
#include "symbols/dotnet-names.h"

#define MODULE_NAME "[jit]"

typedef struct
{
  StkFrameId frame;
  gint64 time_ns;
} Unnamed;

struct _StkJitFrames
{
  StkBuilder *builder;
  pid_t pid;
  gboolean is_live;
  uid_t owner;
  char *root; /* "" unless the process has a /tmp of its own */
  char *map_path;
  char *dump_path;
  gboolean is_told; /* of the code, by the agent */

  StkJitSymbols *symbols;
  gint64 read_ns;
  GHashTable *frames; /* by symbol */
  GArray *unnamed;
  gboolean has_new_symbols; /* since the unnamed were last tried */
};

static char *
dup_root (pid_t pid)
{
  g_autofree char *tmp = g_strdup_printf ("/proc/%d/root/tmp", pid);
  struct stat ours, theirs;

  if (stat (tmp, &theirs) < 0
      || (stat ("/tmp", &ours) == 0 && ours.st_dev == theirs.st_dev
          && ours.st_ino == theirs.st_ino))
    return g_strdup ("");
  return g_path_get_dirname (tmp);
}

StkJitFrames *
stk_jit_frames_new (StkBuilder *builder, pid_t pid, gboolean is_live)
{
  StkJitFrames *self = g_new0 (StkJitFrames, 1);
  gint64 owner = is_live ? stk_proc_read_status (pid, 0, "Uid") : -1;
  gint64 inner_pid = is_live ? stk_proc_read_status (pid, 0, "NStgid") : -1;

  self->builder = builder;
  self->pid = pid;
  self->is_live = is_live;
  self->owner = owner >= 0 ? owner : geteuid ();
  self->root = is_live ? dup_root (pid) : g_strdup ("");
  self->map_path =
      g_strdup_printf ("%s/tmp/perf-%d.map", self->root, inner_pid >= 0 ? (int) inner_pid : pid);
  self->symbols = stk_jit_symbols_new ();
  self->read_ns = G_MININT64;
  self->frames = g_hash_table_new (NULL, NULL);
  self->unnamed = g_array_new (FALSE, FALSE, sizeof (Unnamed));
  return self;
}

void
stk_jit_frames_free (StkJitFrames *self)
{
  g_return_if_fail (self != NULL);

  g_array_unref (self->unnamed);
  g_hash_table_unref (self->frames);
  stk_jit_symbols_free (self->symbols);
  g_free (self->dump_path);
  g_free (self->map_path);
  g_free (self->root);
  g_free (self);
}

gboolean
stk_is_jitdump_path (const char *path)
{
  const char *slash = path != NULL ? strrchr (path, '/') : NULL;

  return slash != NULL && g_str_has_prefix (slash, "/jit-") && g_str_has_suffix (slash, ".dump");
}

void
stk_jit_frames_set_jitdump (StkJitFrames *self, const char *path)
{
  g_return_if_fail (self != NULL && path != NULL);

  if (self->dump_path != NULL)
    return;

  self->dump_path = g_strconcat (self->root, path, NULL);
  self->read_ns = G_MININT64;
}

void
stk_jit_frames_add (StkJitFrames *self, const StkJitSymbol *symbol)
{
  g_return_if_fail (self != NULL && symbol != NULL);

  stk_jit_symbols_add (self->symbols, symbol);
  self->is_told = self->has_new_symbols = TRUE;
  self->read_ns = G_MAXINT64;
}

gboolean
stk_jit_frames_cover (StkJitFrames *self,
                      const StkCodeRegion *region,
                      guint64 address,
                      gint64 monotonic_ns)
{
  if (self == NULL || !(self->is_told || (self->is_live && self->dump_path != NULL)))
    return FALSE;
  return region == NULL || region->file == NULL || stk_code_file_get_binary (region->file) == NULL
         || stk_jit_symbols_find (self->symbols, address, monotonic_ns) != NULL;
}

static void
read_files (StkJitFrames *self)
{
  guint n_new = 0;

  if (self->is_told)
    return;

  self->read_ns = self->is_live ? g_get_monotonic_time () * 1000 : G_MAXINT64;
  if (self->dump_path != NULL)
    n_new += stk_jit_symbols_read_jitdump (self->symbols, self->dump_path, self->owner);
  n_new +=
      stk_jit_symbols_read_perf_map (self->symbols, self->map_path, self->owner, self->read_ns);
  self->has_new_symbols |= n_new > 0;
}

static StkFunctionId
intern_dotnet_function (StkBuilder *builder, const StkDotnetName *name)
{
  g_autofree char *file =
      name->assembly != NULL ? g_strconcat (name->assembly, ".dll", NULL) : NULL;
  StkFunction function = {
    .name = stk_builder_intern (builder, name->name),
    .module = stk_builder_intern_module (builder, file != NULL ? file : MODULE_NAME, NULL,
                                         STK_MODULE_JIT),
    .language = STK_LANGUAGE_CSHARP,
    /* Not all of their classes are in a namespace that tells. */
    .origin = file != NULL && g_str_has_prefix (file, "System.") ? STK_ORIGIN_RUNTIME
                                                                 : STK_ORIGIN_UNKNOWN,
    .flags = name->is_stub ? STK_FUNCTION_MACHINERY : 0,
  };

  return stk_builder_intern_source_function (builder, &function);
}

static StkLocationId
intern_location (StkJitFrames *self, const StkJitSymbol *symbol)
{
  StkBuilder *builder = self->builder;
  g_auto (StkDotnetName) name = { 0 };
  StkLocation location = { .file = stk_builder_intern (builder, symbol->file),
                           .line = symbol->line };

  if (self->is_live && stk_dotnet_name_parse (&name, symbol->name))
    location.function = intern_dotnet_function (builder, &name);
  else
    location.function = stk_builder_intern_function (
        builder, stk_builder_intern (builder, symbol->name),
        stk_builder_intern_module (builder, MODULE_NAME, NULL, STK_MODULE_JIT), 0);
  return stk_builder_intern_location (builder, &location);
}

static StkFrameId
intern_unnamed (StkJitFrames *self, guint64 address, gint64 time_ns)
{
  /* An address means something only within its process. */
  g_autofree char *path = g_strdup_printf ("%d/" MODULE_NAME, self->pid);
  StkModuleId module = stk_builder_intern_module (self->builder, path, NULL, STK_MODULE_JIT);
  StkFrameId frame = stk_builder_intern_frame (self->builder, module, address);

  if (stk_builder_get_frame (self->builder, frame)->location == 0)
    {
      /* .NET lists every method, and only some of its stubs. */
      if (self->is_told)
        stk_builder_name_frame (self->builder, frame,
                                intern_location (self, &(StkJitSymbol){ "stub " }), 0);
      else
        stk_name_frame_by_offset (self->builder, frame, 0);
      g_array_append_vals (self->unnamed, &(Unnamed){ frame, time_ns }, 1);
    }
  return frame;
}

static StkFrameId
intern_frame (StkJitFrames *self, guint64 address, gint64 time_ns)
{
  const StkJitSymbol *symbol;
  StkFrameId frame;

  if (time_ns > self->read_ns)
    read_files (self);
  if ((symbol = stk_jit_symbols_find (self->symbols, address, time_ns)) == NULL)
    return intern_unnamed (self, address, time_ns);

  frame = GPOINTER_TO_UINT (g_hash_table_lookup (self->frames, symbol));
  if (frame == 0)
    {
      frame = stk_builder_intern_location_frame (self->builder, intern_location (self, symbol));
      g_hash_table_insert (self->frames, (gpointer) symbol, GUINT_TO_POINTER (frame));
    }
  return frame;
}

gboolean
stk_jit_frames_name_frame (gpointer data, const StkFrameQuery *query, StkFrameAnswer *answer)
{
  if (data != NULL)
    *answer = (StkFrameAnswer){ intern_frame (data, query->id, query->monotonic_ns),
                                STK_ANSWER_CHANGEABLE };
  return data != NULL;
}

void
stk_jit_frames_update (StkJitFrames *self)
{
  g_return_if_fail (self != NULL);

  if (self->unnamed->len == 0)
    return;

  read_files (self);
  for (guint i = self->unnamed->len; self->has_new_symbols && i-- > 0;)
    {
      Unnamed unnamed = g_array_index (self->unnamed, Unnamed, i);
      guint64 address = stk_builder_get_frame (self->builder, unnamed.frame)->offset;
      const StkJitSymbol *symbol = stk_jit_symbols_find (self->symbols, address, unnamed.time_ns);

      if (symbol == NULL)
        continue;
      stk_builder_name_frame (self->builder, unnamed.frame, intern_location (self, symbol),
                              address - symbol->start);
      g_array_remove_index_fast (self->unnamed, i);
    }
  self->has_new_symbols = FALSE;
}
