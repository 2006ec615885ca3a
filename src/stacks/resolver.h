/* A sample holds addresses, which mean something only in one process at one moment, and often
 * arrives after the exec or the dlclose that changed their meaning.
 *
 * The resolver keeps each process's address space, past states included, and turns frames into a
 * builder's stacks. frame-chain.h names each new frame: at once from symbol tables, while lines,
 * inlined functions and kernel names come from worker threads, in stk_resolver_update().
 *
 * Processes and threads are the builder's, and times are the profile's. A mapping may be reported
 * twice. For the builder's thread only.
 */
#pragma once

#include "profile/builder.h"
#include "stacks/interpreter.h"
#include "stacks/kernel-frames.h"
#include "stacks/process-memory.h"
#include "unwind/unwind.h"

typedef struct _StkResolver StkResolver;

typedef enum
{
  /* Without these, each address is already the one to look up, as stk_unwind() gives them. */
  STK_ADDRESSES_CALLERS_RETURN = 1 << 0, /* all but the first are return addresses */
  STK_ADDRESSES_FIRST_RETURNS = 1 << 1,  /* the first is one */
  STK_ADDRESSES_CUT = 1 << 2,            /* the outer part is missing */
} StkAddressesFlags;

/* For processes that run here and now. Binaries are opened as soon as they are mapped, through
 * /proc if they are deleted or in another mount namespace. An address outside the known mappings
 * makes it read /proc/PID/maps. @search may be NULL. @builder must outlive the resolver.
 * An endless recording would need the C library's debug information in time, and reads it at once
 * so that its memory does not jump later.
 */
StkResolver *
stk_resolver_new_live (StkBuilder *builder, StkDebugSearch *search, gboolean is_endless);
/* For a file that was recorded earlier, perhaps elsewhere. */
StkResolver *
stk_resolver_new_for_file (StkBuilder *builder, StkDebugSearch *search, GCancellable *cancellable);
void stk_resolver_free (StkResolver *self);

/* Tells what CLOCK_MONOTONIC read at the profile's time 0. A live resolver starts from its
 * creation.
 */
void stk_resolver_set_epoch (StkResolver *self, gint64 monotonic_ns);

/* Keeps the library with this file name out of stacks. A stack that ends in it, or in a helper that
 * it calls for itself, ends in STK_NAME_OVERHEAD instead. Call it before anything is mapped.
 */
void stk_resolver_hide_library (StkResolver *self, const char *file_name);

/* Keeps an interpreter's own native frames in its stacks. */
void stk_resolver_show_machinery (StkResolver *self);

/* Takes the kernel's names for a file, whose addresses are @shift above those in @symbols. */
void stk_resolver_take_kernel_symbols (StkResolver *self, StkKernelSymbols *symbols, guint64 shift);
/* Names the kernel's own code from the vmlinux with the build id of @text, if it can be found. */
void stk_resolver_set_kernel_file (StkResolver *self, const StkMapping *text);
/* The running kernel's in a live resolver, else those taken, else NULL. */
StkKernelSymbols *stk_resolver_get_kernel_symbols (StkResolver *self);

/* Address spaces. The first file mapped in an empty one is marked as the program. */

void stk_resolver_map (StkResolver *self,
                       StkProcessId process,
                       gint64 time_ns,
                       const StkMapping *mapping);
/* Names code that the process has generated or loaded by itself, as a jitdump file would. */
void stk_resolver_add_code (StkResolver *self,
                            StkProcessId process,
                            gint64 time_ns,
                            guint64 address,
                            guint64 size,
                            const char *name);
/* Maps what /proc/PID/maps lists now. Returns FALSE if it can't be read. */
gboolean stk_resolver_read_maps (StkResolver *self, StkProcessId process);
void stk_resolver_fork (StkResolver *self, StkProcessId parent, StkProcessId child, gint64 time_ns);
void stk_resolver_exec (StkResolver *self, StkProcessId process, gint64 time_ns);
/* These free memory, once no source has more to say of the process or thread. */
void stk_resolver_forget_process (StkResolver *self, StkProcessId process);
void stk_resolver_forget_thread (StkResolver *self, StkThreadId thread);

/* For a reader's limits: the bytes that mappings and forks have cost since the last call. */
guint64 stk_resolver_take_work (StkResolver *self);

/* Stacks. Addresses are innermost first. */

/* Unless @result (optional) says STK_UNWIND_ROOT, the stack starts at STK_NAME_CUT. Counting those
 * in the profile's cut_stacks is up to the caller.
 */
