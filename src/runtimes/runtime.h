/* Each interpreter or virtual machine keeps its frames in its own way, and they are wanted in two
 * places: in the agent, for the thread that it runs on, and in the recorder, for any thread of
 * another process.
 *
 * So a runtime is one module behind this interface, listed in list.c, and both use it. It reads
 * the target only through an StkMemory, and trusts nothing that it reads. It never allocates, locks
 * or sets errno, and needs little stack, so it may run in a signal handler or inside malloc.
 */
#pragma once

#include "arch/arch.h"
#include "runtimes/dynamic-symbols.h"
#include "runtimes/frames.h"
#include "runtimes/memo.h"

#define STK_RUNTIME_SCRATCH_SIZE 40960
#define STK_RUNTIME_VERSION_SIZE 32
#define STK_MAX_FUNCTION_NAME_SIZE 512
#define STK_MAX_FILE_NAME_SIZE 2048

typedef struct _StkRuntimeClass StkRuntimeClass;

/* A runtime as one process has it loaded. It is plain data, and only read once it is filled in. */
typedef struct
{
  const StkRuntimeClass *klass;
  bool is_known;   /* without this, nothing but the version may be used */
  bool is_loading; /* it is too early to tell, so it is to be recognised again later */
  char version[STK_RUNTIME_VERSION_SIZE];
  uint64_t start; /* of the loaded object that holds it */
  uint64_t end;
  StkMemoryRange generated; /* optional: code from which on a walk needs no unwinder */
  StkMemo *memo;            /* for a class that needs one: its owner adds it, before any walk */
  _Alignas(8) unsigned char state[512]; /* the class's own */
} StkRuntime;

/* A look at one thread, which is asleep or is the one that looks. */
typedef struct
{
  const StkRuntime *runtime;
  const StkMemory *memory;
  uint64_t thread; /* the runtime's own state for it, or 0 if it has none */
  void *scratch;   /* STK_RUNTIME_SCRATCH_SIZE bytes, aligned as for malloc */
  /* Cheaper, but only for addresses that are known to be mapped and to stay so. */
  const StkMemory *lasting_memory;
  const StkUnwindRegisters *registers; /* of the innermost frame, or NULL */
} StkRuntimeView;

/* Text is UTF-8 as far as the runtime's is, and cut where it is too long. */
typedef struct
{
  uint32_t line; /* 0 if unknown */
  uint32_t first_line;
  bool needs_qualifying; /* the name lacks its class: see qualify() */
  /* These two arrive zeroed. */
  bool is_hidden;        /* glue that the runtime has made, which the language's own stacks omit */
  StkRuntimeFrame outer; /* the frame that this one was inlined into, to be described in turn */
  char name[STK_MAX_FUNCTION_NAME_SIZE];
  char file[STK_MAX_FILE_NAME_SIZE];
} StkFrameDescription;

typedef enum
{
  STK_RUNTIME_LOCK_NONE, /* the thread waits for an event, or for nothing of the runtime's */
  STK_RUNTIME_LOCK_GLOBAL,
  STK_RUNTIME_LOCK_PLAIN,
  STK_RUNTIME_LOCK_RECURSIVE,
  STK_N_RUNTIME_LOCK_KINDS
} StkRuntimeLockKind;

typedef struct
{
  StkRuntimeLockKind kind;
  uint64_t address;
} StkRuntimeLock;

/* The lock that a thread needs to run the script: it waits on a condition variable, with a mutex,
 * until an int is 0. All three lie within @size bytes.
 */
typedef struct
{
  uint64_t address;
  uint64_t size;
  uint64_t condition;
  uint64_t flag;
} StkGlobalLock;

struct _StkRuntimeClass
{
  const char *name;           /* "CPython" */
  const char *language;       /* as the profile names it: "python" */
  const char *oldest_version; /* that it knows */
  const char *newest_version;
  /* Where a relative file may be, below the working folder. NULL, or ends with NULL. */
  const char *const *source_folders;
  /* An export of a library that is part of it, but that some builds have as a file apart. */
  const char *companion_export;
  const char *lock_names[STK_N_RUNTIME_LOCK_KINDS];
  /* Its compiled functions and trampolines are in its own list of frames too. */
  bool is_generated_code_machinery;
  /* Its own work is STK_LABEL_RUNTIME, and not STK_LABEL_INTERPRETER. */
  bool is_virtual_machine;
  bool needs_memo;
  /* A walk starts from the registers and follows the machine's stack. So it works on perf's copy of
   * that, and not on a thread that runs meanwhile.
   */
  bool is_on_machine_stack;
  /* A thread that waits for one of the language's locks sleeps on a condition variable of its own,
   * which the holder signals. identify_lock() then gets that in place of a semaphore.
   */
  bool parks_on_conditions;
  /* It has no frames of its own: the program's functions are generated code, named by address. */
  bool compiles_everything;

