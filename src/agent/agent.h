/* The base of the preloaded library, as its features see it.
 *
 * A feature exports wrappers, and has a table of hooks. To tell the recorder something:
 *
 *   StkWriter *writer = stk_agent_enter ();
 *   if (writer == NULL)
 *     return;
 *   StkStackKey stack = stk_writer_capture_stack (writer);
 *   Message *message = stk_writer_begin (writer, KIND, 0, sizeof *message);
 *   if (message != NULL)
 *     {
 *       message->stack = stack;
 *       stk_writer_send (writer, &message->header);
 *     }
 *   stk_agent_leave (writer);
 *
 * All of this is safe in a signal handler, takes no lock, never calls malloc, keeps errno, and has
 * no cancellation point. Between entering and leaving, call none of the program's code, and don't
 * block: wrappers that run meanwhile on this thread record nothing.
 */
#pragma once

#include "protocol/kernel.h"
#include "protocol/region.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <ucontext.h>

#define STK_EXPORT __attribute__ ((visibility ("default")))
/* It comes out of each thread's stack, so keep it small. */
#define STK_THREAD_LOCAL __thread __attribute__ ((tls_model ("initial-exec")))
#define STK_LIKELY(condition) __builtin_expect (!!(condition), 1)
#define STK_UNLIKELY(condition) __builtin_expect (!!(condition), 0)
#define STK_N_ELEMENTS(array) (sizeof (array) / sizeof *(array))

#pragma GCC visibility push(hidden)

typedef struct _StkStackMemo StkStackMemo;

/* A thread's way to the recorder. Its fields are the base's. */
typedef struct
{
  StkRing *ring;
  uint8_t *cursor;
  uint8_t *chunk_end;
  uint64_t n_bytes;
  uint64_t *frames;
  StkStackMemo *memo;
  uint32_t n_memo_wishes;
} StkWriter;

typedef struct
{
  uint32_t depth; /* the number of writers in use: not 0 while the thread is inside the agent */
  int32_t tid;    /* valid once the thread has entered */
  uint64_t image;
  bool has_exited;
  bool is_starved; /* it has waited for a ring in vain */
  StkWriter writers[2];

  /* [stack_low, stack_top) is known to be mapped; below stack_floor lies something else. */
  uintptr_t stack_floor;
  uintptr_t stack_low;
  uintptr_t stack_top;
  uint64_t closing_generation; /* not 0 inside dlclose */
} StkAgentThread;

typedef struct
{
  _Atomic uint32_t features; /* 0 without a recorder */
  bool has_started;
  int32_t pid;
  StkClock clock;
  StkRegion *region;       /* NULL if there never was a recorder; it stays mapped */
  _Atomic uint64_t *image; /* in a page that any kind of fork zeroes */
} StkAgent;

/* The linker's names for the start of the agent and the end of its code. */
extern const char __ehdr_start[];
extern const char __etext[];

extern StkAgent stk_agent;
extern STK_THREAD_LOCAL StkAgentThread stk_agent_thread;

typedef enum
{
  STK_EXEC_REPLACE,
  STK_EXEC_AFTER_VFORK, /* memory and thread-local variables are still the parent's */
  STK_EXEC_SPAWN,       /* posix_spawn, system or popen: this process goes on */
} StkExecKind;

