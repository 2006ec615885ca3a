#include "config.h"

#include "stacks/interpreter.h"

#include <glib/gi18n.h>
#include <glib/gstdio.h>

#include "base/id-map.h"
#include "base/procfs.h"
#include "profile/frames.h"
#include "runtimes/list.h"
#include "stacks/linked-runtime.h"
#include "stacks/script-frames.h"
#include "symbols/demangle.h"

#define MAX_SOURCE_SIZE (4 << 20)

/* What becomes of a native frame of the runtime: an StkFrameLabel takes its place, or one of these.
 */
typedef enum
{
  FATE_HIDDEN = STK_NO_LABEL,
  FATE_KEPT,
} Fate;

struct _StkInterpreter
{
  StkBuilder *builder;
  StkRuntime runtime;
  pid_t pid;
  StkLanguage language;
  StkScriptFrames *frames;
  StkIdMap paths;           /* by the file as the runtime gives it */
  StkIdMap qualified_names; /* by file, and by name and first line */
  StkIdMap linked_code;     /* by address: one more than whether it is the runtime's */
  StkIdMap fates;           /* by address in the runtime: one more than its Fate */
  char *first_folder;       /* the process's working one, when it was first needed */
  GArray *kept_ids;
  GArray *kept_kinds;
};

/* One stack, as it is being sifted. */
typedef struct
{
  const StkRuntime *runtime;
  StkIdMap *linked_code;
  StkIdMap *fates;
  const StkFrameList *frames;
  StkCodeRegionFinder find_region;
  gconstpointer user_data;
  StkCodeFile *own_file; /* the latest that was found to hold nothing but the runtime */
} Sieve;

static void
note_unknown_build (StkBuilder *builder, const StkRuntime *runtime)
{
  const StkRuntimeClass *klass = runtime->klass;
  g_autofree char *text = g_strdup_printf (
      _ ("The script's functions are not shown: Stoker doesn't know this build of %s %s."),
      klass->name, runtime->version);
  g_autofree char *remedy =
      stk_runtime_fits_machine (klass)
          ? g_strdup_printf (_ ("Use an ordinary release build of %s %s to %s."), klass->name,
                             klass->oldest_version, klass->newest_version)
          : g_strdup_printf (_ ("Stoker reads the frames of %s on x86-64 only."), klass->name);

  stk_builder_add_notice (builder, "unknown-runtime", text, remedy);
}

StkInterpreter *
stk_interpreter_new (StkBuilder *builder, const StkRuntime *runtime, pid_t pid)
{
  StkInterpreter *self;

  g_return_val_if_fail (builder != NULL && runtime != NULL && runtime->klass != NULL, NULL);

  self = g_new0 (StkInterpreter, 1);
  self->builder = builder;
  self->runtime = *runtime;
  self->runtime.memo = runtime->is_known && runtime->klass->needs_memo ? g_new0 (StkMemo, 1) : NULL;
  self->pid = pid;
  for (StkLanguage language = 0; language < STK_N_LANGUAGES; language++)
    if (g_str_equal (stk_language_get_name (language), runtime->klass->language))
      self->language = language;
  self->frames = stk_script_frames_new (builder);
  stk_id_map_init (&self->linked_code);
  stk_id_map_init (&self->fates);
  stk_id_map_init (&self->paths);
  stk_id_map_init (&self->qualified_names);
  self->kept_ids = g_array_new (FALSE, FALSE, sizeof (guint64));
  self->kept_kinds = g_array_new (FALSE, FALSE, sizeof (guint8));
  if (!runtime->is_known)
    note_unknown_build (builder, runtime);
  return self;
}

void
stk_interpreter_free (StkInterpreter *self)
{
  g_return_if_fail (self != NULL);

  stk_script_frames_free (self->frames);
  stk_id_map_clear (&self->linked_code);
  stk_id_map_clear (&self->fates);
  stk_id_map_clear (&self->paths);
  stk_id_map_clear (&self->qualified_names);
  g_array_unref (self->kept_ids);
  g_array_unref (self->kept_kinds);
  g_free (self->runtime.memo);
  g_free (self->first_folder);
  g_free (self);
}

const StkRuntime *
stk_interpreter_get_runtime (StkInterpreter *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return &self->runtime;
}

gboolean
stk_interpreter_knows_frame (StkInterpreter *self, guint64 id)
{
  return stk_script_frames_contain (self->frames, id);
}

