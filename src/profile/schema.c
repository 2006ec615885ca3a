#include "profile/schema.h"

/* A capture stores fields in this order: new ones go at the end. */

#define FIELD(Row, member, kind, target)                                                           \
  {                                                                                                \
#member, G_STRUCT_OFFSET(Row, member), G_SIZEOF_MEMBER(Row, member), kind, target              \
  }
#define NUMBER(Row, member) FIELD (Row, member, STK_FIELD_NUMBER, 0)
#define TIME(Row, member) FIELD (Row, member, STK_FIELD_TIME, 0)
#define DURATION(Row, member) FIELD (Row, member, STK_FIELD_DURATION, 0)
#define ENUM(Row, member, limit) FIELD (Row, member, STK_FIELD_ENUM, limit)
#define ID(Row, member, table) FIELD (Row, member, STK_FIELD_ID, STK_TABLE_##table)

static const StkField modules_fields[] = {
  ID (StkModule, path, STRINGS),
  ID (StkModule, build_id, STRINGS),
  ID (StkModule, name, STRINGS),
  NUMBER (StkModule, flags),
};

static const StkField functions_fields[] = {
  ID (StkFunction, name, STRINGS),
  ID (StkFunction, module, MODULES),
  NUMBER (StkFunction, flags),
  ID (StkFunction, file, STRINGS),
  NUMBER (StkFunction, line),
  ENUM (StkFunction, language, STK_N_LANGUAGES),
  ENUM (StkFunction, origin, STK_N_ORIGINS),
};

static const StkField locations_fields[] = {
  ID (StkLocation, function, FUNCTIONS),
  ID (StkLocation, file, STRINGS),
  NUMBER (StkLocation, line),
  ID (StkLocation, inlined_into, LOCATIONS),
};

static const StkField frames_fields[] = {
  NUMBER (StkFrame, offset),
  ID (StkFrame, module, MODULES),
  ID (StkFrame, location, LOCATIONS),
  NUMBER (StkFrame, function_offset),
};

static const StkField stacks_fields[] = {
  ID (StkStack, parent, STACKS),
  ID (StkStack, frame, FRAMES),
};

static const StkField processes_fields[] = {
  TIME (StkProcess, start_ns),    TIME (StkProcess, end_ns),
  NUMBER (StkProcess, pid),       ID (StkProcess, parent, PROCESSES),
  ID (StkProcess, name, STRINGS), ID (StkProcess, command_line, STRINGS),
};

static const StkField threads_fields[] = {
  TIME (StkThread, start_ns),         TIME (StkThread, end_ns),      NUMBER (StkThread, tid),
  ID (StkThread, process, PROCESSES), ID (StkThread, name, STRINGS),
};

static const StkField locks_fields[] = {
  NUMBER (StkLock, address),        NUMBER (StkLock, symbol_offset),
  ID (StkLock, process, PROCESSES), ENUM (StkLock, type, STK_N_LOCK_TYPES),
  ID (StkLock, kind, STRINGS),      ID (StkLock, symbol, STRINGS),
  ID (StkLock, origin, STACKS),     ID (StkLock, first_wait, STACKS),
  NUMBER (StkLock, block_address),
};

static const StkField counters_fields[] = {
  ID (StkCounter, category, STRINGS),
  ID (StkCounter, name, STRINGS),
  ID (StkCounter, process, PROCESSES),
  ENUM (StkCounter, unit, STK_N_UNITS),
};

static const StkField columns_fields[] = {
  ID (StkColumn, name, STRINGS),
  ENUM (StkColumn, unit, STK_N_UNITS),
  NUMBER (StkColumn, estimated),
};

static const StkField notices_fields[] = {
  ID (StkNotice, kind, STRINGS),
  ID (StkNotice, text, STRINGS),
  ID (StkNotice, remedy, STRINGS),
};

static const StkField properties_fields[] = {
  ID (StkProperty, key, STRINGS),
  ID (StkProperty, value, STRINGS),
};

static const StkField samples_fields[] = {
  TIME (StkSample, time_ns),
  DURATION (StkSample, span_ns),
  DURATION (StkSample, weight_ns),
  ID (StkSample, stack, STACKS),
  ID (StkSample, thread, THREADS),
  NUMBER (StkSample, count),
  ENUM (StkSample, state, STK_N_STATES),
};

static const StkField allocations_fields[] = {
  TIME (StkAllocation, time_ns),     NUMBER (StkAllocation, size),
  NUMBER (StkAllocation, bytes),     NUMBER (StkAllocation, count),
  ID (StkAllocation, stack, STACKS), ID (StkAllocation, thread, THREADS),
  NUMBER (StkAllocation, flags),
};

static const StkField frees_fields[] = {
  TIME (StkFree, time_ns),     ID (StkFree, allocation, ALLOCATIONS),
  ID (StkFree, stack, STACKS), ID (StkFree, thread, THREADS),
  NUMBER (StkFree, flags),
};