/* Any hook may be NULL. Those with a writer run inside the agent. */
typedef struct
{
  /* Always runs, once, before any other. It finds the functions that the feature wraps. */
  void (*resolve) (void);

  bool works_without_recorder;

  /* The others run only with that, or if the recorder asked for the feature, be it gone since. */
  void (*start) (StkWriter *writer);
  /* In a new process, before thread_start for its one thread. That is at once after fork(), and at
   * the first entry after _Fork() or a raw clone. Writers and status blocks are new.
   */
  void (*fork_child) (StkWriter *writer);
  /* In the creating thread. The result is the new thread's @inherited. */
  uint64_t (*thread_create) (const pthread_attr_t *attributes);
  /* In each thread, the first included, before its own code. A thread that libc made for itself
   * gets it at its first entry. @inherited is 0 unless thread_create ran.
   */
  void (*thread_start) (StkWriter *writer, uint64_t inherited);
  /* In the last round of the thread's key destructors; wrappers may still be called afterwards. */
  void (*thread_exit) (StkWriter *writer);
  /* During exit(), in the thread that called it. Other threads and destructors still run. */
  void (*process_exit) (StkWriter *writer);
  /* The result is the @saved of after_exec, which runs if the call returns. */
  uint64_t (*before_exec) (StkExecKind kind);
  void (*after_exec) (StkExecKind kind, uint64_t saved);
  /* A seccomp filter is about to come, which stk_sandbox_will_allow() knows. */
  void (*before_sandbox) (StkWriter *writer);
} StkAgentHooks;

extern const StkAgentHooks stk_heap_hooks;
extern const StkAgentHooks stk_locks_hooks;
extern const StkAgentHooks stk_sampler_hooks;

/* Wrappers can be called before the agent's constructor: one that finds its real function unknown
 * calls this first. A call from within, or a second one, does nothing.
 */
void stk_agent_start (void);

/* For resolve hooks: the definition that the program would have had without the agent, or NULL.
 * @version may be NULL for the default one.
 */
void *stk_agent_find_next (const char *name, const char *version);
/* The same for any handle of dlsym(). */
void *stk_agent_look_up (void *handle, const char *name, const char *version);

/* For a function that glibc has in two versions. Gives @wanted, unless another library wraps it. */
void *stk_agent_find_version (const char *name, const char *wanted, const char *other);

#define STK_RESOLVE(table, name) ((table).name = stk_agent_find_next (#name, NULL))

/* Whether a recorder wants the feature, and was alive when last looked at. */
static inline bool
stk_agent_records (StkFeatureId feature)
{
  return atomic_load_explicit (&stk_agent.features, memory_order_relaxed) & 1U << feature;
}

static inline uint64_t
stk_agent_now_ns (void)
{
  return stk_clock_read_ns (&stk_agent.clock);
}

/* Zeroed pages, or NULL. Those from stk_agent_map_unforked() are zero again in a new process, on
 * Linux 4.14 and later; a fork_child hook calls stk_agent_wipe() for the sake of older ones.
 */
void *stk_agent_map (size_t size);
void *stk_agent_map_unforked (size_t size);
void stk_agent_wipe (void *pages, size_t size);
void stk_agent_unmap (void *pages, size_t size);

/* Whether the page of @address may be read. It costs a system call. */
bool stk_agent_is_readable (uintptr_t address);

/* Whether  is in the agent's own code. */
static inline bool
stk_agent_contains (uintptr_t address)
{
  return address - (uintptr_t) __ehdr_start < (uintptr_t) __etext - (uintptr_t) __ehdr_start;
}

/* The ELF header of the loaded object that holds , or NULL. */
const void *stk_agent_find_object (uintptr_t address);

/* Whether the program's seccomp filters allow a call, one that is about to come included. */
bool stk_sandbox_will_allow (long number, long a, long b, long c, long d, long e);

/* For the wrapper of syscall(), whose result these give. The first takes SYS_execve or
 * SYS_execveat, and the second SYS_seccomp or the SYS_prctl for it.
 */
long stk_exec_by_number (long number, long a, long b, long c, long d, long e);
long stk_sandbox_install (long number, long a, long b, long c, long d, long e);

/* For an event that had to be dropped. */
void stk_agent_count_loss (void);

void stk_agent_adopt_thread (StkWriter *writer, const uint64_t *inherited);
void stk_writer_close (StkWriter *self);

