#include "agent/command-line.h"

#include "agent/entry.h"
#include "agent/writer.h"

#include <string.h>

#define MAX_FOLDER_SIZE 512

void
stk_agent_send_command_line (char *const *argv)
{
  char folder[MAX_FOLDER_SIZE];
  StkTextMessage *message;
  StkWriter *writer;
  size_t size;

  if (!stk_agent_records (STK_FEATURE_BASE) || argv[0] == NULL)
    return;
  if (stk_syscall (SYS_getcwd, folder, sizeof folder) <= 0)
    folder[0] = '\0';

  size = strlen (folder) + 1;
  for (char *const *argument = argv; *argument != NULL && size < STK_MAX_MESSAGE_SIZE; argument++)
    size += strnlen (*argument, STK_MAX_MESSAGE_SIZE) + 1;
  if (sizeof *message + size > STK_MAX_MESSAGE_SIZE || (writer = stk_agent_enter ()) == NULL)
    return;

  message = stk_writer_begin (writer, STK_MESSAGE_COMMAND_LINE, size, sizeof *message + size);
  if (message != NULL)
    {
      char *end = stpcpy (message->text, folder);

      for (; *argv != NULL; argv++)
        end = stpcpy (end + 1, *argv);
      stk_writer_send (writer, &message->header);
    }
  stk_agent_leave (writer);
}