StkStackId stk_resolver_unwind (StkResolver *self,
                                StkThreadId thread,
                                gint64 time_ns,
                                const StkUnwindRegisters *registers,
                                const StkUnwindStack *stack,
                                StkUnwindResult *result);
/* Gives the frames themselves, with their stack pointers. They last until the next unwinding. */
StkFrameList stk_resolver_unwind_frames (StkResolver *self,
                                         StkThreadId thread,
                                         gint64 time_ns,
                                         const StkUnwindRegisters *registers,
                                         const StkUnwindStack *stack,
                                         StkUnwindResult *result);
StkStackId stk_resolver_intern_stack (StkResolver *self,
                                      StkThreadId thread,
                                      gint64 time_ns,
                                      const guint64 *addresses,
                                      guint n_addresses,
                                      StkAddressesFlags flags);
/* For frames of any kind. @interpreter (nullable) names its own, and hides its machinery. */
StkStackId stk_resolver_intern_frames (StkResolver *self,
                                       StkThreadId thread,
                                       gint64 time_ns,
                                       const StkFrameList *frames,
                                       StkInterpreter *interpreter);
/* Adds kernel frames as perf gives them, all but the first return addresses, inside @user_stack. */
StkStackId stk_resolver_push_kernel_frames (StkResolver *self,
                                            StkStackId user_stack,
                                            const guint64 *addresses,
                                            guint n_addresses);
/* Adds one frame inside @parent, for stacks that arrive as a tree. @address is the one to look up.
 * Gives @parent itself for a frame of the hidden library.
 */
StkStackId stk_resolver_push_frame (
    StkResolver *self, StkStackId parent, StkProcessId process, gint64 time_ns, guint64 address);

/* Finds the file that holds @address, for formats that bring their own names. */
gboolean stk_resolver_locate (StkResolver *self,
                              StkProcessId process,
                              gint64 time_ns,
                              guint64 address,
                              StkModuleId *module,
                              guint64 *offset);

/* Finds the static variable at @address, which may be in `.bss`. Without a symbol, it gives the
 * module's name and the address in that. The name lasts as long as @self.
 */
gboolean stk_resolver_find_variable (
    StkResolver *self, StkProcessId process, gint64 time_ns, guint64 address, StkSymbol *symbol);

/* The file whose code is at @address now, or NULL; and what the loader added to its addresses. */
StkBinary *
stk_resolver_find_binary (StkResolver *self, StkProcessId process, guint64 address, guint64 *bias);

/* Runtimes, in a live resolver. One is noticed when a stack first has a frame in its file. */

/* Returns NULL unless it has a known one so far. It lasts until the process's exec or its end. */
StkInterpreter *stk_resolver_get_interpreter (StkResolver *self, StkProcessId process);
/* The same, after a look at all of the process's files. */
StkInterpreter *stk_resolver_find_interpreter (StkResolver *self, StkProcessId process);

/* What is kept of a thread from one walk to the next. Set its memory, and start the rest at 0. */
typedef struct
{
  StkProcessMemory memory;
  pid_t inner_tid;
  guint64 state;
  /* Set these for a sample, whose stack is a copy from a moment that has passed. */
  const StkUnwindRegisters *registers;
} StkRemoteThread;

/* Reads the thread's frames from its runtime, and merges them with @native, which has stack
 * pointers or is empty. The result lasts until the next call.
 */
StkFrameList stk_resolver_add_runtime_frames (StkResolver *self,
                                              StkInterpreter *interpreter,
                                              StkRemoteThread *thread,
                                              const StkFrameList *native);
/* After that: whether the @futex on which it sleeps is one of its language's locks. */
gboolean stk_resolver_is_runtime_lock (StkResolver *self,
                                       StkInterpreter *interpreter,
                                       StkRemoteThread *thread,
                                       guint64 futex,
                                       guint64 stack_pointer);

/* Who holds the lock of its language for which the thread waits: a tid in its namespace, or 0. */
pid_t stk_resolver_find_lock_holder (StkResolver *self, StkInterpreter *interpreter, pid_t tid);
/* The name that the thread has in its runtime, or NULL. */
char *stk_resolver_dup_thread_name (StkResolver *self, StkInterpreter *interpreter, pid_t tid);

/* Names. */

/* Applies what the workers have found, and gives them the new frames. Never waits. Call it before
 * each write of the capture.
 */
void stk_resolver_update (StkResolver *self);
/* The same, but waits until every frame is named. @cancellable gives up on downloads. */
void stk_resolver_finish (StkResolver *self, GCancellable *cancellable);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkResolver, stk_resolver_free)
