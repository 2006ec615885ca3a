/* The container of perf.data: its events, its facts about the machine, and its records in order.
 *
 * A file has a header with tables before and after the records. A pipe's stream has the same facts
 * as records of their own. Either may wrap the kernel's records in one zstd stream.
 */
#pragma once

#include "base/id-map.h"
#include "formats/format.h"
#include "perf/records.h"

typedef struct
{
  char *name;
  guint32 type;
  guint64 config;
  StkPerfLayout layout;
  guint max_stack;
  gboolean is_inherited;
} StkPerfEvent;

static inline gboolean
stk_perf_event_is_clock (const StkPerfEvent *event)
{
  return event->type == PERF_TYPE_SOFTWARE
         && (event->config == PERF_COUNT_SW_CPU_CLOCK || event->config == PERF_COUNT_SW_TASK_CLOCK);
}

typedef struct
{
  gboolean swapped;
  GArray *events;
  StkIdMap events_by_id; /* to the index plus one */
  GHashTable *build_ids; /* by path */
  char *host_name;       /* these may be NULL */
  char *kernel_release;
  char *architecture;
  char *command;
  guint n_cpus;
  gboolean has_clock_reference;
  gint64 clock_to_calendar_ns;

  StkCursor records;
} StkPerfFile;

/* @time_ns is on the file's clock, and 0 for what was there before the recording. */
typedef void (*StkPerfRecordFunc) (const StkPerfRecord *record, guint64 time_ns, gpointer data);

/* @contents must outlive @self, which must be cleared even after a failure. */
gboolean
stk_perf_file_init (StkPerfFile *self, StkImport *import, GBytes *contents, GError **error);
void stk_perf_file_clear (StkPerfFile *self);

/* Like stk_perf_record_take(), but it knows the records that perf adds. */
gboolean stk_perf_file_take_record (StkCursor *records, StkPerfRecord *record);

/* Returns the index of the event with this id, or -1. */
int stk_perf_file_find_event (const StkPerfFile *self, guint64 id);
/* Returns the index of the event that made one of the kernel's records, or -1. */
int stk_perf_file_identify (const StkPerfFile *self, const StkPerfRecord *record);

/* Gives @func the kernel's records by time. Stops early, marking the import, at damage. */
void
stk_perf_file_replay (StkPerfFile *self, StkImport *import, StkPerfRecordFunc func, gpointer data);

static inline const StkPerfEvent *
stk_perf_file_get_event (const StkPerfFile *self, guint index)
{
  return &g_array_index (self->events, StkPerfEvent, index);
}

/* The records that perf adds to the kernel's. */
enum
{
  STK_PERF_RECORD_ATTRIBUTE = 64,
  STK_PERF_RECORD_TRACING_DATA = 66,
  STK_PERF_RECORD_BUILD_ID = 67,
  STK_PERF_RECORD_END_OF_ROUND = 68,
  STK_PERF_RECORD_HARDWARE_TRACE = 71,
  STK_PERF_RECORD_EVENT_UPDATE = 78,
  STK_PERF_RECORD_FEATURE = 80,
  STK_PERF_RECORD_COMPRESSED = 81,
  STK_PERF_RECORD_COMPRESSED_ALIGNED = 83,
};

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkPerfFile, stk_perf_file_clear)