/* A name such as "<string>" is no path, and a relative one that leads to no file is left alone. */
static char *
dup_path (StkInterpreter *self, const char *file)
{
  g_autofree char *path = NULL;

  if (*file == '<' || *file == '/' || *file == '\0')
    return g_strdup (file);

  if (self->first_folder == NULL)
    {
      g_autofree char *link = g_strdup_printf ("/proc/%d/cwd", self->pid);

      self->first_folder = g_file_read_link (link, NULL);
    }
  path = g_canonicalize_filename (file, self->first_folder);
  for (const char *const *folder = self->runtime.klass->source_folders;
       folder != NULL && *folder != NULL && self->first_folder != NULL
       && !g_file_test (path, G_FILE_TEST_IS_REGULAR);
       folder++)
    {
      g_free (path);
      path = g_build_filename (self->first_folder, *folder, file, NULL);
    }
  return g_file_test (path, G_FILE_TEST_IS_REGULAR) ? g_steal_pointer (&path) : g_strdup (file);
}

static StkStringId
intern_path (StkInterpreter *self, const char *file)
{
  guint32 *known = stk_id_map_slot (&self->paths, stk_builder_intern (self->builder, file), 0);
  g_autofree char *path = NULL;

  if (*known == 0)
    *known = stk_builder_intern (self->builder, path = dup_path (self, file));
  return *known;
}

static char *
read_source (StkInterpreter *self, const char *path, gsize *size)
{
  g_autofree char *as_it_sees = g_strdup_printf ("/proc/%d/root%s", self->pid, path);
  char *source = NULL;
  GStatBuf status;

  if (*path != '/')
    return NULL;
  if (g_stat (as_it_sees, &status) == 0)
    path = as_it_sees;
  if (g_stat (path, &status) == 0 && S_ISREG (status.st_mode) && status.st_size > 0
      && status.st_size <= MAX_SOURCE_SIZE)
    g_file_get_contents (path, &source, size, NULL);
  return source;
}

static StkStringId
qualify (StkInterpreter *self, const StkFunction *function, StkFrameDescription *description)
{
  guint32 *name = stk_id_map_slot (&self->qualified_names, function->file,
                                   (guint64) function->name << 32 | function->line);
  g_autofree char *source = NULL;
  gsize size;

  if (*name != 0)
    return *name;

  /* A module's own code is in nothing. */
  if (function->line > 1)
    source = read_source (self, stk_builder_get_string (self->builder, function->file), &size);
  if (source != NULL)
    self->runtime.klass->qualify (description, source, size);
  return *name = stk_builder_intern (self->builder, description->name);
}

void
stk_interpreter_add_frame (StkInterpreter *self, guint64 id, StkFrameDescription *description)
{
  StkFunction function;
  StkLocation location;

  g_return_if_fail (self != NULL && description != NULL);

  if (stk_interpreter_knows_frame (self, id))
    return;

  function = (StkFunction){
    .name = stk_builder_intern (self->builder, description->name),
    .file = intern_path (self, description->file),
    .line = description->first_line,
    .language = self->language,
  };
  if (description->needs_qualifying && self->runtime.klass->qualify != NULL)
    function.name = qualify (self, &function, description);
  location = (StkLocation){ stk_builder_intern_source_function (self->builder, &function),
                            function.file, stk_to_line (description->line) };
  stk_script_frames_add (self->frames, id, location, description->outer.id, description->is_hidden);
}

gboolean
stk_interpreter_name_frame (gpointer data, const StkFrameQuery *query, StkFrameAnswer *answer)
{
  StkInterpreter *self = data;

  if (query->kind != STK_FRAME_INTERPRETED)
    return FALSE;

  answer->frame = self != NULL ? stk_script_frames_get (self->frames, query->id) : 0;
  if (answer->frame == 0)
    *answer = (StkFrameAnswer){ stk_builder_intern_pseudo_frame (query->builder, STK_NAME_UNKNOWN),
                                STK_ANSWER_CHANGEABLE };
  return TRUE;
}

static gboolean
is_native (const Sieve *self, guint index)
{
  return stk_frame_list_get_kind (self->frames, index) == STK_FRAME_NATIVE;
}

static const StkCodeRegion *
find_region_of (const Sieve *self, guint index)
{
  return is_native (self, index) ? self->find_region (self->user_data, self->frames->ids[index])
                                 : NULL;
}

static const char *
get_file_name (StkCodeFile *file)
{
  const char *path = stk_code_file_get_path (file);

  return strrchr (path, '/') != NULL ? strrchr (path, '/') + 1 : path;
}

