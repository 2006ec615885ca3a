/* Many processes map the same few files, and a file may be deleted or replaced while they run. So
 * each is opened once, as early as can be, and shared by all its mappings.
 */
#pragma once

#include <sys/types.h>

#include "profile/builder.h"
#include "stacks/mapping.h"
#include "symbols/binary.h"
#include "unwind/module.h"

typedef struct _StkCodeFiles StkCodeFiles;

/* Lasts as long as the set that it came from. */
typedef struct _StkCodeFile StkCodeFile;

/* @search may be NULL. @cancellable stops searches for the binaries of a recorded file. */
StkCodeFiles *
stk_code_files_new (StkBuilder *builder, StkDebugSearch *search, GCancellable *cancellable);
void stk_code_files_free (StkCodeFiles *self);

/* Opens what the running process @pid has mapped. Both return NULL for generated code. */
StkCodeFile *stk_code_files_open_live (StkCodeFiles *self, pid_t pid, const StkMapping *mapping);
/* Notes a file that was mapped earlier, to be searched for when it is first needed. */
StkCodeFile *stk_code_files_add_recorded (StkCodeFiles *self, const StkMapping *mapping);

/* Adds a notice if recorded files were needed and not found. */
void stk_code_files_report_missing (StkCodeFiles *self);

const char *stk_code_file_get_path (StkCodeFile *self);
void stk_code_file_mark_as_program (StkCodeFile *self);
gboolean stk_code_file_is_program (StkCodeFile *self);
/* Adds the file to the builder on the first call, so that files without frames stay out of it. */
StkModuleId stk_code_file_get_module (StkCodeFile *self);
/* Returns NULL if the right file can't be had. */
StkBinary *stk_code_file_get_binary (StkCodeFile *self);

/* Fills in @module for unwinding the code at @offset, which is mapped at @address. Leaves it alone
 * if there is no binary.
 */
void stk_code_file_prepare_unwinding (StkCodeFile *self,
                                      guint64 address,
                                      guint64 offset,
                                      StkUnwindModule *module);

/* Returns where the function at @offset starts by the unwind tables, or else @offset. */
guint64 stk_code_file_find_function_start (StkCodeFile *self, guint64 offset);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkCodeFiles, stk_code_files_free)
