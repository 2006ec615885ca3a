/* The way to the machine whose programs are recorded. Natively that is this one.
 *
 * In a Flatpak, Stoker's programs run outside the sandbox through flatpak-spawn. The host's glibc
 * may be older than the runtime's, so they are started by the runtime's own loader.
 */
#pragma once

#include <gio/gio.h>

gboolean stk_host_is_sandboxed (void);

/* Appends the words that start @program, one of Stoker's own, on the host. */
void stk_host_append_program (GStrvBuilder *argv, const char *program);

/* Starts @program, one of Stoker's own, on the host, with a pipe to each standard stream.
 * @privileged runs it as root, through pkexec.
 */
GSubprocess *stk_host_spawn (const char *program,
                             const char *const *arguments,
                             gboolean privileged,
                             GError **error);

/* Runs @program as above, without privilege, and returns its standard output. It blocks. */
char *stk_host_read_output (const char *program,
                            const char *const *arguments,
                            GCancellable *cancellable,
                            GError **error);

/* Work that needs to see the host. In a sandbox, stoker-app is started there with this option, the
 * job's name and its arguments, and prints the result. main.c lists the jobs.
 */
#define STK_HOST_JOB_OPTION "--on-host"

typedef struct
{
  const char *name;
  guint n_arguments;
  char *(*run) (const char *const *arguments); /* returns text, never NULL */
} StkHostJob;

/* It blocks. NULL if it was cancelled, or the host is out of reach. */
char *stk_host_run (const StkHostJob *job, const char *const *arguments, GCancellable *cancellable);

/* A sandbox's file chooser may give a path in the document portal, where a program has no
 * neighbours. This returns the host's own path, as text for the user. It blocks.
 */
char *stk_host_get_path (GFile *file);
extern const StkHostJob stk_document_path_job;

/* Where this process sees the host's @path. */
char *stk_host_locate_file (const char *path);
