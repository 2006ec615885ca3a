/* perf's records have no fixed layout: which fields one has, and so where each lies, depends on how
 * its event was opened. This is the one decoder of them, for the kernel's rings and for perf.data.
 *
 * It trusts no size, heeds the cursor's byte order, and copies nothing: what it gives points into
 * the record. Times are on the event's own clock.
 */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>

#include "base/cursor.h"

#define STK_PERF_MAX_BUILD_ID_SIZE 20
#define STK_PERF_FORMAT_LOST (1U << 4) /* PERF_FORMAT_LOST, from Linux 6.0 */

/* The parts of a perf_event_attr that shape its records. */
typedef struct
{
  guint64 sample_type;
  guint64 read_format;
  guint64 branch_sample_type;
  guint64 user_registers;
  guint64 period;        /* 0 if it varies */
  gboolean has_trailers; /* other records end with some of a sample's fields */
} StkPerfLayout;

typedef struct
{
  guint32 type;
  guint16 misc;
  StkCursor body;
} StkPerfRecord;

/* Who caused a record, and when. What the record lacks is -1 for an id, and otherwise 0. */
typedef struct
{
  gint32 pid;
  gint32 tid;
  guint64 time_ns;
} StkPerfOrigin;

typedef struct
{
  const StkPerfLayout *layout;
  StkPerfOrigin origin;
  guint mode; /* PERF_RECORD_MISC_USER and so on */
  guint32 cpu;
  guint64 ip;
  guint64 address; /* of a fault; 0 for a clock */
  guint64 period;
  guint64 stream_id; /* of the very event, where an id is that of the event that it inherits from */

  /* These are empty if the sample lacks them. */
  StkCursor counts;
  StkCursor chain;
  StkCursor raw;
  StkCursor branches;
  StkCursor registers;
  StkCursor stack; /* the valid part of the copy */
  gboolean is_64_bit;
} StkPerfSample;

/* PERF_RECORD_FORK and PERF_RECORD_EXIT */
typedef struct
{
  gint32 pid;
  gint32 parent_pid;
  gint32 tid;
  gint32 parent_tid;
} StkPerfTask;

/* PERF_RECORD_COMM */
typedef struct
{
  gint32 pid;
  gint32 tid;
  const char *name;
  gboolean is_exec;
} StkPerfName;

/* PERF_RECORD_MMAP and PERF_RECORD_MMAP2 */
typedef struct
{
  gint32 pid;
  guint64 start;
  guint64 end;
  guint64 offset;
  guint64 inode; /* or 0 */
  const char *path;
  char build_id[2 * STK_PERF_MAX_BUILD_ID_SIZE + 1]; /* in hexadecimal, or empty */
} StkPerfMapping;

StkPerfLayout stk_perf_layout_from_attr (const struct perf_event_attr *attr);

/* Takes the next record. Returns FALSE, and takes nothing, unless it is whole. */
gboolean stk_perf_record_take (StkCursor *records, StkPerfRecord *record);

/* The id of the event that made @record, or 0. All events of a file have it in the same place. */
guint64 stk_perf_record_get_id (const StkPerfRecord *record, const StkPerfLayout *layout);
StkPerfOrigin stk_perf_record_get_origin (const StkPerfRecord *record, const StkPerfLayout *layout);

/* Each is for records of its own type. Text without an end reads as empty. */
StkPerfTask stk_perf_record_get_task (const StkPerfRecord *record);
StkPerfName stk_perf_record_get_name (const StkPerfRecord *record);
StkPerfMapping stk_perf_record_get_mapping (const StkPerfRecord *record);
/* For PERF_RECORD_LOST and PERF_RECORD_LOST_SAMPLES. */
guint64 stk_perf_record_count_lost (const StkPerfRecord *record);

/* Returns FALSE if the record is shorter than the fields of @layout, which must outlive @self. */
gboolean stk_perf_sample_parse (StkPerfSample *self,
                                const StkPerfLayout *layout,
                                const StkPerfRecord *record);

/* Takes the next of the counters that a group's leader read with its sample. */
gboolean stk_perf_sample_take_count (StkPerfSample *self, guint64 *id, guint64 *count);

/* Fills the two arrays of guint64 with the call chain's addresses, innermost first. Returns FALSE
 * if it had others too, such as a guest's.
 */
gboolean stk_perf_sample_split_chain (const StkPerfSample *self, GArray *kernel, GArray *user);
