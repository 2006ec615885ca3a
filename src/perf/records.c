#include "perf/records.h"

#define WORD sizeof (guint64)
#define BRANCH_SIZE (3 * WORD)

/* Newer than some kernel headers. */
#define MISC_HAS_BUILD_ID (1U << 14)
#define BRANCH_HARDWARE_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)

#define TRAILER_FIELDS                                                                             \
  (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | FIELDS_FROM_ID | PERF_SAMPLE_IDENTIFIER)
#define FIELDS_FROM_ID (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)

StkPerfLayout
stk_perf_layout_from_attr (const struct perf_event_attr *attr)
{
  g_return_val_if_fail (attr != NULL, (StkPerfLayout){ 0 });

  return (StkPerfLayout){ attr->sample_type,
                          attr->read_format,
                          attr->branch_sample_type,
                          attr->sample_regs_user,
                          attr->freq ? 0 : attr->sample_period,
                          attr->sample_id_all };
}

gboolean
stk_perf_record_take (StkCursor *records, StkPerfRecord *record)
{
  StkCursor rest = *records;
  guint16 size;

  record->type = stk_cursor_read_u32 (&rest);
  record->misc = stk_cursor_read_u16 (&rest);
  size = stk_cursor_read_u16 (&rest);
  if (size < sizeof (struct perf_event_header))
    return FALSE;

  record->body = stk_cursor_split (&rest, size - sizeof (struct perf_event_header));
  if (!rest.overrun)
    *records = rest;
  return !rest.overrun;
}

/* The size of those of @fields that the layout has, if each is one word. */
static gsize
measure (const StkPerfLayout *layout, guint64 fields)
{
  return WORD * __builtin_popcountll (layout->sample_type & fields);
}

/* Returns a cursor behind @before in a sample, or at @last in another record's trailer. */
static StkCursor
find_field (const StkPerfRecord *record, const StkPerfLayout *layout, guint64 before, guint64 last)
{
  StkCursor body = record->body;

  if (record->type == PERF_RECORD_SAMPLE)
    stk_cursor_take (&body, measure (layout, before));
  else if (layout->has_trailers)
    stk_cursor_take (&body, stk_cursor_get_remaining (&body) - measure (layout, last));
  else
    stk_cursor_fail (&body);
  return body;
}

guint64
stk_perf_record_get_id (const StkPerfRecord *record, const StkPerfLayout *layout)
{
  const guint64 before_id = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
  StkCursor field = layout->sample_type & PERF_SAMPLE_IDENTIFIER
                        ? find_field (record, layout, 0, PERF_SAMPLE_IDENTIFIER)
                        : find_field (record, layout, before_id, FIELDS_FROM_ID);

  return layout->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)
             ? stk_cursor_read_u64 (&field)
             : 0;
}

static StkPerfOrigin
read_origin (StkCursor *body, const StkPerfLayout *layout)
{
  StkPerfOrigin origin = { -1, -1 };

  if ((layout->sample_type & PERF_SAMPLE_TID) && !body->overrun)
    {
      origin.pid = stk_cursor_read_u32 (body);
      origin.tid = stk_cursor_read_u32 (body);
    }
  if (layout->sample_type & PERF_SAMPLE_TIME)
    origin.time_ns = stk_cursor_read_u64 (body);
  return origin;
}

StkPerfOrigin
stk_perf_record_get_origin (const StkPerfRecord *record, const StkPerfLayout *layout)
{
  const guint64 origin_fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  StkPerfOrigin origin;
  StkCursor field;

  /* A recording's context switches, of which there may be millions, hold nothing else. */
  if (record->type == PERF_RECORD_SWITCH && layout->has_trailers
      && (layout->sample_type & origin_fields) == origin_fields
      && stk_cursor_get_remaining (&record->body) >= 2 * WORD)
    {
      G_STATIC_ASSERT (sizeof origin == 2 * WORD);
      memcpy (&origin, record->body.at, sizeof origin);
      return origin;
    }

  field = find_field (record, layout, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP, TRAILER_FIELDS);
  return read_origin (&field, layout);
}

StkPerfTask
stk_perf_record_get_task (const StkPerfRecord *record)
{
  StkCursor body = record->body;
  StkPerfTask task;

  task.pid = stk_cursor_read_u32 (&body);
  task.parent_pid = stk_cursor_read_u32 (&body);
  task.tid = stk_cursor_read_u32 (&body);
  task.parent_tid = stk_cursor_read_u32 (&body);
  return task;
}

