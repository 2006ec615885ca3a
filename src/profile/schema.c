#include "profile/schema.h"

/* A field's index is its number in a capture. Add new ones at the end, and remove none. */

#define FIELD(Row, member, ...)                                                                    \
  {                                                                                                \
    G_STRINGIFY (member), offsetof (Row, member), G_SIZEOF_MEMBER (Row, member), __VA_ARGS__       \
  }
#define NUMBER(Row, member, ...) FIELD (Row, member, STK_FIELD_NUMBER, 0, __VA_ARGS__)
#define TIME(Row, member, ...) FIELD (Row, member, STK_FIELD_TIME, 0, __VA_ARGS__)
#define DURATION(Row, member, ...) FIELD (Row, member, STK_FIELD_DURATION, 0, __VA_ARGS__)
#define ID(Row, member, table, ...)                                                                \
  FIELD (Row, member, STK_FIELD_ID, STK_TABLE_##table, __VA_ARGS__)
#define ENUM(Row, member, limit, unknown, ...)                                                     \
  FIELD (Row, member, STK_FIELD_ENUM, limit, .other = (unknown), __VA_ARGS__)

/* clang-format off */
static const StkField modules_fields[] = {
  [0] = ID (StkModule, path, STRINGS),
  [1] = ID (StkModule, build_id, STRINGS),
  [2] = ID (StkModule, name, STRINGS),
  [3] = NUMBER (StkModule, flags),
};

static const StkField functions_fields[] = {
  [0] = ID (StkFunction, name, STRINGS),
  [1] = ID (StkFunction, module, MODULES),
  [2] = NUMBER (StkFunction, flags),
  [3] = ID (StkFunction, file, STRINGS),
  [4] = NUMBER (StkFunction, line),
  [5] = ENUM (StkFunction, language, STK_N_LANGUAGES, STK_LANGUAGE_UNKNOWN),
  [6] = ENUM (StkFunction, origin, STK_N_ORIGINS, STK_ORIGIN_UNKNOWN),
};

static const StkField locations_fields[] = {
  [0] = ID (StkLocation, function, FUNCTIONS),
  [1] = ID (StkLocation, file, STRINGS),
  [2] = NUMBER (StkLocation, line),
  [3] = ID (StkLocation, inlined_into, LOCATIONS),
};

static const StkField frames_fields[] = {
  [0] = NUMBER (StkFrame, offset),
  [1] = ID (StkFrame, module, MODULES),
  [2] = ID (StkFrame, location, LOCATIONS, STK_ROLE_REQUIRED),
  [3] = NUMBER (StkFrame, function_offset),
};

static const StkField stacks_fields[] = {
  [0] = ID (StkStack, parent, STACKS),
  [1] = ID (StkStack, frame, FRAMES, STK_ROLE_REQUIRED),
};

static const StkField processes_fields[] = {
  [0] = TIME (StkProcess, start_ns),
  [1] = TIME (StkProcess, end_ns, STK_ROLE_END),
  [2] = NUMBER (StkProcess, pid),
  [3] = ID (StkProcess, parent, PROCESSES),
  [4] = ID (StkProcess, name, STRINGS),
  [5] = ID (StkProcess, command_line, STRINGS),
  [6] = NUMBER (StkProcess, peak_rss_bytes),
  [7] = ENUM (StkProcess, leak_check, STK_N_LEAK_CHECKS, STK_LEAK_CHECK_SKIPPED),
  [8] = DURATION (StkProcess, teardown_ns),
};

static const StkField threads_fields[] = {
  [0] = TIME (StkThread, start_ns),
  [1] = TIME (StkThread, end_ns, STK_ROLE_END),
  [2] = NUMBER (StkThread, tid),
  [3] = ID (StkThread, process, PROCESSES),
  [4] = ID (StkThread, name, STRINGS),
};

static const StkField locks_fields[] = {
  [0] = NUMBER (StkLock, address),
  [1] = NUMBER (StkLock, symbol_offset),
  [2] = ID (StkLock, process, PROCESSES),
  [3] = ENUM (StkLock, type, STK_N_LOCK_TYPES, STK_LOCK_OTHER),
  [4] = ID (StkLock, kind, STRINGS),
  [5] = ID (StkLock, symbol, STRINGS),
  [6] = ID (StkLock, origin, STACKS),
  [7] = ID (StkLock, first_wait, STACKS),
  [8] = NUMBER (StkLock, block_address),
};

static const StkField counters_fields[] = {
  [0] = ID (StkCounter, category, STRINGS),
  [1] = ID (StkCounter, name, STRINGS),
  [2] = ID (StkCounter, process, PROCESSES, STK_ROLE_OWNER),
  [3] = ENUM (StkCounter, unit, STK_N_UNITS, STK_UNIT_COUNT),
};

static const StkField columns_fields[] = {
  [0] = ID (StkColumn, name, STRINGS),
  [1] = ENUM (StkColumn, unit, STK_N_UNITS, STK_UNIT_COUNT),
  [2] = NUMBER (StkColumn, estimated),
  [3] = NUMBER (StkColumn, timeless, STK_ROLE_TIMELESS),
};

static const StkField notices_fields[] = {
  [0] = ID (StkNotice, kind, STRINGS),
  [1] = ID (StkNotice, text, STRINGS),
  [2] = ID (StkNotice, remedy, STRINGS),
};

static const StkField properties_fields[] = {
  [0] = ID (StkProperty, key, STRINGS),
  [1] = ID (StkProperty, value, STRINGS),
};

static const StkField samples_fields[] = {
  [0] = TIME (StkSample, time_ns),
  [1] = DURATION (StkSample, span_ns, STK_ROLE_SPAN),
  [2] = DURATION (StkSample, weight_ns, STK_ROLE_SHARED),
  [3] = ID (StkSample, stack, STACKS, STK_ROLE_STACK),
  [4] = ID (StkSample, thread, THREADS, STK_ROLE_OWNER),
  [5] = NUMBER (StkSample, count, STK_ROLE_SHARED | STK_ROLE_COUNT),
  [6] = ENUM (StkSample, state, STK_N_STATES, STK_STATE_OTHER_WAIT, .roles = STK_ROLE_STATE),
};

static const StkField allocations_fields[] = {
  [0] = TIME (StkAllocation, time_ns, STK_ROLE_LASTING),
  [1] = NUMBER (StkAllocation, size),
  [2] = NUMBER (StkAllocation, bytes),
  [3] = NUMBER (StkAllocation, count),
  [4] = ID (StkAllocation, stack, STACKS, STK_ROLE_STACK),
  [5] = ID (StkAllocation, thread, THREADS, STK_ROLE_OWNER),
  [6] = NUMBER (StkAllocation, flags),
};

static const StkField frees_fields[] = {
  [0] = TIME (StkFree, time_ns),
  [1] = ID (StkFree, allocation, ALLOCATIONS, STK_ROLE_OWNER),
  [2] = ID (StkFree, stack, STACKS),
  [3] = ID (StkFree, thread, THREADS),
  [4] = NUMBER (StkFree, flags),
};

static const StkField churns_fields[] = {
  [0] = TIME (StkChurn, time_ns),
  [1] = DURATION (StkChurn, span_ns, STK_ROLE_SPAN),
  [2] = NUMBER (StkChurn, bytes, STK_ROLE_SHARED | STK_ROLE_SIZE),
  [3] = NUMBER (StkChurn, count, STK_ROLE_SHARED | STK_ROLE_COUNT),
  [4] = NUMBER (StkChurn, temporary_count, STK_ROLE_SHARED),
  [5] = DURATION (StkChurn, mean_lifetime_ns, STK_ROLE_MEAN),
  [6] = ID (StkChurn, stack, STACKS, STK_ROLE_STACK),
  [7] = ID (StkChurn, thread, THREADS, STK_ROLE_OWNER),
};

static const StkField losses_fields[] = {
  [0] = TIME (StkLoss, time_ns, STK_ROLE_LASTING),
  [1] = NUMBER (StkLoss, bytes, STK_ROLE_SUMMED),
  [2] = NUMBER (StkLoss, count, STK_ROLE_SUMMED | STK_ROLE_COUNT),
  [3] = ID (StkLoss, stack, STACKS, STK_ROLE_STACK),
  [4] = ID (StkLoss, own_stack, STACKS),
  [5] = ID (StkLoss, thread, THREADS, STK_ROLE_OWNER),
  [6] = ENUM (StkLoss, kind, STK_N_LOSS_KINDS, STK_LOSS_MAPPING),
};

static const StkField footprints_fields[] = {
  [0] = TIME (StkFootprint, time_ns, STK_ROLE_LEVEL),
  [1] = NUMBER (StkFootprint, arena_bytes, STK_ROLE_DETAIL),
  [2] = NUMBER (StkFootprint, stack_bytes, STK_ROLE_DETAIL),
  [3] = NUMBER (StkFootprint, other_bytes, STK_ROLE_DETAIL),
  [4] = NUMBER (StkFootprint, file_bytes, STK_ROLE_DETAIL),
  [5] = ID (StkFootprint, process, PROCESSES, STK_ROLE_OWNER),
};

static const StkField touches_fields[] = {
  [0] = TIME (StkTouch, time_ns, STK_ROLE_LASTING),
  [1] = NUMBER (StkTouch, bytes, STK_ROLE_SUMMED),
  [2] = ID (StkTouch, stack, STACKS, STK_ROLE_STACK),
  [3] = ID (StkTouch, thread, THREADS, STK_ROLE_OWNER),
};

static const StkField waits_fields[] = {
  [0] = TIME (StkWait, time_ns),
  [1] = DURATION (StkWait, span_ns, STK_ROLE_SPAN),
  [2] = DURATION (StkWait, wait_ns, STK_ROLE_SHARED),
  [3] = DURATION (StkWait, longest_ns, STK_ROLE_HIGHEST),
  [4] = NUMBER (StkWait, count, STK_ROLE_SHARED | STK_ROLE_COUNT),
  [5] = ID (StkWait, lock, LOCKS, STK_ROLE_OWNER),
  [6] = ID (StkWait, stack, STACKS, STK_ROLE_STACK),
  [7] = ID (StkWait, thread, THREADS, STK_ROLE_OWNER),
  [8] = ID (StkWait, holder, THREADS),
  [9] = ENUM (StkWait, event, STK_N_WAIT_EVENTS, STK_WAIT_SLEEP_EXCLUSIVE),
  [10] = NUMBER (StkWait, flags),
};

static const StkField blames_fields[] = {
  [0] = TIME (StkBlame, time_ns),
  [1] = DURATION (StkBlame, span_ns, STK_ROLE_SPAN),
  [2] = DURATION (StkBlame, wait_ns, STK_ROLE_SHARED),
  [3] = ID (StkBlame, lock, LOCKS, STK_ROLE_OWNER),
  [4] = ID (StkBlame, stack, STACKS, STK_ROLE_STACK),
  [5] = ID (StkBlame, thread, THREADS, STK_ROLE_OWNER),
  [6] = ENUM (StkBlame, event, STK_N_WAIT_EVENTS, STK_WAIT_SLEEP_EXCLUSIVE),
};

static const StkField wakeups_fields[] = {
  [0] = TIME (StkWakeup, time_ns),
  [1] = DURATION (StkWakeup, span_ns, STK_ROLE_SPAN),
  [2] = DURATION (StkWakeup, wait_ns, STK_ROLE_SHARED),
  [3] = DURATION (StkWakeup, lead_ns, STK_ROLE_MEAN),
  [4] = NUMBER (StkWakeup, count, STK_ROLE_SHARED | STK_ROLE_COUNT),
  [5] = ID (StkWakeup, stack, STACKS, STK_ROLE_STACK),
  [6] = ID (StkWakeup, thread, THREADS, STK_ROLE_OWNER),
  [7] = ID (StkWakeup, waker_stack, STACKS),
  [8] = ID (StkWakeup, waker, THREADS),
  [9] = ID (StkWakeup, on, STRINGS),
  [10] = ENUM (StkWakeup, state, STK_N_STATES, STK_STATE_OTHER_WAIT, .roles = STK_ROLE_STATE),
  [11] = NUMBER (StkWakeup, flags, STK_ROLE_MERGE_FLAG, STK_WAKEUP_MERGED),
};

static const StkField subjects_fields[] = {
  [0] = TIME (StkWaitSubject, time_ns),
  [1] = DURATION (StkWaitSubject, span_ns, STK_ROLE_SPAN),
  [2] = ID (StkWaitSubject, thread, THREADS, STK_ROLE_OWNER),
  [3] = ID (StkWaitSubject, on, STRINGS),
  [4] = ID (StkWaitSubject, peer, THREADS),
  [5] = NUMBER (StkWaitSubject, flags),
};

static const StkField marks_fields[] = {
  [0] = TIME (StkMark, time_ns),
  [1] = DURATION (StkMark, span_ns, STK_ROLE_SPAN),
  [2] = ID (StkMark, thread, THREADS, STK_ROLE_OWNER | STK_ROLE_OPTIONAL),
  [3] = ID (StkMark, category, STRINGS),
  [4] = ID (StkMark, name, STRINGS),
  [5] = ID (StkMark, message, STRINGS, STK_ROLE_DETAIL),
};

static const StkField readings_fields[] = {
  [0] = TIME (StkReading, time_ns, STK_ROLE_LEVEL),
  [1] = NUMBER (StkReading, value, STK_ROLE_DETAIL),
  [2] = ID (StkReading, counter, COUNTERS, STK_ROLE_OWNER),
};

static const StkField values_fields[] = {
  [0] = TIME (StkValue, time_ns),
  [1] = NUMBER (StkValue, value, STK_ROLE_SUMMED),
  [2] = ID (StkValue, column, COLUMNS, STK_ROLE_OWNER),
  [3] = ID (StkValue, stack, STACKS, STK_ROLE_STACK),
  [4] = ID (StkValue, thread, THREADS, STK_ROLE_OWNER),
};

static const StkField logs_fields[] = {
  [0] = TIME (StkLog, time_ns),
  [1] = ID (StkLog, process, PROCESSES, STK_ROLE_OWNER),
  [2] = ID (StkLog, text, STRINGS, STK_ROLE_DETAIL),
  [3] = ENUM (StkLog, stream, STK_N_LOG_STREAMS, STK_LOG_MESSAGE),
};
/* clang-format on */

#define PLACE(wire_number, Row, member)                                                            \
  G_STRINGIFY (member), wire_number, sizeof (Row), offsetof (StkProfile, member),                  \
      offsetof (StkProfile, n_##member)
#define TABLE(id, number, Row, member, ...)                                                        \
  [id] = { PLACE (number, Row, member), member##_fields, G_N_ELEMENTS (member##_fields) },

const StkTableSchema stk_table_schemas[STK_N_TABLES] = {
  [STK_TABLE_STRINGS] = { PLACE (0, const char *, strings) }, STK_ROW_TABLES (TABLE)
};

gboolean
stk_table_is_editable (StkTableId table)
{
  return table == STK_TABLE_MODULES || table == STK_TABLE_FUNCTIONS || table == STK_TABLE_FRAMES
         || table == STK_TABLE_PROCESSES || table == STK_TABLE_THREADS || table == STK_TABLE_LOCKS;
}

const StkField *
stk_table_find_field (StkTableId table, StkFieldRoles roles)
{
  g_return_val_if_fail (table < STK_N_TABLES, NULL);

  for (guint i = 0; i < stk_table_schemas[table].n_fields; i++)
    if ((stk_table_schemas[table].fields[i].roles & roles) == roles)
      return &stk_table_schemas[table].fields[i];
  return NULL;
}

const StkField *
stk_table_find_reference (StkTableId table, StkTableId target)
{
  g_return_val_if_fail (table < STK_N_TABLES, NULL);

  for (guint i = 0; i < stk_table_schemas[table].n_fields; i++)
    {
      const StkField *field = &stk_table_schemas[table].fields[i];

      if (field->kind == STK_FIELD_ID && field->target == target)
        return field;
    }
  return NULL;
}
