/* Java Flight Recorder's files, which async-profiler writes too: a series of chunks, each whole by
 * itself. Of the many kinds of event, this takes samples, allocations, locks and collections.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metrics/metric.h"
#include "base/error.h"
#include "formats/format.h"
#include "formats/java/jfr-stacks.h"

#define NEWEST_VERSION 2
#define FEATURE_VARINTS 1
#define STATE_BEING_WRITTEN 0xff000000
#define MAX_CHUNK_SIZE G_MAXINT32
#define TLAB_BYTES "tlab-bytes"

typedef struct
{
  StkImport *import;
  StkBuilder *builder;
  StkProcessId process;
  StkIdMap threads; /* by the system's id and Java's */
  StkIdMap locks;   /* by address and class, and by place and class */
  gint64 first_ns;  /* since 1970 */
  StkColumnId tlab_column;
  gboolean has_allocation_samples;

  /* Of the chunk at hand. */
  StkJfrChunk *chunk;
  StkJfrStacks stacks;
  gint64 start_ns;
  gint64 start_ticks;
  double ns_per_tick;
  gboolean is_unfinished; /* its JVM was killed */
} Reader;

typedef struct _EventKind EventKind;
struct _EventKind
{
  const char *name;
  void (*add) (Reader *self, StkJfrValue event, const EventKind *kind);
  const char *field; /* that has the value; without one, events are counted */
  const char *metric;
  StkUnit unit;
};

static gboolean
recognise_jfr (const StkHead *head)
{
  return STK_CURSOR_HAS_STRING (stk_cursor_make (head->bytes, head->size, 0), STK_JFR_MAGIC);
}

static gint64
get_time (Reader *self, StkJfrValue event)
{
  gint64 ticks =
      stk_subtract (stk_jfr_get_integer (self->chunk, event, "startTime"), self->start_ticks);

  return stk_add (self->start_ns, stk_round ((double) ticks * self->ns_per_tick));
}

static gint64
get_duration (Reader *self, StkJfrValue event, const char *field)
{
  return MAX (
      stk_round ((double) stk_jfr_get_integer (self->chunk, event, field) * self->ns_per_tick), 0);
}

static StkThreadId
intern_thread (Reader *self, StkJfrValue thread)
{
  StkThreadId *known = stk_id_map_slot (&self->stacks.known, (guintptr) thread.at, 't');

  if (*known == 0 && thread.type != NULL)
    {
      gint64 tid = stk_jfr_get_integer (self->chunk, thread, "osThreadId");
      /* Virtual threads have no id of the system's, and may be millions. */
      gint64 java_id = tid != 0 ? stk_jfr_get_integer (self->chunk, thread, "javaThreadId") : 0;
      StkThreadId *id = stk_id_map_slot (&self->threads, tid, java_id);
      const char *name = stk_jfr_get_text (self->chunk, thread, "javaName");

      if (*name == '\0')
        name = stk_jfr_get_text (self->chunk, thread, "osName");
      if (*id == 0)
        *id = stk_builder_add_thread (self->builder, self->process, tid,
                                      tid != 0 ? name : "[virtual threads]", 0);
      *known = *id;
    }
  return *known;
}

/* The time, thread and stack of an event. */
static StkValue
place_event (Reader *self, StkJfrValue event, gboolean *is_cut)
{
  StkJfrValue thread = stk_jfr_get (self->chunk, event, "sampledThread");
  StkJfrValue trace = stk_jfr_get (self->chunk, event, "stackTrace");

  if (thread.type == NULL)
    thread = stk_jfr_get (self->chunk, event, "eventThread");
  return (StkValue){ get_time (self, event),
                     .stack = stk_jfr_intern_stack (&self->stacks, trace, is_cut),
                     .thread = intern_thread (self, thread) };
}

static void
add_sample (Reader *self, StkJfrValue event, const EventKind *kind)
{
  gboolean is_cut;
  StkValue place = place_event (self, event, &is_cut);

  stk_builder_add_sample (self->builder, &(StkSample){ place.time_ns, .stack = place.stack,
                                                       .thread = place.thread, .count = 1 });
  stk_builder_get_info (self->builder)->data |= STK_DATA_SAMPLES;
  stk_builder_get_info (self->builder)->cut_stacks += is_cut;
}

