/* A profile must hold hundreds of millions of events, be shared between threads, and be written as
 * it grows. So it is flat tables of plain rows, which refer to each other by index.
 *
 * Definitions (strings to columns) are named by their index, and index 0 of each means "none":
 * the empty string, the empty stack, the unknown thread. Events only ever grow and may stand in
 * any order, except where a row says otherwise.
 *
 * Times are nanoseconds since the start of the profile. A row with a span stands for whatever
 * happened in [time_ns, time_ns + span_ns), and a time range takes its share of it.
 *
 * The values of the enums here are stored in captures: add to them, never renumber.
 *
 * A new kind of event is a struct here, a line in STK_EVENT_TABLES below, and its fields in
 * schema.c.
 */
#pragma once

#include "base/language.h"

typedef guint32 StkStringId;
typedef guint32 StkModuleId;
typedef guint32 StkFunctionId;
typedef guint32 StkLocationId;
typedef guint32 StkFrameId;
typedef guint32 StkStackId;
typedef guint32 StkProcessId;
typedef guint32 StkThreadId;
typedef guint32 StkLockId;
typedef guint32 StkCounterId;
typedef guint32 StkColumnId;
typedef guint32 StkAllocationId;

/* The end of a process or thread that outlived the profile. */
#define STK_TIME_OPEN G_MAXINT64

/* The offset of a frame that is known only by its name. */
#define STK_OFFSET_NONE G_MAXUINT64

typedef enum
{
  STK_UNIT_COUNT,
  STK_UNIT_NANOSECONDS,
  STK_UNIT_BYTES,
  STK_UNIT_PERCENT,
  STK_UNIT_BYTES_PER_SECOND,
  STK_N_UNITS
} StkUnit;

typedef enum
{
  STK_MODULE_KERNEL = 1 << 0,
  STK_MODULE_JIT = 1 << 1,
  STK_MODULE_PROGRAM = 1 << 2, /* a process's executable, as opposed to a library */
  STK_MODULE_RUNTIME = 1 << 3, /* an interpreter or a virtual machine, even as the executable */
} StkModuleFlags;

typedef struct
{
  StkStringId path;
  StkStringId build_id; /* lower-case hexadecimal */
  StkStringId name;     /* the path's last part */
  guint32 flags;        /* StkModuleFlags */
} StkModule;

typedef enum
{
  STK_FUNCTION_UNNAMED = 1 << 0,   /* the name is "module+0xoffset" */
  STK_FUNCTION_PSEUDO = 1 << 1,    /* no code, but a label such as "[cut stack]" */
  STK_FUNCTION_MACHINERY = 1 << 2, /* a runtime's means of running code: its eval loop, a stub */
  STK_FUNCTION_SHARED = 1 << 3,    /* a linker folded equal functions, so it may be any of them */
} StkFunctionFlags;

/* Whose code a function is. */
typedef enum
{
  STK_ORIGIN_UNKNOWN,
  STK_ORIGIN_USER,
  STK_ORIGIN_LIBRARY,
  STK_ORIGIN_RUNTIME, /* libc, an interpreter, a language's standard library */
  STK_ORIGIN_KERNEL,
  STK_N_ORIGINS
} StkOrigin;

/* The first five fields are a function's identity. So its inlined copies, a compiler's clones and a
 * JIT's tiers are one row, and two functions that only share a name are two.
 *
 * A source states the language and the origin only if it knows them. Analysis works out the rest
 * from the module, the file and the name.
 */
typedef struct
{
  StkStringId name;
  StkModuleId module;
  StkStringId file; /* that defines it, if known */
  guint32 line;     /* on which its definition starts, or 0; never the line that ran */
  guint32 language; /* StkLanguage */
  guint32 origin;   /* StkOrigin */
  guint32 flags;    /* StkFunctionFlags */
} StkFunction;

/* A line of a function. In inlined code, inlined_into leads outwards to the real function. */
typedef struct
{
  StkFunctionId function;
  StkStringId file;
  guint32 line;
  StkLocationId inlined_into; /* below this row's own index */
} StkLocation;

/* A place in the code. A caller's offset lies inside its call: the return address less one. */
typedef struct
{
  guint64 offset; /* in the module's file; an address where there is no file */
  StkModuleId module;
  StkLocationId location;  /* the innermost; never 0 in a profile's frames, bar frame 0 */
  guint32 function_offset; /* from the start of the real function, if known */
} StkFrame;

