#include "record/session/command-line.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/procfs.h"

/* A compiler gets its source file after all the options. */
#define MAX_SIZE (64 << 10)
/* A linker may get thousands of files, and each costs a look-up. */
#define MAX_LOOKUPS 128

static void
append_argument (GString *line, const char *argument)
{
  g_autofree char *quoted = g_shell_quote (argument);
  gboolean is_plain =
      *argument != '\0' && strpbrk (argument, " \t\n\"'`\\$&|;<>()*?[]{}#~!") == NULL;

  g_string_append_printf (line, "%s%s", line->len > 0 ? " " : "", is_plain ? argument : quoted);
}

char *
stk_quote_command (const char *const *argv)
{
  GString *line;

  g_return_val_if_fail (argv != NULL, NULL);

  for (line = g_string_new (NULL); *argv != NULL; argv++)
    append_argument (line, *argv);
  return g_string_free (line, FALSE);
}

/* Where a process's files are looked for: as it sees them or, once it has ended, from its folder.
 */
typedef struct
{
  pid_t pid;
  const char *folder;
} Place;

static gboolean
exists (const char *path)
{
  struct stat status;

  return fstatat (AT_FDCWD, path, &status, AT_NO_AUTOMOUNT | AT_SYMLINK_NOFOLLOW) == 0;
}

static gboolean
names_file (const char *argument, Place place)
{
  g_autofree char *path = NULL;

  if (place.pid != 0)
    path =
        g_strdup_printf ("/proc/%d/%s/%s", place.pid, *argument == '/' ? "root" : "cwd", argument);
  else if (*argument != '/' && *place.folder == '/')
    path = g_build_filename (place.folder, argument, NULL);
  return (path != NULL && exists (path)) || (*argument == '/' && exists (argument));
}

static void
append_files (GString *line, const char *const *arguments, Place place)
{
  for (guint n_lookups = 0; *arguments != NULL && n_lookups < MAX_LOOKUPS; arguments++)
    {
      /* A compiler's many folders would bury its source file. */
      if (arguments[1] != NULL
          && g_strv_contains (
              (const char *const[]){ "-I", "-isystem", "-iquote", "-L", "-dumpdir", NULL },
              *arguments))
        arguments++;
      else if (**arguments != '\0' && **arguments != '-'
               && (n_lookups++, names_file (*arguments, place)))
        append_argument (line, *arguments);
    }
}

static char *
redact (const char *const *argv, Place place)
{
  GString *line = g_string_new (NULL);

  append_argument (line, argv[0]);
  append_files (line, argv + 1, place);
  return g_string_free (line, FALSE);
}

char *
stk_command_line_redact (const char *const *argv, pid_t pid)
{
  g_return_val_if_fail (argv != NULL && argv[0] != NULL, NULL);

  return redact (argv, (Place){ pid });
}

/* @text has @length bytes of arguments, and a NUL after them. */
static char *
join_arguments (const char *text, gsize length, Place place, gboolean whole)
{
  g_autoptr (GPtrArray) argv = g_ptr_array_new ();

  for (const char *argument = text; argument < text + length; argument += strlen (argument) + 1)
    g_ptr_array_add (argv, (char *) argument);
  g_ptr_array_add (argv, NULL);
  return whole ? stk_quote_command ((const char *const *) argv->pdata)
               : redact ((const char *const *) argv->pdata, place);
}

char *
stk_command_line_parse_report (const char *text, gsize size, gboolean whole)
{
  gsize folder_size = strnlen (text, size) + 1;

  if (folder_size >= size || text[size - 1] != '\0')
    return NULL;
  return join_arguments (text + folder_size, size - folder_size, (Place){ .folder = text }, whole);
}

/* Some titles repeat the arguments: all of them after the program's path, as Chromium's does, or
 * after some words, as nginx's does. So a title ends at its first option or address.
 */
static char *
redact_title (const char *title, Place place)
{
  g_auto (GStrv) words = g_strsplit (title, " ", -1);
  GString *line = g_string_new (words[0]);
  gboolean starts_with_path = strchr (words[0], '/') != NULL && names_file (words[0], place);
  char **word = words + 1;

  for (; *word != NULL && !starts_with_path; word++)
    {
      if (((*word)[0] == '-' && (*word)[1] != '\0') || strstr (*word, "://") != NULL)
        break;
      g_string_append_printf (line, " %s", *word);
    }
  append_files (line, (const char *const *) word, place);
  return g_strchomp (g_string_free (line, FALSE));
}

/* Returns the length without the NULs that end the last argument or pad a title. */
static gssize
read_text (pid_t pid, pid_t tid, char text[MAX_SIZE])
{
  gssize length = stk_proc_read (pid, tid, "cmdline", text, MAX_SIZE);

  while (length > 0 && text[length - 1] == '\0')
    length--;
  return length;
}

gboolean
stk_command_line_is_title (pid_t pid, pid_t tid)
{
  g_autofree char *text = g_malloc (MAX_SIZE);

  return read_text (pid, tid, text) == (gssize) strlen (text);
}

char *
stk_command_line_read (pid_t pid, pid_t tid, gboolean whole)
{
  g_autofree char *text = g_malloc (MAX_SIZE);
  gssize length = read_text (pid, tid, text);

  if (length <= 0)
    return NULL;
  if (strlen (text) == (gsize) length)
    return whole ? g_strdup (text) : redact_title (text, (Place){ tid });
  return join_arguments (text, length, (Place){ tid }, whole);
}
