/* .NET names each method that it compiles or takes from a precompiled image, if a variable tells it
 * to write a jitdump file. But the program would see the variable, pass it on, and leave the file.
 *
 * So only the runtime's library is given the variable, for the copy of the environment that it
 * makes as it starts, and that copy loses it before any managed code runs. What the library writes
 * to the file goes to the recorder.
 */
#include "runtimes/dotnet/dotnet.h"

#include "agent/entry.h"
#include "agent/hooks.h"
#include "agent/imports.h"
#include "agent/lookup.h"
#include "agent/runtime/runtime.h"
#include "protocol/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define SETTING "PerfMapEnabled="
#define JITDUMP_ONLY "DOTNET_" SETTING "2"
#define JITDUMP_AND_MAP "DOTNET_" SETTING "1"
#define MAP_ONLY "3"
#define MAX_NAME_LENGTH 2047

/* The first of a record's parts. The name is the second, and the code the third. */
typedef struct
{
  uint32_t kind;
  uint32_t size;
  uint64_t unused[3];
  uint64_t address;
  uint64_t code_size;
  uint64_t index;
} LoadRecord;

static struct
{
  __typeof__ (open64) *open64;
  __typeof__ (strdup) *strdup;
  __typeof__ (writev) *writev;
} real;

static const void *library;
static const char **own_environment;
static const char *setting;
static char *runtimes_setting; /* in its copy of the environment */
/* What takes its place: the user's own value, or an entry without a name, which managed code skips.
 */
static const char *replacement = "=";
static int dump = -1;

static void
send_code (const LoadRecord *record, const struct iovec *name)
{
  StkWriter *writer = stk_agent_enter ();
  size_t length = name->iov_len < MAX_NAME_LENGTH ? name->iov_len : MAX_NAME_LENGTH;
  StkCodeMessage *message;

  if (writer == NULL)
    return;

  message = stk_writer_begin (writer, STK_MESSAGE_CODE, 0, sizeof *message + length + 1);
  if (message != NULL)
    {
      message->address = record->address;
      message->size = record->code_size;
      *(char *) mempcpy (message->name, name->iov_base, length) = '\0';
      stk_writer_send (writer, &message->header);
    }
  stk_agent_leave (writer);
}

static ssize_t
write_parts (int fd, const struct iovec *parts, int count)
{
  ssize_t size = 0;

  if (fd != dump || fd < 0)
    return real.writev (fd, parts, count);

  for (int i = 0; i < count; i++)
    {
      if (i + 1 < count && parts[i].iov_len == sizeof (LoadRecord) && size == 0
          && ((const LoadRecord *) parts[i].iov_base)->kind == 0)
        send_code (parts[i].iov_base, &parts[i + 1]);
      size += (ssize_t) parts[i].iov_len;
    }
  return size;
}

static char *
copy_string (const char *text)
{
  char *copy = real.strdup (text);

  if (text == setting)
    runtimes_setting = copy;
  return copy;
}

static void
withdraw_setting (void)
{
  stk_imports_rebind (library, "environ", &environ);
  stk_imports_rebind (library, "open64", real.open64);
  stk_imports_rebind (library, "strdup", real.strdup);
  if (runtimes_setting != NULL)
    strcpy (runtimes_setting, replacement);
}

/* The runtime maps the file's header too, so there has to be a file of some kind. */
static int
open_file (const char *path, int flags, mode_t mode)
{
  const char *name = strrchr (path, '/');
  long fd;

  if (name == NULL || strncmp (name, "/jit-", strlen ("/jit-")) != 0 || !(flags & O_CREAT))
    return real.open64 (path, flags, mode);

  withdraw_setting ();
  if ((fd = stk_syscall (SYS_memfd_create, "jitdump", MFD_CLOEXEC)) < 0)
    errno = (int) -fd;
  return dump = fd < 0 ? -1 : (int) fd;
}

/* Returns NULL if the user has chosen otherwise, or has asked for the jitdump. */
static const char *
choose_setting (void)
{
  static const char *const variables[] = { "DOTNET_" SETTING, "COMPlus_" SETTING };

  for (size_t i = 0; i < STK_N_ELEMENTS (variables); i++)
    for (char **entry = environ; *entry != NULL; entry++)
      if (strncmp (*entry, variables[i], strlen (variables[i])) == 0)
        {
          if (i == 0)
            replacement = "DOTNET_" SETTING MAP_ONLY;
          return strcmp (*entry + strlen (variables[i]), MAP_ONLY) == 0 ? JITDUMP_AND_MAP : NULL;
        }
  return JITDUMP_ONLY;
}

static bool
make_environment (void)
{
  size_t count = 0;

  while (environ[count] != NULL)
    count++;
  if ((own_environment = stk_agent_map ((count + 2) * sizeof *environ)) == NULL)
    return false;

  /* Of two with one name, the runtime keeps the last. */
  own_environment[count] = setting;
  memcpy (own_environment, environ, count * sizeof *environ);
  return true;
}

static void
library_loading (StkWriter *writer, const void *header)
{
  if (library != NULL || environ == NULL
      || stk_agent_look_for_runtime (writer, header, &stk_dotnet_class) == NULL
      || (setting = choose_setting ()) == NULL || !make_environment ())
    return;

  library = header;
  real.open64 = stk_agent_find_first ("open64");
  real.strdup = stk_agent_find_first ("strdup");
  real.writev = stk_agent_find_first ("writev");
  /* The variable comes last, or a failure would leave a file. */
  if (stk_imports_rebind (header, "writev", write_parts)
      && stk_imports_rebind (header, "open64", open_file)
      && stk_imports_rebind (header, "strdup", copy_string))
    stk_imports_rebind (header, "environ", &own_environment);
}

/* A program that is published as a single file has the runtime within. */
static void
start (StkWriter *writer)
{
  const StkRuntime *runtime = stk_agent_runtime;

  if (runtime != NULL)
    library_loading (writer, (const void *) runtime->start);
}

const StkAgentHooks stk_dotnet_hooks = {
  .feature = STK_FEATURE_RUNTIME,
  .start = start,
  .library_loading = library_loading,
};
