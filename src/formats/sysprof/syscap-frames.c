#include "formats/sysprof/syscap-frames.h"

#include <linux/perf_event.h>

#include "base/arithmetic.h"
#include "formats/io/import.h"
#include "formats/io/output.h"
#include "formats/redact.h"

/* Sysprof takes a time of 0 for none. */
#define ORIGIN_NS STK_NS_PER_S
#define MAX_NAME_SIZE 4096
/* Above any pid of Linux. */
#define FIRST_SPARE_ID (1 << 23)

struct _StkSyscapOutput
{
  const StkProfile *profile;
  const StkExport *export;
  StkOutput bytes;
  guint8 frame[STK_SYSCAP_MAX_FRAME_SIZE];

  gint32 *pids;
  gint32 *tids;
  guint32 *jitmap_numbers; /* by function; 0 until its name is written */
  guint32 n_jitmap_entries;
};

#define PUT(self, offset, Type, value)                                                             \
  memcpy ((self)->frame + (offset), &(Type){ (value) }, sizeof (Type))

/* Writes the first @size bytes of the frame, and clears them for the next. */
static void
emit (StkSyscapOutput *self, gsize size)
{
  g_string_append_len (self->bytes.text, (const char *) self->frame, size);
  memset (self->frame, 0, size);
  stk_output_pass_on (&self->bytes);
}

static void
emit_frame (StkSyscapOutput *self, StkSyscapType type, gint64 time_ns, gint32 pid, gsize size)
{
  size = (size + 7) & ~7;
  PUT (self, 0, guint16, size);
  PUT (self, STK_SYSCAP_FRAME_CPU, gint16, -1);
  PUT (self, STK_SYSCAP_FRAME_PID, gint32, pid);
  PUT (self, STK_SYSCAP_FRAME_TIME, gint64, stk_add (MAX (time_ns, 0), ORIGIN_NS));
  PUT (self, STK_SYSCAP_FRAME_TYPE, guint8, type);
  emit (self, size);
}

/* Shortens @text, between characters, to fit @room with its NUL. Returns the offset after that. */
static gsize
put_text (StkSyscapOutput *self, gsize offset, const char *text, gsize room)
{
  gsize length = strnlen (text, MIN (room, sizeof self->frame - offset) - 1);

  while (length > 0 && (text[length] & 0xc0) == 0x80)
    length--;
  memcpy (self->frame + offset, text, length);
  return offset + length + 1;
}

static gsize
put_string (StkSyscapOutput *self, gsize offset, StkStringId string, gsize room)
{
  return put_text (self, offset, self->profile->strings[string], room);
}

/* Keeps @id if it fits and @scope hasn't had it: other files reuse ids, or have none. */
static gint32
choose_id (StkIdMap *used, guint64 scope, gint64 id, guint32 row)
{
  guint32 n_used = stk_id_map_get_size (used);

  if (id > 0 && id < FIRST_SPARE_ID && stk_id_map_intern (used, scope, id) > n_used)
    return id;
  return FIRST_SPARE_ID + row;
}

static void
choose_ids (StkSyscapOutput *self)
{
  const StkProfile *profile = self->profile;
  g_auto (StkIdMap) used;

  stk_id_map_init (&used);
  self->pids = g_new (gint32, profile->n_processes);
  self->tids = g_new (gint32, profile->n_threads);
  for (StkProcessId id = 0; id < profile->n_processes; id++)
    self->pids[id] = choose_id (&used, G_MAXUINT64, profile->processes[id].pid, id);
  for (StkThreadId id = 0; id < profile->n_threads; id++)
    self->tids[id] = choose_id (&used, profile->threads[id].process, profile->threads[id].tid, id);
}

static void
write_header (StkSyscapOutput *self)
{
  const StkProfileInfo *info = &self->profile->info;
  g_autoptr (GDateTime) date = g_date_time_new_from_unix_utc (info->started_at_us / G_USEC_PER_SEC);
  g_autofree char *text = date != NULL ? g_date_time_format_iso8601 (date) : g_strdup ("");

  PUT (self, 0, guint32, STK_SYSCAP_MAGIC);
  PUT (self, STK_SYSCAP_HEADER_VERSION, guint8, STK_SYSCAP_VERSION);
  PUT (self, STK_SYSCAP_HEADER_FLAGS, guint8, G_BYTE_ORDER == G_LITTLE_ENDIAN);
  put_text (self, STK_SYSCAP_HEADER_DATE, text, STK_SYSCAP_HEADER_DATE_SIZE);
  PUT (self, STK_SYSCAP_HEADER_START, gint64, ORIGIN_NS);
  PUT (self, STK_SYSCAP_HEADER_END, gint64, stk_add (MAX (info->duration_ns, 1), ORIGIN_NS));
  emit (self, STK_SYSCAP_HEADER_SIZE);
}