typedef struct
{
  StkStackId parent; /* the caller's stack, below this row's own index */
  StkFrameId frame;
} StkStack;

/* Whether a process was checked for lost memory, or else why not. */
typedef enum
{
  STK_LEAK_CHECK_NONE, /* its heap was not recorded, or not by a recorder that checks */
  STK_LEAK_CHECK_AT_EXIT,
  STK_LEAK_CHECK_AT_STOP, /* it still ran when the recording was stopped */
  STK_LEAK_CHECK_KILLED,  /* or it outlived the recording */
  STK_LEAK_CHECK_OTHER_ALLOCATOR,
  STK_LEAK_CHECK_HIDDEN_POINTERS,
  STK_LEAK_CHECK_ODD_HEAP,
  STK_LEAK_CHECK_DENIED,
  STK_LEAK_CHECK_NOT_PAUSED,
  STK_LEAK_CHECK_SKIPPED,
  STK_LEAK_CHECK_INCOMPLETE,
  STK_N_LEAK_CHECKS
} StkLeakCheck;

/* One lifetime of a pid. An exec keeps the row and changes its names. */
typedef struct
{
  gint64 start_ns;
  gint64 end_ns;
  gint64 pid;
  StkProcessId parent;
  StkStringId name;
  StkStringId command_line;
  guint32 leak_check;    /* StkLeakCheck */
  gint64 peak_rss_bytes; /* of its last program; 0 if it is not known */
  gint64 teardown_ns; /* at its end, known to be spent in a runtime's shutdown or in that check */
} StkProcess;

/* One lifetime of a tid. */
typedef struct
{
  gint64 start_ns;
  gint64 end_ns;
  gint64 tid;
  StkProcessId process;
  StkStringId name;
} StkThread;

typedef enum
{
  STK_LOCK_MUTEX,
  STK_LOCK_SPINLOCK,
  STK_LOCK_RWLOCK,
  STK_LOCK_KERNEL,
  /* Waiting for the types from here on is idling, not contention. */
  STK_LOCK_CONDITION,
  STK_LOCK_SEMAPHORE,
  STK_LOCK_BARRIER,
  STK_LOCK_OTHER, /* one that only a newer Stoker knows */
  STK_N_LOCK_TYPES
} StkLockType;

typedef struct
{
  guint64 address;
  guint64 symbol_offset;
  StkProcessId process;
  guint32 type;          /* StkLockType */
  StkStringId kind;      /* the type in its maker's words: "GMutex", "rwsem"; may be empty */
  StkStringId symbol;    /* the variable that holds it, if any */
  StkStackId origin;     /* where it was created, if known */
  StkStackId first_wait; /* where it was first waited for */
  guint64 block_address; /* the start of the heap block that holds it, if known */
} StkLock;

typedef struct
{
  StkStringId category;
  StkStringId name;
  StkProcessId process;
  guint32 unit; /* StkUnit */
} StkCounter;

/* A metric of a file that holds only totals. A built-in metric's name supplies that metric. */
typedef struct
{
  StkStringId name;
  guint32 unit;     /* StkUnit */
  guint32 timeless; /* its values have no times, though the profile has: every range holds them */
  guint32 estimated;
} StkColumn;

typedef enum
{
  STK_STATE_RUNNING,
  STK_STATE_UNKNOWN, /* wall time of which the file doesn't say whether it ran */
  /* The states from here on are off-CPU. */
  STK_STATE_PREEMPTED,
  STK_STATE_LOCK,
  STK_STATE_CONDITION,
  STK_STATE_SLEEP,
  STK_STATE_POLL,
  STK_STATE_DISK,
  STK_STATE_PIPE, /* also sockets and terminals */
  STK_STATE_CHILD,
  STK_STATE_STOPPED,
  STK_STATE_OTHER_WAIT,
  STK_STATE_JOIN, /* for a thread to end */
  STK_N_STATES
} StkThreadState;

/* Time that a thread spent in one state at one stack. */
typedef struct
{
  gint64 time_ns;
  gint64 span_ns;
  gint64 weight_ns; /* at most the span, where there is one */
  StkStackId stack;
  StkThreadId thread;
  guint32 count; /* CPU samples; 0 for time that was measured, not sampled */
  guint32 state; /* StkThreadState */
} StkSample;