static void
add_value (Reader *self, StkJfrValue event, const EventKind *kind)
{
  gboolean is_cut;
  StkValue row = place_event (self, event, &is_cut);

  row.column = stk_builder_intern_column (self->builder, kind->metric, kind->unit,
                                          kind->unit == STK_UNIT_BYTES);
  row.value = kind->field == NULL ? 1
              : kind->unit == STK_UNIT_NANOSECONDS
                  ? get_duration (self, event, kind->field)
                  : stk_jfr_get_integer (self->chunk, event, kind->field);
  stk_builder_add_value (self->builder, &row);
  if (g_str_equal (kind->metric, TLAB_BYTES))
    self->tlab_column = row.column;
  self->has_allocation_samples |= g_str_equal (kind->metric, STK_METRIC_ALLOC_BYTES);
}

/* Threads also park to wait for work, and only the class of what they wait on tells. */
static gboolean
get_parked_lock_type (const char *class, StkLockType *type)
{
  const char *name =
      g_str_has_prefix (class, "java.util.concurrent.locks.") ? strrchr (class, '.') : "";

  *type = g_str_has_prefix (name, ".ReentrantLock$") ? STK_LOCK_MUTEX : STK_LOCK_RWLOCK;
  return *type == STK_LOCK_MUTEX || g_str_has_prefix (name, ".ReentrantReadWriteLock$")
         || g_str_equal (name, ".StampedLock");
}

/* "ReentrantLock" of "java.util.concurrent.locks.ReentrantLock$NonfairSync" */
static StkStringId
intern_lock_kind (Reader *self, const char *class, gboolean is_parked)
{
  StkStr name = stk_str_of (strrchr (class, '.') != NULL ? strrchr (class, '.') + 1 : class);

  return stk_str_intern (is_parked ? stk_str_take_until (&name, '$') : name, self->builder);
}

/* The collector moves a lock, so one of the same class that is taken in the same place is the same.
 */
static StkLockId
intern_lock (Reader *self, const StkLock *lock)
{
  const StkProfile *profile = stk_builder_peek (self->builder);
  StkLockId id = stk_id_map_lookup (&self->locks, lock->address, lock->kind);
  StkFrameId place = 0;

  for (StkStackId stack = lock->first_wait; stack != 0 && id == 0;
       stack = profile->stacks[stack].parent)
    {
      place = profile->stacks[stack].frame;
      if (profile->functions[profile->locations[profile->frames[place].location].function].origin
          != STK_ORIGIN_RUNTIME)
        break;
    }
  if (id == 0)
    {
      StkLockId *known = stk_id_map_slot (&self->locks, place, ~(guint64) lock->kind);

      id = *known = *known != 0 ? *known : stk_builder_add_lock (self->builder, lock);
    }
  return *stk_id_map_slot (&self->locks, lock->address, lock->kind) = id;
}

static void
add_wait (Reader *self, StkJfrValue event, const EventKind *kind)
{
  StkStringId class =
      stk_jfr_intern_class_name (&self->stacks, stk_jfr_get (self->chunk, event, kind->field));
  const char *class_name = stk_builder_get_string (self->builder, class);
  gboolean is_parked = g_str_equal (kind->name, "jdk.ThreadPark"), is_cut;
  gint64 wait_ns = get_duration (self, event, "duration");
  StkLockType type = STK_LOCK_MUTEX;
  StkThreadId owner;
  StkValue place;
  StkLock lock;

  if (is_parked && !get_parked_lock_type (class_name, &type))
    return;
  place = place_event (self, event, &is_cut);
  owner = intern_thread (self, stk_jfr_get (self->chunk, event, "previousOwner"));
  lock = (StkLock){ stk_jfr_get_integer (self->chunk, event, "address"), .process = self->process,
                    .type = type, .kind = intern_lock_kind (self, class_name, is_parked),
                    .first_wait = place.stack };
  stk_builder_add_wait (self->builder,
                        &(StkWait){ place.time_ns, wait_ns, wait_ns, wait_ns, 1,
                                    intern_lock (self, &lock), place.stack, place.thread, owner });
  stk_builder_get_info (self->builder)->data |= STK_DATA_LOCKS;
}

static void
add_collection (Reader *self, StkJfrValue event, const EventKind *kind)
{
  StkMark mark = { get_time (self, event), get_duration (self, event, "duration"),
                   .category = stk_builder_intern (self->builder, "Garbage collection") };

  mark.name = stk_builder_intern (self->builder, stk_jfr_get_text (self->chunk, event, "name"));
  mark.message = stk_builder_intern (self->builder, stk_jfr_get_text (self->chunk, event, "cause"));
  stk_builder_add_mark (self->builder, &mark);
}

