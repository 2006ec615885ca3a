#include "agent/environment.h"

#include "agent/memory.h"
#include "agent/state.h"

#include <link.h>
#include <string.h>
#include <unistd.h>

#define VARIABLE_PREFIX STK_AGENT_VARIABLE "="
#define DIGITS "0123456789abcdef"

StkHandover stk_handover;

static char *const *
find_entry (char *const *environment, const char *prefix)
{
  size_t length = strlen (prefix);

  for (; environment != NULL && *environment != NULL; environment++)
    if (strncmp (*environment, prefix, length) == 0)
      return environment;
  return NULL;
}

const char *
stk_environment_get (char *const *environment, const char *prefix)
{
  char *const *entry = find_entry (environment, prefix);

  return entry != NULL ? *entry + strlen (prefix) : NULL;
}

uint64_t
stk_parse_hexadecimal (const char **text)
{
  uint64_t number = 0;
  const char *digit;

  for (; **text != '\0' && (digit = strchr (DIGITS, **text)) != NULL; ++*text)
    number = number << 4 | (digit - DIGITS);
  *text += **text != '\0';
  return number;
}

char *
stk_format_number (char *text, uint64_t number, unsigned base)
{
  char *end = text + 1;

  for (uint64_t rest = number / base; rest != 0; rest /= base)
    end++;
  *end = '\0';
  for (char *digit = end; digit > text; number /= base)
    *--digit = DIGITS[number % base];
  return end;
}

static const char *
find_own_path (void)
{
  const struct link_map *map = _r_debug.r_map;

  while (map != NULL && map->l_ld != _DYNAMIC)
    map = map->l_next;
  return map != NULL ? map->l_name : NULL;
}

static bool
ends_with (const char *text, size_t length, const char *suffix)
{
  return length >= strlen (suffix) && strcmp (text + length - strlen (suffix), suffix) == 0;
}

static void
find_both_paths (const char *own)
{
  static char other[STK_MAX_LEAN_PATH_SIZE];
  const char *full = "/" STK_AGENT_FILE_NAME, *lean = "/" STK_LEAN_AGENT_FOLDER STK_AGENT_FILE_NAME;
  size_t length = strlen (own);
  bool is_lean = ends_with (own, length, lean);

  stk_handover.full_agent_path = own;
  if (!ends_with (own, length, full)
      || length + strlen (STK_LEAN_AGENT_FOLDER) * !is_lean >= sizeof other)
    return;

  length -= strlen (is_lean ? lean : full);
  stpcpy (other, own);
  stpcpy (other + length, is_lean ? full : lean);
  stk_handover.full_agent_path = is_lean ? other : own;
  stk_handover.lean_agent_path = is_lean ? own : other;
}

bool
stk_environment_read_handover (void)
{
  const char *text = stk_environment_get (environ, VARIABLE_PREFIX);

  if (text == NULL)
    return false;

  stk_handover.segment = (int) stk_parse_hexadecimal (&text);
  stk_handover.cookie = stk_parse_hexadecimal (&text);
  for (int i = 0; i < STK_N_LIMITS; i++)
    {
      stk_handover.excess.of[i].rlim_cur = stk_parse_hexadecimal (&text);
      stk_handover.excess.of[i].rlim_max = stk_parse_hexadecimal (&text);
    }
  stk_handover.cause.call = stk_parse_hexadecimal (&text);
  stk_handover.cause.until_ns = stk_parse_hexadecimal (&text);
  stk_handover.pid = (int32_t) stk_parse_hexadecimal (&text);
  stk_handover.pid_namespace = stk_parse_hexadecimal (&text);
  if ((stk_handover.agent_path = find_own_path ()) != NULL)
    find_both_paths (stk_handover.agent_path);
  return stk_handover.agent_path != NULL;
}

static char *
append_number (char *end, uint64_t number)
{
  return stk_format_number (stpcpy (end, ":"), number, 16);
}

char *
stk_environment_write_handover (char *entry, StkStartCause cause)
{
  char *end = stk_format_number (stpcpy (entry, VARIABLE_PREFIX), stk_handover.segment, 16);
  StkLimitExcess excess;

  stk_limits_hand_over (&excess);
  end = append_number (end, stk_handover.cookie);
  for (int i = 0; i < STK_N_LIMITS; i++)
    end = append_number (append_number (end, excess.of[i].rlim_cur), excess.of[i].rlim_max);
  end = append_number (append_number (end, cause.call), cause.until_ns);
  append_number (append_number (end, stk_agent.pid), stk_agent.pid_namespace);
  return entry;
}

/* Returns the place behind the new end. */
static char **
remove_entry (char **entry)
{
  for (; *entry != NULL; entry++)
    entry[0] = entry[1];
  return entry;
}

void
stk_environment_hide_handover (void)
{
  const size_t prefix_length = strlen (STK_PRELOAD_PREFIX);
  char **entry = (char **) find_entry (environ, VARIABLE_PREFIX);
  size_t length;
  char *rest;

  if (entry == NULL || stk_handover.agent_path == NULL)
    return;
  remove_entry (entry);

  entry = (char **) find_entry (environ, STK_PRELOAD_PREFIX);
  length = strlen (stk_handover.agent_path);
  if (entry == NULL || strncmp (*entry + prefix_length, stk_handover.agent_path, length) != 0)
    return;

  rest = *entry + prefix_length + length;
  /* Runtimes look for the auxiliary vector behind the end. The two spare places become a blank. */
  if (*rest == '\0')
    *remove_entry (entry) = (char *) AT_IGNORE;
  else if (*rest == ':')
    {
      /* The user's own list follows. The old text may not be writable, so this is a copy. */
      size_t size = strlen (rest);
      char *copy = stk_agent_map (prefix_length + size);

      if (copy == NULL)
        return;
      stpcpy (stpcpy (copy, STK_PRELOAD_PREFIX), rest + 1);
      *entry = copy;
    }
}