  /* Returns whether this loaded object holds the runtime, and then fills in the rest of @self. A
   * build of which anything is in doubt is not known.
   */
  bool (*recognise) (StkRuntime *self, const StkDynamicSymbols *exports);

  /* The runtime's state for the calling thread, or 0. Only within the process. This and the next
   * are NULL if a walk needs no such thing.
   */
  uint64_t (*find_own_thread) (const StkRuntime *self);
  /* The same for any thread, by the id that it has in its own namespace. The view's thread is the
   * last answer, which is quick to confirm.
   */
  uint64_t (*find_thread) (const StkRuntimeView *view, int32_t tid);

  /* Lists the thread's frames in @frames. @native has stack pointers, and may be empty. Equal ids
   * mean the same line of the same function, for as long as the process runs this program.
   */
  StkRuntimeStack (*walk) (const StkRuntimeView *view,
                           const StkFrameList *native,
                           StkRuntimeFrame *frames,
                           uint32_t capacity);
  /* Names an interpreted frame of the last walk. Fails if its code is gone. */
  bool (*describe) (const StkRuntimeView *view,
                    const StkRuntimeFrame *frame,
                    StkFrameDescription *description);

  /* Whether a file with this name, without its folder, holds nothing but the runtime. All its
   * native frames are then machinery.
   */
  bool (*is_own_file) (const char *name);
  /* Whether a function with this name is surely the runtime's, in a program that it is linked into.
   */
  bool (*is_own_function) (const char *name);

  /* The rest may be NULL. */

  /* Whether a function in its own file is no machinery after all, but a library's that came along.
   */
  bool (*keeps_function) (const char *name);
  /* The work that its native function with this name begins, or STK_NO_LABEL. The label stays in a
   * stack when the function is hidden. Names are demangled. What walk() can tell needs none.
   */
  StkFrameLabel (*label_function) (const char *name);
  /* The same for all code in another file, by its name without the folder. */
  StkFrameLabel (*label_file) (const char *name);
  /* The same for a thread by the kernel's name for it, where no function tells, as in a stripped
   * build.
   */
  StkFrameLabel (*label_thread) (const char *name);
  /* Fails until the runtime has started. */
  bool (*find_global_lock) (const StkRuntime *self, const StkMemory *memory, StkGlobalLock *lock);
  /* Completes the name in @description from the @source text of its file. */
  void (*qualify) (StkFrameDescription *description, const char *source, size_t size);
  /* Tells which of the language's locks a thread waits for on this @semaphore. From @stack_pointer
   * up lie the frames that led there, and the registers that they saved.
   */
  StkRuntimeLock (*identify_lock) (const StkRuntimeView *view,
                                   uint64_t semaphore,
                                   uint64_t stack_pointer);
  /* The address that identify_lock() would give to whoever waits on @semaphore, if it gave any. */
  uint64_t (*locate_lock) (const StkRuntimeView *view, uint64_t semaphore);
  /* The id, in its own namespace, of the thread that holds the lock for which the view's thread
   * waits, or 0. It may read every thread's state.
   */
  int32_t (*find_holder) (const StkRuntimeView *view);
  /* The name that the language has for the view's thread, where the kernel's is cut short. */
  bool (*name_thread) (const StkRuntimeView *view, char *name, size_t size);
  /* Whether the runtime has begun to free all that the script still holds. */
  bool (*is_shutting_down) (const StkRuntime *self, const StkMemory *memory);
};

static inline bool
stk_runtime_describe (const StkRuntimeView *view,
                      const StkRuntimeFrame *frame,
                      StkFrameDescription *description)
{
  description->is_hidden = false;
  description->outer = (StkRuntimeFrame){ 0 };
  return view->runtime->klass->describe (view, frame, description);
}

static inline bool
stk_runtime_contains (const StkRuntime *self, uint64_t address)
{
  return address >= self->start && address < self->end;
}

static inline bool
stk_global_lock_contains (const StkGlobalLock *self, uint64_t address)
{
  return address - self->address < self->size;
}