typedef enum
{
  STK_ALLOCATION_SAMPLED = 1 << 0, /* bytes and count are estimates */
  STK_ALLOCATION_CUSTOM = 1 << 1,  /* reported by the program's own allocator */
  STK_ALLOCATION_MAPPED = 1 << 2,  /* glibc gave it a mapping of its own, outside the arenas */
  /* Merged blocks that were not all live together. They count as allocated, but never as live. */
  STK_ALLOCATION_FLEETING = 1 << 8,
  /* It is older than the profile. It counts as live, but not as allocated. */
  STK_ALLOCATION_EARLIER = 1 << 9,
} StkAllocationFlags;

/* The flags from this bit on count the rows that were merged into the block. */
#define STK_ALLOCATION_MERGED_SHIFT 16

/* A block. It is live until a free names it or its process ends. */
typedef struct
{
  gint64 time_ns;
  guint64 size;  /* of the block itself */
  guint64 bytes; /* that the row stands for: the size, unless sampled */
  guint32 count; /* of blocks that the row stands for: 1, unless sampled */
  StkStackId stack;
  StkThreadId thread;
  guint32 flags; /* StkAllocationFlags */
} StkAllocation;

/* How many blocks were seen, as opposed to estimated. */
static inline guint32
stk_allocation_count_rows (const StkAllocation *block)
{
  return 1 + (block->flags >> STK_ALLOCATION_MERGED_SHIFT);
}

typedef enum
{
  STK_FREE_TEMPORARY = 1 << 0, /* before the allocating thread allocated again */
  STK_FREE_EXEC = 1 << 1,      /* not a call: the block ended with its process's image */
} StkFreeFlags;

typedef struct
{
  gint64 time_ns;
  StkAllocationId allocation; /* an index into the allocations, where 0 is a row like any other */
  StkStackId stack;
  StkThreadId thread;
  guint32 flags; /* StkFreeFlags */
} StkFree;

/* Blocks of one size class, born and freed by one thread within a short span, and not live at the
 * heap's highest point in it. They count as allocated, but never as live.
 */
typedef struct
{
  gint64 time_ns;
  gint64 span_ns;
  guint64 bytes;
  guint64 count;
  guint64 temporary_count;
  gint64 mean_lifetime_ns;
  StkStackId stack;
  StkThreadId thread;
} StkChurn;

typedef enum
{
  STK_LOSS_BLOCK,
  STK_LOSS_INDIRECT, /* a block that only lost blocks point to */
  STK_LOSS_MAPPING,
  STK_LOSS_THREAD, /* that has ended, and was neither joined nor detached */
  STK_N_LOSS_KINDS
} StkLossKind;

/* Memory that no pointer led to when its process was checked. The time is that of its making. */
typedef struct
{
  gint64 time_ns;
  guint64 bytes; /* as in the block's allocation; of a mapping or a thread, those resident */
  guint32 count;
  StkStackId stack; /* of the lost block that it hangs from, if any */
  StkStackId own_stack;
  StkThreadId thread;
  guint32 kind; /* StkLossKind */
} StkLoss;

/* A process's resident memory, until its next such row. The parts add up to all of it. */
typedef struct
{
  gint64 time_ns;
  gint64 arena_bytes; /* glibc's */
  gint64 stack_bytes;
  gint64 other_bytes; /* anonymous */
  gint64 file_bytes;  /* and shared memory */
  StkProcessId process;
} StkFootprint;

/* Anonymous memory that a stack first touched, and that was resident at its process's peak. */
typedef struct
{
  gint64 time_ns;
  gint64 bytes;
  StkStackId stack;
  StkThreadId thread;
} StkTouch;

typedef enum
{
  STK_WAIT_SLEEP_EXCLUSIVE,
  STK_WAIT_SLEEP_SHARED,
  STK_WAIT_SPIN,
  STK_N_WAIT_EVENTS
} StkWaitEvent;

typedef enum
{
  /* The thread still waited at the row's end. A long wait is written in pieces, so that a hang
   * shows while it lasts: all but the last have this flag, and only the first has a count.
   */
  STK_WAIT_UNFINISHED = 1 << 0,
  STK_WAIT_STACK_SAMPLED = 1 << 1,   /* count and time are exact, the stack stands for others too */
  STK_WAIT_TIMED = 1 << 2,           /* it has a timeout, so it is no deadlock */
  STK_WAIT_HOLDER_INFERRED = 1 << 3, /* no other thread could have been the holder */
} StkWaitFlags;