static void
add_heap_size (Reader *self, StkJfrValue event, const EventKind *kind)
{
  StkCounter counter = { stk_builder_intern (self->builder, "Memory"),
                         stk_builder_intern (self->builder, "Java heap"), self->process,
                         STK_UNIT_BYTES };

  stk_builder_add_reading (
      self->builder, &(StkReading){ get_time (self, event),
                                    (double) stk_jfr_get_integer (self->chunk, event, kind->field),
                                    stk_builder_intern_counter (self->builder, &counter) });
}

static void
describe_process (Reader *self, StkJfrValue event, const EventKind *kind)
{
  stk_builder_edit_process (self->builder, self->process)->pid =
      stk_jfr_get_integer (self->chunk, event, "pid");
  stk_builder_set_property (self->builder, STK_PROPERTY_COMMAND,
                            stk_jfr_get_text (self->chunk, event, "javaArguments"));
}

static const EventKind event_kinds[] = {
  { "jdk.ExecutionSample", add_sample },
  { "jdk.NativeMethodSample", add_value, NULL, "native-samples" },
  { "jdk.CPUTimeSample", add_value, "samplingPeriod", STK_METRIC_CPU, STK_UNIT_NANOSECONDS },
  { "profiler.WallClockSample", add_value, "samples", "wall-samples" },
  { "jdk.ObjectAllocationSample", add_value, "weight", STK_METRIC_ALLOC_BYTES, STK_UNIT_BYTES },
  { "jdk.ObjectAllocationInNewTLAB", add_value, "tlabSize", TLAB_BYTES, STK_UNIT_BYTES },
  { "jdk.ObjectAllocationOutsideTLAB", add_value, "allocationSize", TLAB_BYTES, STK_UNIT_BYTES },
  { "jdk.JavaMonitorEnter", add_wait, "monitorClass" },
  { "jdk.ThreadPark", add_wait, "parkedClass" },
  { "jdk.GarbageCollection", add_collection },
  { "jdk.GCHeapSummary", add_heap_size, "heapUsed" },
  { "jdk.JVMInformation", describe_process },
};

static void
read_events (Reader *self)
{
  const char *name;
  StkJfrValue event;

  self->stacks = (StkJfrStacks){ self->import, self->chunk };
  stk_id_map_init (&self->stacks.known);
  while ((name = stk_jfr_chunk_next_event (self->chunk, &event)) != NULL)
    for (const EventKind *kind = event_kinds; kind < event_kinds + G_N_ELEMENTS (event_kinds);
         kind++)
      if (g_str_equal (name, kind->name) && stk_import_may_continue (self->import, 0))
        kind->add (self, event, kind);
  stk_id_map_clear (&self->stacks.known);
}

/* Gives the chunk's size, which is 0 if there is no sound header. */
static gboolean
read_header (Reader *self, StkCursor header, guint64 *size, gboolean *has_varints, GError **error)
{
  StkProfileInfo *info = stk_builder_get_info (self->builder);
  gboolean has_magic = STK_CURSOR_HAS_STRING (header, STK_JFR_MAGIC);
  gint64 start_ns, duration_ns;
  guint version, state;

  header.swapped = G_BYTE_ORDER != G_BIG_ENDIAN;
  stk_cursor_take (&header, sizeof STK_JFR_MAGIC);
  version = stk_cursor_read_u32 (&header) >> 16;
  *size = stk_cursor_read_u64 (&header);
  stk_cursor_take (&header, 2 * sizeof (guint64)); /* where the constants and the metadata are */
  start_ns = stk_to_signed (stk_cursor_read_u64 (&header));
  duration_ns = stk_to_signed (stk_cursor_read_u64 (&header));
  self->start_ticks = (gint64) stk_cursor_read_u64 (&header);
  self->ns_per_tick = stk_fraction (STK_NS_PER_S, stk_to_signed (stk_cursor_read_u64 (&header)));
  state = stk_cursor_read_u32 (&header);
  *has_varints = state & FEATURE_VARINTS;
  self->is_unfinished = (state & STATE_BEING_WRITTEN) != 0;
  if (!has_magic || header.overrun || *size <= STK_JFR_HEADER_SIZE)
    *size = 0;
  else if (version > NEWEST_VERSION)
    return stk_fail_newer (error, "JFR", version, NEWEST_VERSION);
  else if (version == 0 || *size > MAX_CHUNK_SIZE)
    {
      g_set_error_literal (
          error, STK_ERROR, version == 0 ? STK_ERROR_UNSUPPORTED : STK_ERROR_LIMIT,
          version == 0
              ? _ ("It is a flight recording of Oracle's JDK 8 or older; record with OpenJDK")
              : _ ("A chunk of it is larger than the limit of 2 GiB"));
      return FALSE;
    }
  else
    {
      if (self->first_ns == 0)
        self->first_ns = start_ns;
      self->start_ns = start_ns - self->first_ns;
      info->duration_ns = MAX (info->duration_ns, stk_add (self->start_ns, duration_ns));
    }
  return TRUE;
}

