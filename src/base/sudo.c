#include "base/sudo.h"

#include <glib.h>
#include <unistd.h>

static gboolean
read_id (const char *variable, guint64 *id)
{
  const char *text = g_getenv (variable);

  return text != NULL && g_ascii_string_to_unsigned (text, 10, 0, G_MAXUINT32 - 1, id, NULL);
}

void
stk_sudo_give_to_caller (int fd)
{
  guint64 uid, gid;

  if (geteuid () == 0 && read_id ("SUDO_UID", &uid)
      && fchown (fd, uid, read_id ("SUDO_GID", &gid) ? (gid_t) gid : (gid_t) -1) != 0)
    g_debug ("The new file stays root's");
}