typedef struct
{
  gint64 time_ns;
  gint64 span_ns;
  gint64 wait_ns;
  gint64 longest_ns; /* of one wait, earlier pieces included */
  guint32 count;
  StkLockId lock;
  StkStackId stack;
  StkThreadId thread;
  StkThreadId holder; /* if known */
  guint32 event;      /* StkWaitEvent */
  guint32 flags;      /* StkWaitFlags */
} StkWait;

/* Waiting that a thread caused by holding a lock, at the stack where it let go. */
typedef struct
{
  gint64 time_ns;
  gint64 span_ns;
  gint64 wait_ns;
  StkLockId lock;
  StkStackId stack;
  StkThreadId thread;
  guint32 event; /* StkWaitEvent, of the waits */
} StkBlame;

typedef enum
{
  STK_WAKEUP_INFERRED = 1 << 0,    /* the waker was deduced, not seen */
  STK_WAKEUP_MERGED = 1 << 1,      /* it stands for short waits somewhere in its span */
  STK_WAKEUP_START = 1 << 2,       /* no wait: the waker created the thread */
  STK_WAKEUP_END = 1 << 3,         /* the waker ended */
  STK_WAKEUP_TIMED_OUT = 1 << 4,   /* it has no waker */
  STK_WAKEUP_INTERRUPTED = 1 << 5, /* by a signal */
  STK_WAKEUP_REPLY = 1 << 6,       /* it was for an answer to what the process had sent */
  STK_WAKEUP_REQUEST = 1 << 7,     /* it was for a client's next request */
  STK_WAKEUP_TERMINATION = 1 << 8, /* no wait: the waker's signal told the process to end */
  STK_WAKEUP_OUTPUT = 1 << 9, /* for room to write; of a write, only samples tell if it slept */
} StkWakeupFlags;

/* A wait that has ended, and who ended it. Samples cover the same time. */
typedef struct
{
  gint64 time_ns;
  gint64 span_ns;
  gint64 wait_ns;
  gint64 lead_ns; /* from the waking to the row's end; above the span if nobody had to wait */
  guint32 count;
  StkStackId stack;
  StkThreadId thread;
  StkStackId waker_stack;
  StkThreadId waker; /* 0 if it was nobody in the recording */
  StkStringId on;    /* if samples would not tell */
  guint32 state;     /* StkThreadState */
  guint32 flags;     /* StkWakeupFlags */
} StkWakeup;

typedef enum
{
  STK_SUBJECT_OUTSIDE = 1 << 0, /* a user, a new client or a signal: there is no work yet */
  STK_SUBJECT_OUTPUT = 1 << 1,  /* room to write */
  STK_SUBJECT_SERVER = 1 << 2,  /* a connection that the process made */
  STK_SUBJECT_CLIENT = 1 << 3,  /* one that it accepted */
  STK_SUBJECT_SIBLING = 1 << 4, /* only another thread of the process can end it */
} StkSubjectFlags;

/* What the waiting sample with the same thread and time was on. */
typedef struct
{
  gint64 time_ns;
  gint64 span_ns;
  StkThreadId thread;
  StkStringId on;
  StkThreadId peer; /* the thread that it joins, or the main one at a pipe's other end */
  guint32 flags;    /* StkSubjectFlags */
} StkWaitSubject;

typedef struct
{
  gint64 time_ns;
  gint64 span_ns;
  StkThreadId thread;
  StkStringId category;
  StkStringId name;
  StkStringId message;
} StkMark;

typedef struct
{
  gint64 time_ns;
  double value;
  StkCounterId counter;
} StkReading;

/* A column's value at a stack. Its time is 0 in a file that has no times. */
typedef struct
{
  gint64 time_ns;
  gint64 value;
  StkColumnId column;
  StkStackId stack;
  StkThreadId thread;
} StkValue;

typedef enum
{
  STK_LOG_STDOUT,
  STK_LOG_STDERR,
  STK_LOG_MESSAGE, /* from a logging library */
  STK_N_LOG_STREAMS
} StkLogStream;