static void
write_process (StkSyscapOutput *self, StkProcessId id, const GPtrArray *strings)
{
  const StkProcess *process = &self->profile->processes[id];
  const char *name = strings->pdata[process->command_line ? process->command_line : process->name];

  if (name[0] == '\0' && self->export->title != NULL)
    name = self->export->title;
  emit_frame (self, STK_SYSCAP_PROCESS, process->start_ns, self->pids[id],
              put_text (self, STK_SYSCAP_FRAME_BODY, name, MAX_NAME_SIZE));
}

/* Counters and logs of the whole system have no process. */
static gint32
get_optional_pid (StkSyscapOutput *self, StkProcessId process)
{
  return process != 0 ? self->pids[process] : -1;
}

static void
define_counter (StkSyscapOutput *self, StkCounterId id)
{
  const StkCounter *counter = &self->profile->counters[id];
  const gsize entry = STK_SYSCAP_COUNTER_ENTRIES;

  PUT (self, STK_SYSCAP_FRAME_BODY, guint16, 1);
  put_string (self, entry, counter->category, STK_SYSCAP_COUNTER_TEXT_SIZE);
  put_string (self, entry + STK_SYSCAP_COUNTER_NAME, counter->name, STK_SYSCAP_COUNTER_TEXT_SIZE);
  PUT (self, entry + STK_SYSCAP_COUNTER_ID, guint32,
       G_BYTE_ORDER == G_LITTLE_ENDIAN ? id : id << 8);
  PUT (self, entry + STK_SYSCAP_COUNTER_IS_REAL, guint8, TRUE);
  emit_frame (self, STK_SYSCAP_COUNTERS, 0, get_optional_pid (self, counter->process),
              entry + STK_SYSCAP_COUNTER_SIZE);
}

StkSyscapOutput *
stk_syscap_output_new (const StkProfile *profile, const StkExport *export)
{
  StkSyscapOutput *self = g_new0 (StkSyscapOutput, 1);
  g_autoptr (GPtrArray) strings = stk_redact_strings (export, profile);

  self->profile = profile;
  self->export = export;
  self->bytes = stk_output_start (export);
  self->jitmap_numbers = g_new0 (guint32, profile->n_functions);
  choose_ids (self);

  write_header (self);
  for (StkProcessId id = profile->n_processes > 1; id < profile->n_processes; id++)
    write_process (self, id, strings);
  for (StkCounterId id = 1; id < profile->n_counters; id++)
    define_counter (self, id);
  return self;
}

gboolean
stk_syscap_output_has_failed (StkSyscapOutput *self)
{
  return self->bytes.error != NULL;
}

gboolean
stk_syscap_output_finish (StkSyscapOutput *self, GError **error)
{
  gboolean is_written;

  for (StkProcessId id = 1; id < self->profile->n_processes; id++)
    if (self->profile->processes[id].end_ns != STK_TIME_OPEN)
      emit_frame (self, STK_SYSCAP_EXIT, self->profile->processes[id].end_ns, self->pids[id],
                  STK_SYSCAP_FRAME_BODY);

  is_written = stk_output_finish (&self->bytes, error);
  g_free (self->jitmap_numbers);
  g_free (self->tids);
  g_free (self->pids);
  g_free (self);
  return is_written;
}

void
stk_syscap_output_metadata (StkSyscapOutput *self, const char *id, const char *text)
{
  put_text (self, STK_SYSCAP_FRAME_BODY, id, STK_SYSCAP_METADATA_ID_SIZE);
  emit_frame (self, STK_SYSCAP_METADATA, 0, -1,
              put_text (self, STK_SYSCAP_METADATA_TEXT, text, MAX_NAME_SIZE));
}

static void
define_function (StkSyscapOutput *self, StkFunctionId function)
{
  const gsize name = STK_SYSCAP_JITMAP_ENTRIES + sizeof (guint64);

  self->jitmap_numbers[function] = ++self->n_jitmap_entries;
  PUT (self, STK_SYSCAP_FRAME_BODY, guint32, 1);
  PUT (self, STK_SYSCAP_JITMAP_ENTRIES, guint64, STK_SYSCAP_JITMAP_MARK | self->n_jitmap_entries);
  emit_frame (self, STK_SYSCAP_JITMAP, 0, -1,
              put_string (self, name, self->profile->functions[function].name, MAX_NAME_SIZE));
}

/* Puts the innermost functions that fit, and returns the offset after them. Any that are new are
 * defined first, so the frame must still be empty.
 */