static gboolean
read_chunks (Reader *self, GError **error)
{
  StkInput *input = self->import->input;
  const guint8 *bytes;
  gsize n_held;

  while (bytes = stk_input_peek (input, STK_JFR_HEADER_SIZE, &n_held), n_held > 0)
    {
      g_autoptr (GError) chunk_error = NULL;
      g_autoptr (StkJfrChunk) chunk = NULL;
      guint64 offset = stk_input_get_offset (input), size;
      gboolean has_varints;

      if (!read_header (self, stk_cursor_make (bytes, n_held, offset), &size, &has_varints, error))
        return FALSE;
      bytes = stk_input_peek (input, size, &n_held);
      if (size == 0)
        stk_fail_cut_short (&chunk_error, offset);
      else
        self->chunk = chunk = stk_jfr_chunk_new (
            self->import,
            stk_cursor_make (bytes + STK_JFR_HEADER_SIZE, MIN (size, n_held) - STK_JFR_HEADER_SIZE,
                             offset + STK_JFR_HEADER_SIZE),
            has_varints, &chunk_error);
      if (chunk == NULL && offset == 0)
        {
          g_propagate_error (error, g_steal_pointer (&chunk_error));
          return FALSE;
        }
      if (chunk != NULL)
        read_events (self);
      if (chunk == NULL || stk_jfr_chunk_get_end (chunk) < offset + size || self->is_unfinished)
        stk_import_mark_truncated (self->import,
                                   chunk != NULL ? stk_jfr_chunk_get_end (chunk) : offset);
      if (chunk == NULL)
        break;
      stk_input_skip (input, size);
    }
  return TRUE;
}

static gboolean
read_jfr (StkImport *import, GError **error)
{
  StkBuilder *builder = import->builder;
  Reader self = { import, builder, stk_builder_add_process (builder, 0, "java", 0) };
  gboolean is_read;
  gint64 origin_ns;

  stk_id_map_init (&self.threads);
  stk_id_map_init (&self.locks);
  is_read = read_chunks (&self, error);
  stk_id_map_clear (&self.locks);
  stk_id_map_clear (&self.threads);

  /* Both kinds of event estimate all that was allocated, so they must not add up. */
  if (self.tlab_column != 0 && !self.has_allocation_samples)
    {
      StkStringId name = stk_builder_intern (builder, STK_METRIC_ALLOC_BYTES);

      ((StkColumn *) stk_builder_edit_row (builder, STK_TABLE_COLUMNS, self.tlab_column))->name =
          name;
    }
  if (stk_builder_get_info (builder)->cut_stacks > stk_builder_peek (builder)->n_samples / 20)
    stk_builder_add_notice (
        builder, "cut-stacks",
        _ ("Some stacks were deeper than the JVM records, and start at [cut stack]."),
        _ ("Record with -XX:FlightRecorderOptions=stackdepth=1024."));
  origin_ns = stk_import_start_at_zero (import);
  stk_builder_get_info (builder)->data |= STK_DATA_TIMES;
  stk_builder_get_info (builder)->started_at_us =
      stk_add (self.first_ns, origin_ns) / STK_NS_PER_US;
  stk_builder_get_info (builder)->duration_ns =
      MAX (stk_subtract (stk_builder_get_info (builder)->duration_ns, origin_ns), 0);
  return is_read;
}

const StkFormat stk_format_jfr = {
  .name = "jfr",
  .title = N_ ("Java flight recording"),
  .recognise = recognise_jfr,
  .read = read_jfr,
};