static const StkField churns_fields[] = {
  TIME (StkChurn, time_ns),           DURATION (StkChurn, span_ns),
  NUMBER (StkChurn, bytes),           NUMBER (StkChurn, count),
  NUMBER (StkChurn, temporary_count), DURATION (StkChurn, mean_lifetime_ns),
  ID (StkChurn, stack, STACKS),       ID (StkChurn, thread, THREADS),
};

static const StkField waits_fields[] = {
  TIME (StkWait, time_ns),       DURATION (StkWait, span_ns),
  DURATION (StkWait, wait_ns),   DURATION (StkWait, longest_ns),
  NUMBER (StkWait, count),       ID (StkWait, lock, LOCKS),
  ID (StkWait, stack, STACKS),   ID (StkWait, thread, THREADS),
  ID (StkWait, holder, THREADS), ENUM (StkWait, event, STK_N_WAIT_EVENTS),
  NUMBER (StkWait, flags),
};

static const StkField blames_fields[] = {
  TIME (StkBlame, time_ns),
  DURATION (StkBlame, span_ns),
  DURATION (StkBlame, wait_ns),
  ID (StkBlame, lock, LOCKS),
  ID (StkBlame, stack, STACKS),
  ID (StkBlame, thread, THREADS),
  ENUM (StkBlame, event, STK_N_WAIT_EVENTS),
};

static const StkField marks_fields[] = {
  TIME (StkMark, time_ns),         DURATION (StkMark, span_ns), ID (StkMark, thread, THREADS),
  ID (StkMark, category, STRINGS), ID (StkMark, name, STRINGS), ID (StkMark, message, STRINGS),
};

static const StkField readings_fields[] = {
  TIME (StkReading, time_ns),
  NUMBER (StkReading, value),
  ID (StkReading, counter, COUNTERS),
};

static const StkField values_fields[] = {
  TIME (StkValue, time_ns),     NUMBER (StkValue, value),       ID (StkValue, column, COLUMNS),
  ID (StkValue, stack, STACKS), ID (StkValue, thread, THREADS),
};

static const StkField logs_fields[] = {
  TIME (StkLog, time_ns),
  ID (StkLog, process, PROCESSES),
  ID (StkLog, text, STRINGS),
  ENUM (StkLog, stream, STK_N_LOG_STREAMS),
};

#define PLACE(Row, member)                                                                         \
  .name = #member, .row_size = sizeof (Row), .rows_offset = G_STRUCT_OFFSET (StkProfile, member),  \
  .count_offset = G_STRUCT_OFFSET (StkProfile, n_##member)
#define TABLE(Row, member)                                                                         \
  PLACE (Row, member), .fields = member##_fields, .n_fields = G_N_ELEMENTS (member##_fields)

const StkTableSchema stk_table_schemas[STK_N_TABLES] = {
  [STK_TABLE_STRINGS] = { PLACE (const char *, strings) },
  [STK_TABLE_MODULES] = { TABLE (StkModule, modules), .editable = TRUE },
  [STK_TABLE_FUNCTIONS] = { TABLE (StkFunction, functions), .editable = TRUE },
  [STK_TABLE_LOCATIONS] = { TABLE (StkLocation, locations) },
  [STK_TABLE_FRAMES] = { TABLE (StkFrame, frames), .editable = TRUE },
  [STK_TABLE_STACKS] = { TABLE (StkStack, stacks) },
  [STK_TABLE_PROCESSES] = { TABLE (StkProcess, processes), .editable = TRUE },
  [STK_TABLE_THREADS] = { TABLE (StkThread, threads), .editable = TRUE },
  [STK_TABLE_LOCKS] = { TABLE (StkLock, locks), .editable = TRUE },
  [STK_TABLE_COUNTERS] = { TABLE (StkCounter, counters) },
  [STK_TABLE_COLUMNS] = { TABLE (StkColumn, columns) },
  [STK_TABLE_NOTICES] = { TABLE (StkNotice, notices) },
  [STK_TABLE_PROPERTIES] = { TABLE (StkProperty, properties) },
  [STK_TABLE_SAMPLES] = { TABLE (StkSample, samples), .has_span = TRUE },
  [STK_TABLE_ALLOCATIONS] = { TABLE (StkAllocation, allocations) },
  [STK_TABLE_FREES] = { TABLE (StkFree, frees) },
  [STK_TABLE_CHURNS] = { TABLE (StkChurn, churns), .has_span = TRUE },
  [STK_TABLE_WAITS] = { TABLE (StkWait, waits), .has_span = TRUE },
  [STK_TABLE_BLAMES] = { TABLE (StkBlame, blames), .has_span = TRUE },
  [STK_TABLE_MARKS] = { TABLE (StkMark, marks), .has_span = TRUE },
  [STK_TABLE_READINGS] = { TABLE (StkReading, readings) },
  [STK_TABLE_VALUES] = { TABLE (StkValue, values) },
  [STK_TABLE_LOGS] = { TABLE (StkLog, logs) },
};