static gsize
put_stack (StkSyscapOutput *self, gsize start, StkStackId innermost)
{
  const StkProfile *profile = self->profile;
  gsize offset = start;

  for (int is_putting = FALSE; is_putting <= TRUE; is_putting++)
    {
      offset = start;
      for (StkStackId stack = innermost; stack != 0 && offset < sizeof self->frame;
           stack = profile->stacks[stack].parent)
        for (StkLocationId id = profile->frames[profile->stacks[stack].frame].location;
             id != 0 && offset < sizeof self->frame;
             id = profile->locations[id].inlined_into, offset += sizeof (guint64))
          {
            StkFunctionId function = profile->locations[id].function;

            if (is_putting)
              PUT (self, offset, guint64, STK_SYSCAP_JITMAP_MARK | self->jitmap_numbers[function]);
            else if (self->jitmap_numbers[function] == 0)
              define_function (self, function);
          }
    }
  return offset;
}

static gint32
get_pid (StkSyscapOutput *self, StkThreadId thread)
{
  return self->pids[self->profile->threads[thread].process];
}

void
stk_syscap_output_sample (StkSyscapOutput *self,
                          gint64 time_ns,
                          StkThreadId thread,
                          StkStackId stack)
{
  gsize end = put_stack (self, STK_SYSCAP_SAMPLE_STACK + sizeof (guint64), stack);

  PUT (self, STK_SYSCAP_SAMPLE_STACK, guint64, PERF_CONTEXT_USER);
  PUT (self, STK_SYSCAP_FRAME_BODY, guint16, (end - STK_SYSCAP_SAMPLE_STACK) / sizeof (guint64));
  PUT (self, STK_SYSCAP_SAMPLE_TID, gint32, self->tids[thread]);
  emit_frame (self, STK_SYSCAP_SAMPLE, time_ns, get_pid (self, thread), end);
}

void
stk_syscap_output_block (StkSyscapOutput *self,
                         gint64 time_ns,
                         StkThreadId thread,
                         StkStackId stack,
                         guint64 address,
                         guint64 size)
{
  gsize end = put_stack (self, STK_SYSCAP_ALLOCATION_STACK, stack);

  PUT (self, STK_SYSCAP_FRAME_BODY, guint64, address);
  PUT (self, STK_SYSCAP_ALLOCATION_SIZE, guint64, MIN (size, G_MAXINT64));
  PUT (self, STK_SYSCAP_ALLOCATION_TID, gint32, self->tids[thread]);
  PUT (self, STK_SYSCAP_ALLOCATION_DEPTH, guint16,
       (end - STK_SYSCAP_ALLOCATION_STACK) / sizeof (guint64));
  emit_frame (self, STK_SYSCAP_ALLOCATION, time_ns, get_pid (self, thread), end);
}

void
stk_syscap_output_mark (StkSyscapOutput *self, const StkMark *mark)
{
  PUT (self, STK_SYSCAP_FRAME_BODY, gint64, mark->span_ns);
  put_string (self, STK_SYSCAP_MARK_GROUP, mark->category, STK_SYSCAP_MARK_GROUP_SIZE);
  put_string (self, STK_SYSCAP_MARK_NAME, mark->name, STK_SYSCAP_MARK_NAME_SIZE);
  emit_frame (self, STK_SYSCAP_MARK, mark->time_ns,
              get_optional_pid (self, self->profile->threads[mark->thread].process),
              put_string (self, STK_SYSCAP_MARK_MESSAGE, mark->message, MAX_NAME_SIZE));
}

void
stk_syscap_output_reading (StkSyscapOutput *self, const StkReading *reading)
{
  PUT (self, STK_SYSCAP_FRAME_BODY, guint16, 1);
  PUT (self, STK_SYSCAP_COUNTER_ENTRIES, guint32, reading->counter);
  PUT (self, STK_SYSCAP_COUNTER_ENTRIES + STK_SYSCAP_GROUP_VALUES, double, reading->value);
  emit_frame (self, STK_SYSCAP_READINGS, reading->time_ns,
              get_optional_pid (self, self->profile->counters[reading->counter].process),
              STK_SYSCAP_COUNTER_ENTRIES + STK_SYSCAP_GROUP_SIZE);
}

void
stk_syscap_output_log (StkSyscapOutput *self, const StkLog *log)
{
  PUT (self, STK_SYSCAP_FRAME_BODY, guint16, G_LOG_LEVEL_MESSAGE);
  emit_frame (self, STK_SYSCAP_LOG, log->time_ns, get_optional_pid (self, log->process),
              put_string (self, STK_SYSCAP_LOG_MESSAGE, log->text, MAX_NAME_SIZE));
}