static inline StkWriter *
stk_agent_enter_up_to (uint32_t max_depth, const uint64_t *inherited)
{
  StkAgentThread *thread = &stk_agent_thread;
  StkWriter *writer;
  uint64_t image;

  if (STK_UNLIKELY (thread->depth >= max_depth || stk_agent.image == NULL))
    return NULL;

  writer = &thread->writers[thread->depth++];
  atomic_signal_fence (memory_order_seq_cst);
  image = atomic_load_explicit (stk_agent.image, memory_order_relaxed);
  if (STK_UNLIKELY (image == 0 || image != thread->image))
    stk_agent_adopt_thread (writer, inherited);
  return writer;
}

/* Returns NULL if the thread is inside the agent already, or the agent has yet to start. */
static inline StkWriter *
stk_agent_enter (void)
{
  return stk_agent_enter_up_to (1, NULL);
}

/* For signal handlers: also succeeds if the signal interrupted the agent, with a second writer. */
static inline StkWriter *
stk_agent_enter_nested (void)
{
  return stk_agent_enter_up_to (2, NULL);
}

static inline void
stk_agent_leave (StkWriter *writer)
{
  if (STK_UNLIKELY (stk_agent_thread.has_exited))
    stk_writer_close (writer);
  atomic_signal_fence (memory_order_seq_cst);
  stk_agent_thread.depth--;
}

/* The writer's ring, for its status blocks, or NULL. It lasts until the thread exits or forks. */
StkRing *stk_writer_get_ring (StkWriter *self);

bool stk_writer_grow (StkWriter *self);

/* Room for a message of @size bytes, header included, up to STK_MAX_MESSAGE_SIZE. If memory is
 * full, it waits for the recorder. Returns NULL if there is no recorder, or no ring is left.
 * Nothing else may be sent, and no stack captured, until the message is sent, which it must be.
 */
static inline void *
stk_writer_begin (StkWriter *self, uint16_t kind, uint32_t value, size_t size)
{
  StkMessage *message;

  size = (size + 7) & ~(size_t) 7;
  if (STK_UNLIKELY ((size_t) (self->chunk_end - self->cursor) < size) && !stk_writer_grow (self))
    return NULL;

  message = (StkMessage *) self->cursor;
  /* The recorder had these lines last, and each atomic operation would wait for them. */
  stk_arch_prefetch_for_writing (self->cursor + 256);
  message->size = size;
  message->kind = kind;
  message->value = value;
  /* The size is kept apart from the shared memory, where other processes could change it. */
  self->cursor += size;
  self->n_bytes += size;
  return message;
}

static inline void
stk_writer_send_at (StkWriter *self, StkMessage *message, uint64_t time_ns)
{
  message->time_ns = time_ns;
  /* There is no ring if a signal handler has forked since the message was begun. */
  if (STK_LIKELY (self->ring != NULL))
    atomic_store_explicit (&self->ring->n_bytes, self->n_bytes, memory_order_release);
}

/* Stamps the message with the time. The recorder handles it after all that were sent before. */
static inline void
stk_writer_send (StkWriter *self, StkMessage *message)
{
  stk_writer_send_at (self, message, stk_agent_now_ns ());
}

/* Quicker, for a message that need not follow any of another thread. */
static inline void
stk_writer_send_unordered (StkWriter *self, StkMessage *message)
{
  stk_writer_send_at (self, message, stk_clock_read_unfenced_ns (&stk_agent.clock));
}

/* Sends a message that is only a header, or with @text a StkTextMessage. */
void stk_writer_send_simple (StkWriter *self, uint16_t kind, uint32_t value, const char *text);

/* Sends a StkTextMessage with the thread's name. */
void stk_writer_send_name (StkWriter *self, uint16_t kind, uint32_t value);

/* The calling thread's stack without the agent's frames, made known to the recorder. These need
 * about 4 KiB of stack.
 */
StkStackKey stk_writer_capture_stack (StkWriter *self);
/* The stack that a signal interrupted. If that was in the agent, the innermost frame is kept. */
StkStackKey stk_writer_capture_context (StkWriter *self, const ucontext_t *context);

/* Makes the module that holds @address known to the recorder, as for a variable's name. */
void stk_writer_announce_module (StkWriter *self, uintptr_t address);

#pragma GCC visibility pop