static gboolean
is_in_runtime (Sieve *self, guint index)
{
  const StkRuntimeClass *klass = self->runtime->klass;
  guint64 address = self->frames->ids[index];
  const StkCodeRegion *region;
  StkBinary *binary;
  guint32 *verdict;

  if (!is_native (self, index) || !stk_runtime_contains (self->runtime, address))
    return FALSE;
  if (self->own_file != NULL || (region = find_region_of (self, index)) == NULL
      || region->file == NULL)
    return TRUE;
  if (klass->is_own_file (get_file_name (region->file)))
    {
      self->own_file = region->file;
      return TRUE;
    }

  verdict = stk_id_map_slot (self->linked_code, address, 0);
  if (*verdict == 0)
    *verdict = 1
               + ((binary = stk_code_file_get_binary (region->file)) == NULL
                  || stk_linked_runtime_contains (klass, binary,
                                                  stk_code_region_get_offset (region, address)));
  return *verdict > 1;
}

/* V8 maps a part of its file a second time, next to the code that it generates. */
static gboolean
is_in_runtime_or_copy (Sieve *self, guint index)
{
  const StkCodeRegion *region;

  return is_in_runtime (self, index)
         || (self->runtime->klass->is_generated_code_machinery
             && (region = find_region_of (self, index)) != NULL && region->file != NULL
             && self->runtime->klass->is_own_file (get_file_name (region->file)));
}

/* Generated code that the runtime calls, or that calls it. What an extension generates stays. */
static gboolean
is_generated_machinery (Sieve *self, guint index)
{
  gboolean has_caller = index + 1 < self->frames->count;
  const StkCodeRegion *region;

  if (!self->runtime->klass->is_generated_code_machinery || !is_native (self, index))
    return FALSE;
  if ((region = find_region_of (self, index)) != NULL && region->file != NULL)
    return is_in_runtime_or_copy (self, index);
  return (has_caller && (!is_native (self, index + 1) || is_in_runtime_or_copy (self, index + 1)))
         || (index > 0
             && (!is_native (self, index - 1) || is_in_runtime_or_copy (self, index - 1)));
}

static gboolean
is_launcher (const Sieve *self, guint index)
{
  const StkCodeRegion *region = find_region_of (self, index);
  const char *name = region != NULL && region->file != NULL ? get_file_name (region->file) : "";

  /* Its host's executable bears the program's name. */
  if (self->runtime->klass->compiles_everything)
    return *name != '\0' && stk_code_file_get_binary (region->file) != NULL;
  return g_str_has_prefix (name, "libc.so") || g_str_has_prefix (name, "libc-")
         || g_str_has_prefix (name, "libpthread") || g_str_has_prefix (name, "ld-")
         || self->runtime->klass->is_own_file (name);
}

static Fate
decide_fate (const Sieve *self, guint index)
{
  const StkRuntimeClass *klass = self->runtime->klass;
  const StkCodeRegion *region = find_region_of (self, index);
  StkBinary *binary =
      region != NULL && region->file != NULL ? stk_code_file_get_binary (region->file) : NULL;
  g_autofree char *name = NULL;
  StkSymbol symbol;

  if (binary == NULL
      || !stk_binary_find_function (
          binary, stk_code_region_get_offset (region, self->frames->ids[index]), &symbol))
    return FATE_HIDDEN;
  name = stk_demangle (symbol.name);
  if (klass->keeps_function != NULL && klass->keeps_function (name))
    return FATE_KEPT;
  return klass->label_function != NULL ? (Fate) klass->label_function (name) : FATE_HIDDEN;
}

static Fate
get_fate_of_file (const Sieve *self, guint index)
{
  const StkRuntimeClass *klass = self->runtime->klass;
  const StkCodeRegion *region = klass->label_file != NULL ? find_region_of (self, index) : NULL;
  StkFrameLabel label = region != NULL && region->file != NULL
                            ? klass->label_file (get_file_name (region->file))
                            : STK_NO_LABEL;

  return label != STK_NO_LABEL ? (Fate) label : FATE_KEPT;
}

static Fate
get_fate (Sieve *self, guint index)
{
  const StkRuntimeClass *klass = self->runtime->klass;
  guint32 *fate;

  if (!is_in_runtime (self, index))
    return is_generated_machinery (self, index) ? FATE_HIDDEN : get_fate_of_file (self, index);
  if (klass->label_function == NULL && klass->keeps_function == NULL)
    return FATE_HIDDEN;

  fate = stk_id_map_slot (self->fates, self->frames->ids[index], 0);
  if (*fate == 0)
    *fate = 1 + decide_fate (self, index);
  return *fate - 1;
}