/* One line of output. */
typedef struct
{
  gint64 time_ns;
  StkProcessId process;
  StkStringId text;
  guint32 stream; /* StkLogStream */
} StkLog;

/* Something that is missing from the profile or wrong with it, in words for the user. */
typedef struct
{
  StkStringId kind; /* for scripts: "no-perf", "static-program" */
  StkStringId text;
  StkStringId remedy;
} StkNotice;

/* A fact about the whole profile. Of rows with the same key the last counts. */
typedef struct
{
  StkStringId key;
  StkStringId value;
} StkProperty;

/* Every table, as X (its StkTableId, its number in a capture, its row, its member of StkProfile).
 * A table may refer only to itself and to those before it. Numbers are for ever, and below 64.
 */
#define STK_DEFINITION_TABLES(X)                                                                   \
  X (STK_TABLE_MODULES, 1, StkModule, modules)                                                     \
  X (STK_TABLE_FUNCTIONS, 2, StkFunction, functions)                                               \
  X (STK_TABLE_LOCATIONS, 3, StkLocation, locations)                                               \
  X (STK_TABLE_FRAMES, 4, StkFrame, frames)                                                        \
  X (STK_TABLE_STACKS, 5, StkStack, stacks)                                                        \
  X (STK_TABLE_PROCESSES, 6, StkProcess, processes)                                                \
  X (STK_TABLE_THREADS, 7, StkThread, threads)                                                     \
  X (STK_TABLE_LOCKS, 8, StkLock, locks)                                                           \
  X (STK_TABLE_COUNTERS, 9, StkCounter, counters)                                                  \
  X (STK_TABLE_COLUMNS, 10, StkColumn, columns)

#define STK_FACT_TABLES(X)                                                                         \
  X (STK_TABLE_NOTICES, 11, StkNotice, notices)                                                    \
  X (STK_TABLE_PROPERTIES, 12, StkProperty, properties)

/* These rows start with time_ns. The last argument names the builder's function that adds one. */
#define STK_EVENT_TABLES(X)                                                                        \
  X (STK_TABLE_SAMPLES, 13, StkSample, samples, stk_builder_add_sample)                            \
  X (STK_TABLE_ALLOCATIONS, 14, StkAllocation, allocations, stk_builder_add_allocation)            \
  X (STK_TABLE_FREES, 15, StkFree, frees, stk_builder_add_free)                                    \
  X (STK_TABLE_CHURNS, 16, StkChurn, churns, stk_builder_add_churn)                                \
  X (STK_TABLE_LOSSES, 30, StkLoss, losses, stk_builder_add_loss)                                  \
  X (STK_TABLE_FOOTPRINTS, 31, StkFootprint, footprints, stk_builder_add_footprint)                \
  X (STK_TABLE_TOUCHES, 32, StkTouch, touches, stk_builder_add_touch)                              \
  X (STK_TABLE_WAITS, 17, StkWait, waits, stk_builder_add_wait)                                    \
  X (STK_TABLE_BLAMES, 18, StkBlame, blames, stk_builder_add_blame)                                \
  X (STK_TABLE_MARKS, 19, StkMark, marks, stk_builder_add_mark)                                    \
  X (STK_TABLE_READINGS, 20, StkReading, readings, stk_builder_add_reading)                        \
  X (STK_TABLE_VALUES, 21, StkValue, values, stk_builder_add_value)                                \
  X (STK_TABLE_WAKEUPS, 40, StkWakeup, wakeups, stk_builder_add_wakeup)                            \
  X (STK_TABLE_SUBJECTS, 41, StkWaitSubject, subjects, stk_builder_add_subject)                    \
  X (STK_TABLE_LOGS, 22, StkLog, logs, stk_builder_add_log)

#define STK_ROW_TABLES(X) STK_DEFINITION_TABLES (X) STK_FACT_TABLES (X) STK_EVENT_TABLES (X)

#define STK_LIST_TABLE_ID(id, ...) id,
typedef enum
{
  STK_TABLE_STRINGS,
  STK_ROW_TABLES (STK_LIST_TABLE_ID) STK_N_TABLES
} StkTableId;

#define STK_TABLE_LAST_DEFINITION (STK_TABLE_NOTICES - 1)
#define STK_TABLE_FIRST_EVENT (STK_TABLE_PROPERTIES + 1)