static const char *
get_text (StkCursor body)
{
  return memchr (body.at, '\0', stk_cursor_get_remaining (&body)) ? (const char *) body.at : "";
}

StkPerfName
stk_perf_record_get_name (const StkPerfRecord *record)
{
  StkPerfName name = { .is_exec = (record->misc & PERF_RECORD_MISC_COMM_EXEC) != 0 };
  StkCursor body = record->body;

  name.pid = stk_cursor_read_u32 (&body);
  name.tid = stk_cursor_read_u32 (&body);
  name.name = get_text (body);
  return name;
}

/* Either a device, an inode and its generation; or a size, padding and a build id. */
static void
read_file_identity (StkPerfMapping *mapping, StkCursor identity, gboolean has_build_id)
{
  guint size = stk_cursor_read_u8 (&identity);

  stk_cursor_take (&identity, (has_build_id ? sizeof (guint32) : WORD) - 1);
  if (!has_build_id)
    mapping->inode = stk_cursor_read_u64 (&identity);
  for (guint i = 0; has_build_id && i < MIN (size, STK_PERF_MAX_BUILD_ID_SIZE); i++)
    {
      guint byte = stk_cursor_read_u8 (&identity);

      mapping->build_id[2 * i] = "0123456789abcdef"[byte >> 4];
      mapping->build_id[2 * i + 1] = "0123456789abcdef"[byte & 15];
    }
}

StkPerfMapping
stk_perf_record_get_mapping (const StkPerfRecord *record)
{
  StkCursor body = record->body;
  StkPerfMapping mapping = { .pid = stk_cursor_read_u32 (&body) };

  stk_cursor_take (&body, sizeof (guint32)); /* the thread */
  mapping.start = stk_cursor_read_u64 (&body);
  mapping.end = mapping.start + stk_cursor_read_u64 (&body);
  mapping.offset = stk_cursor_read_u64 (&body);
  if (record->type == PERF_RECORD_MMAP2)
    {
      read_file_identity (&mapping, stk_cursor_split (&body, 3 * WORD),
                          record->misc & MISC_HAS_BUILD_ID);
      stk_cursor_take (&body, WORD); /* protection and flags */
    }
  mapping.path = get_text (body);
  return mapping;
}

guint64
stk_perf_record_count_lost (const StkPerfRecord *record)
{
  StkCursor body = record->body;

  if (record->type == PERF_RECORD_LOST)
    stk_cursor_take (&body, WORD); /* the event's id */
  return stk_cursor_read_u64 (&body);
}

/* Samples. */

static StkCursor
split_array (StkCursor *body, guint64 count, gsize item_size)
{
  guint64 size;

  return stk_cursor_split (body,
                           __builtin_mul_overflow (count, item_size, &size) ? G_MAXUINT64 : size);
}

static gsize
measure_read_fields (const StkPerfLayout *layout, guint64 fields)
{
  return WORD * __builtin_popcountll (layout->read_format & fields);
}