/* Returns how many frames are left without those that only lead into the runtime. */
static guint
skip_launchers (Sieve *self)
{
  guint count = self->frames->count;

  for (guint i = count; i-- > 0;)
    {
      if (is_in_runtime (self, i))
        count = i + 1;
      if (is_in_runtime (self, i) ? get_fate (self, i) != FATE_HIDDEN : !is_launcher (self, i))
        break;
    }
  return count;
}

static void
keep (StkInterpreter *self, guint64 id, guint8 kind)
{
  g_array_append_val (self->kept_ids, id);
  g_array_append_val (self->kept_kinds, kind);
}

/* Of labels in a row, the outermost stays: a collector that is in the compiler's code collects. */
static void
keep_label (StkInterpreter *self, StkFrameLabel label)
{
  guint count = self->kept_ids->len;

  if (count > 0 && g_array_index (self->kept_kinds, guint8, count - 1) == STK_FRAME_LABEL)
    g_array_index (self->kept_ids, guint64, count - 1) = label;
  else
    keep (self, label, STK_FRAME_LABEL);
}

/* Where all is compiled, that is whatever lies in no ELF file's segments. */
static gboolean
is_compiled_method (const Sieve *self, guint index)
{
  const StkCodeRegion *region;

  if (!self->runtime->klass->compiles_everything || !is_native (self, index))
    return FALSE;
  region = find_region_of (self, index);
  return region == NULL || region->file == NULL || stk_code_file_get_binary (region->file) == NULL;
}

/* The profile may not have the thread's name yet, and the kernel may have it no more. */
static StkFrameLabel
choose_label (StkInterpreter *self, StkThreadId thread)
{
  const StkRuntimeClass *klass = self->runtime.klass;
  const StkThread *row = &stk_builder_peek (self->builder)->threads[thread];
  StkFrameLabel label = STK_NO_LABEL;
  char name[STK_TASK_NAME_SIZE];

  if (klass->label_thread != NULL)
    label = klass->label_thread (stk_builder_get_string (self->builder, row->name));
  if (klass->label_thread != NULL && label == STK_NO_LABEL
      && stk_proc_read_name (self->pid, row->tid, name))
    label = klass->label_thread (name);
  if (label != STK_NO_LABEL)
    return label;
  return klass->is_virtual_machine ? STK_LABEL_RUNTIME : STK_LABEL_INTERPRETER;
}

StkFrameList
stk_interpreter_hide_machinery (StkInterpreter *self,
                                StkThreadId thread,
                                const StkFrameList *frames,
                                StkCodeRegionFinder find_region,
                                gconstpointer user_data)
{
  Sieve sieve = {
    &self->runtime, &self->linked_code, &self->fates, frames, find_region, user_data
  };
  guint count = skip_launchers (&sieve);
  guint unexplained = G_MAXUINT; /* where the outermost machinery was, among the kept frames */
  gboolean is_explained = FALSE; /* by a script's frame or a label */
  gboolean is_above_method = FALSE;

  g_array_set_size (self->kept_ids, 0);
  g_array_set_size (self->kept_kinds, 0);
  for (guint i = 0; i < count; i++)
    {
      StkFrameKind kind = stk_frame_list_get_kind (frames, i);
      Fate fate = get_fate (&sieve, i);

      if (kind == STK_FRAME_INTERPRETED
          && stk_script_frames_is_hidden (self->frames, frames->ids[i]))
        continue;
      if (fate == FATE_KEPT)
        keep (self, frames->ids[i], kind);
      else if (fate != FATE_HIDDEN)
        keep_label (self, (StkFrameLabel) fate);
      is_explained |= kind == STK_FRAME_INTERPRETED || fate < FATE_HIDDEN;
      is_above_method = is_above_method || is_compiled_method (&sieve, i);
      if (is_in_runtime (&sieve, i) && !is_above_method)
        unexplained = self->kept_ids->len;
    }

  if (!is_explained && unexplained != G_MAXUINT)
    {
      guint64 label = choose_label (self, thread);
      guint8 kind = STK_FRAME_LABEL;

      g_array_insert_val (self->kept_ids, unexplained, label);
      g_array_insert_val (self->kept_kinds, unexplained, kind);
    }
  return (StkFrameList){ (guint64 *) self->kept_ids->data, (guint8 *) self->kept_kinds->data, NULL,
                         self->kept_ids->len, frames->is_cut };
}
