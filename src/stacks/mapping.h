/* perf, /proc, the agent and other profilers' files each describe mapped code in their own way.
 * This is the one form in which the resolver takes it.
 */
#pragma once

#include <glib.h>

/* No file has it, so without a build id only the folders that the user gave are searched. */
#define STK_INODE_FOREIGN G_MAXUINT64

typedef struct
{
  guint64 start;
  guint64 end;
  guint64 offset;       /* in the file */
  const char *path;     /* as the kernel gives it; NULL, "" and "//anon" mean generated code */
  const char *build_id; /* in hexadecimal, or NULL */
  guint64 inode;        /* or 0; identifies the file where there is no build id */
} StkMapping;

/* Parses a line of /proc/PID/maps, to which the path then points. Returns FALSE unless the line is
 * well-formed and its mapping executable.
 */
gboolean stk_mapping_parse (const char *line, StkMapping *mapping);

/* Code that was moved to other memory leaves a gap in its file's mappings. If @mapping lies in such
 * a gap between the lines @before and @after, this changes it to what it was copied from.
 */
void stk_mapping_fill_gap (StkMapping *mapping, const char *before, const char *after);