/* A group has its times before all counters, and a single counter between its value and its id. */
static StkCursor
split_counts (StkCursor *body, const StkPerfLayout *layout)
{
  gsize times =
      measure_read_fields (layout, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
  gsize entry_size = WORD + measure_read_fields (layout, PERF_FORMAT_ID | STK_PERF_FORMAT_LOST);
  guint64 count;

  if (!(layout->read_format & PERF_FORMAT_GROUP))
    return stk_cursor_split (body, entry_size + times);

  count = stk_cursor_read_u64 (body);
  stk_cursor_take (body, times);
  return split_array (body, count, entry_size);
}

gboolean
stk_perf_sample_take_count (StkPerfSample *self, guint64 *id, guint64 *count)
{
  const StkPerfLayout *layout = self->layout;

  if (stk_cursor_get_remaining (&self->counts) == 0 || !(layout->read_format & PERF_FORMAT_ID))
    return FALSE;

  *count = stk_cursor_read_u64 (&self->counts);
  if (!(layout->read_format & PERF_FORMAT_GROUP))
    stk_cursor_take (&self->counts,
                     measure_read_fields (layout, PERF_FORMAT_TOTAL_TIME_ENABLED
                                                      | PERF_FORMAT_TOTAL_TIME_RUNNING));
  *id = stk_cursor_read_u64 (&self->counts);
  stk_cursor_take (&self->counts, measure_read_fields (layout, STK_PERF_FORMAT_LOST));
  return TRUE;
}

static StkCursor
split_branches (StkCursor *body, const StkPerfLayout *layout)
{
  guint64 count = stk_cursor_read_u64 (body);
  StkCursor branches;

  if (layout->branch_sample_type & BRANCH_HARDWARE_INDEX)
    stk_cursor_take (body, WORD);
  branches = split_array (body, count, BRANCH_SIZE);
  if (layout->branch_sample_type & BRANCH_COUNTERS)
    stk_cursor_take_array (body, count, WORD);
  return branches;
}

/* A fixed amount of room, then how much of it was filled. */
static StkCursor
split_stack (StkCursor *body)
{
  guint64 size = stk_cursor_read_u64 (body);
  StkCursor room = stk_cursor_split (body, size);
  guint64 used = size > 0 ? stk_cursor_read_u64 (body) : 0;

  return stk_cursor_split (&room, MIN (used, size));
}

gboolean
stk_perf_sample_parse (StkPerfSample *self,
                       const StkPerfLayout *layout,
                       const StkPerfRecord *record)
{
  guint64 fields = layout->sample_type;
  StkCursor body = record->body;
  guint64 abi;

  *self = (StkPerfSample){ layout, .mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK,
                           .period = layout->period };
  stk_cursor_take (&body, measure (layout, PERF_SAMPLE_IDENTIFIER));
  if (fields & PERF_SAMPLE_IP)
    self->ip = stk_cursor_read_u64 (&body);
  self->origin = read_origin (&body, layout);
  if (fields & PERF_SAMPLE_ADDR)
    self->address = stk_cursor_read_u64 (&body);
  stk_cursor_take (&body, measure (layout, PERF_SAMPLE_ID));
  if (fields & PERF_SAMPLE_STREAM_ID)
    self->stream_id = stk_cursor_read_u64 (&body);
  if (fields & PERF_SAMPLE_CPU)
    {
      self->cpu = stk_cursor_read_u32 (&body);
      stk_cursor_take (&body, sizeof (guint32));
    }
  if (fields & PERF_SAMPLE_PERIOD)
    self->period = stk_cursor_read_u64 (&body);
  if (fields & PERF_SAMPLE_READ)
    self->counts = split_counts (&body, layout);
  if (fields & PERF_SAMPLE_CALLCHAIN)
    self->chain = split_array (&body, stk_cursor_read_u64 (&body), WORD);
  if (fields & PERF_SAMPLE_RAW)
    self->raw = stk_cursor_split (&body, stk_cursor_read_u32 (&body));
  if (fields & PERF_SAMPLE_BRANCH_STACK)
    self->branches = split_branches (&body, layout);
  if ((fields & PERF_SAMPLE_REGS_USER) && (abi = stk_cursor_read_u64 (&body)) != 0)
    {
      self->is_64_bit = abi & PERF_SAMPLE_REGS_ABI_64;
      self->registers = split_array (&body, __builtin_popcountll (layout->user_registers), WORD);
    }
  if (fields & PERF_SAMPLE_STACK_USER)
    self->stack = split_stack (&body);
  return !body.overrun;
}

gboolean
stk_perf_sample_split_chain (const StkPerfSample *self, GArray *kernel, GArray *user)
{
  GArray *part = self->mode == PERF_RECORD_MISC_KERNEL ? kernel : user;
  StkCursor chain = self->chain;
  gboolean is_whole = TRUE;

  g_array_set_size (kernel, 0);
  g_array_set_size (user, 0);
  while (stk_cursor_get_remaining (&chain) > 0)
    {
      guint64 address = stk_cursor_read_u64 (&chain);

      if (address == PERF_CONTEXT_KERNEL)
        part = kernel;
      else if (address == PERF_CONTEXT_USER)
        part = user;
      else if (address >= PERF_CONTEXT_MAX)
        part = NULL; /* a guest's, or left for a later record */
      else if (part == NULL)
        is_whole = FALSE;
      else if (address != 0)
        g_array_append_val (part, address);
    }
  return is_whole;
}
