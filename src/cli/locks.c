/* stoker locks: NetBSD's lockstat, on a recording of its own or on a capture. */
#include "config.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/locks/locks.h"
#include "base/error.h"
#include "base/sudo.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/lockstat/pid-file.h"
#include "cli/lockstat/symbol-file.h"
#include "cli/lockstat/table.h"
#include "cli/recording/record.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC (FILE, fclose)

static gboolean
fail_to_write (const char *path, GError **error)
{
  g_set_error (error, STK_ERROR, STK_ERROR_FAILED, _ ("Cannot write “%s”: %s"), path,
               g_strerror (errno));
  return FALSE;
}

static gboolean
is_same_file (const char *path, const char *other_path)
{
  struct stat a;
  struct stat b;

  return other_path != NULL && stat (path, &a) == 0 && stat (other_path, &b) == 0
         && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static gboolean
is_replaceable (const char *path)
{
  g_autoptr (FILE) file = NULL;
  char start[sizeof STK_LOCKSTAT_OPENING];
  struct stat status;

  if (stat (path, &status) != 0)
    return TRUE;
  if (!S_ISREG (status.st_mode) || status.st_size == 0)
    return !S_ISBLK (status.st_mode);
  return (file = fopen (path, "re")) != NULL && fgets (start, sizeof start, file) != NULL
         && g_str_equal (start, STK_LOCKSTAT_OPENING);
}

/* Opened before the command runs, but emptied only once there is a report. */
static FILE *
open_output (const StkLockstatOptions *options, GError **error)
{
  int fd;

  if (is_same_file (options->output, options->input)
      || is_same_file (options->output, options->symbol_file))
    {
      g_set_error (error, STK_ERROR, STK_ERROR_FAILED,
                   _ ("“%s” is also an input; give -o another name"), options->output);
      return NULL;
    }

  if (!is_replaceable (options->output))
    {
      g_set_error (error, STK_ERROR, STK_ERROR_FAILED,
                   _ ("Will not replace “%s”, which is not a report on locks; remove it, or give "
                      "-o another name"),
                   options->output);
      return NULL;
    }

  if ((fd = open (options->output, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) >= 0)
    stk_sudo_give_to_caller (fd);
  else
    fd = open (options->output, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (fd < 0)
    fail_to_write (options->output, error);
  return fd >= 0 ? fdopen (fd, "w") : NULL;
}

static guint
choose_kinds (guint types)
{
  const guint kernel = 1U << STK_LOCKSTAT_KERNEL_LOCK;
  const guint preemption = 1U << STK_LOCKSTAT_PREEMPTION;

  return (types == 0 || (types & ~(kernel | preemption)) != 0 ? STK_COLLECT_LOCKS : 0)
         | (types & kernel ? STK_COLLECT_KERNEL_LOCKS : 0)
         | (types & preemption ? STK_COLLECT_CPU | STK_COLLECT_WALL : 0);
}

/* Without a profile or an error, the failure has been reported and @status is set. */
static StkProfile *
record (const StkLockstatOptions *options, int *status, GError **error)
{
  StkRecordOptions recording = STK_RECORD_OPTIONS_INIT;
  g_auto (StkRecordResult) result = { 0 };
  g_autoptr (StkPidFile) pid_file = stk_pid_file_new (error);
  gboolean is_whole;

  if (pid_file == NULL)
    return NULL;

  recording.command = (const char *const *) options->command;
  recording.output = pid_file->capture_path;
  recording.collect = choose_kinds (options->types);
  recording.lock_capacity = options->capacity;
  is_whole = stk_cli_record (&recording, &result);
  *status = result.exit_status;
  stk_pid_file_end_recording (pid_file);
  return is_whole ? stk_input_options_load (&(StkInputOptions){ 0 }, pid_file->capture_path, error)
                  : NULL;
}

static StkProfile *
load (const StkLockstatOptions *options, GError **error)
{
  g_autoptr (StkPidFile) pid_file = options->stop ? stk_pid_file_stop_other (error) : NULL;
  const char *path = pid_file != NULL ? pid_file->capture_path : options->input;
  StkProfile *profile =
      path != NULL ? stk_input_options_load (&(StkInputOptions){ 0 }, path, error) : NULL;

  if (profile == NULL)
    return NULL;

  stk_warn_if_incomplete (profile, path, 1U << STK_TOPIC_LOCKS);
  return profile;
}

static gboolean
report (const StkProfile *profile, const StkLockstatOptions *options, FILE *file, GError **error)
{
  gboolean only_preemption = options->types == 1U << STK_LOCKSTAT_PREEMPTION;
  g_autoptr (GArray) sites = NULL;

  if ((!only_preemption && !stk_profile_check_locks (profile, error))
      || (sites = stk_lockstat_list_sites (profile, options, error)) == NULL)
    return FALSE;

  /* A pipe or a device cannot be emptied, and needs not be. */
  if (file != NULL && ftruncate (fileno (file), 0) != 0 && errno != EINVAL)
    return fail_to_write (options->output, error);
  stk_lockstat_print (file != NULL ? file : stdout, profile, options, sites);
  return file == NULL || (fflush (file) == 0 && !ferror (file))
         || fail_to_write (options->output, error);
}

int
stk_command_locks (int argc, char **argv)
{
  StkLockstatOptions options = { 0 };
  g_autoptr (GError) error = NULL;
  g_autoptr (StkSymbolFile) symbols = NULL;
  g_autoptr (FILE) file = NULL;
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkProfile) named = NULL;
  int status = EXIT_SUCCESS;

  g_set_prgname ("stoker locks");
  if (!stk_lockstat_options_parse (&options, argc, argv, &error))
    return stk_cli_fail (error);
  if (options.is_done)
    return EXIT_SUCCESS;

  if ((options.symbol_file != NULL
       && (symbols = stk_symbol_file_open (options.symbol_file, &error)) == NULL)
      || (options.output != NULL && !g_str_equal (options.output, "-")
          && (file = open_output (&options, &error)) == NULL))
    return stk_cli_fail (error);

  profile = options.command != NULL ? record (&options, &status, &error) : load (&options, &error);
  if (profile == NULL)
    return error != NULL ? stk_cli_fail (error) : status;

  named = symbols != NULL ? stk_symbol_file_apply (symbols, profile) : stk_profile_ref (profile);
  return report (named, &options, file, &error) ? status : stk_cli_fail (error);
}
