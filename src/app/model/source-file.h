/* Finds and reads a source file that a profile names. It blocks. */
#pragma once

#include <gio/gio.h>

typedef struct
{
  char *path; /* where it was found */
  char *text; /* valid UTF-8 */
  gint64 modified_at_us;
} StkSourceFile;

/* Looks at @path itself, and then for ever shorter ends of it in each of @folders. Only a regular
 * file of a sensible size counts, as a capture may name anything. Returns NULL if there is none.
 */
StkSourceFile *stk_source_file_find (const char *path, const char *const *folders);
void stk_source_file_free (StkSourceFile *self);

/* The text that @path had at a time, if it was read before it changed again; else NULL. */
char *stk_source_file_recall (const char *path, gint64 at_us);

/* The folder in which stk_source_file_find() would find @path at @located, and its neighbours. */
char *stk_source_file_get_root (const char *path, const char *located);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkSourceFile, stk_source_file_free)
