/* These are read with getopt, as lockstat's are: flags may be joined, and the command ends them. */
#include "config.h"

#include <getopt.h>
#include <glib/gi18n.h>
#include <stdio.h>

#include "cli/cli.h"
#include "cli/lockstat/options.h"

#define MIN_CAPACITY 1000
#define MAX_CAPACITY 1000000
#define OPTION_INPUT 256

static const char *const type_names[STK_N_LOCKSTAT_TYPES + 1] = {
  "adaptive_mutex", "spin_mutex", "rwlock", "kernel_lock", "preemption", "misc",
};

static const char *const event_names[STK_N_WAIT_EVENTS + 1] = {
  "spin",
  "sleep_exclusive",
  "sleep_shared",
};
static const StkWaitEvent named_events[STK_N_WAIT_EVENTS] = {
  STK_WAIT_SPIN,
  STK_WAIT_SLEEP_EXCLUSIVE,
  STK_WAIT_SLEEP_SHARED,
};

static void
print_help (void)
{
  fputs (_ ("Usage:\n"
            "  stoker locks [OPTION…] COMMAND [ARG…]\n"
            "  stoker locks [OPTION…] --input FILE\n"
            "\n"
            "Show which locks a program waited for, in the tables of NetBSD's lockstat.\n"
            "“stoker report --view locks” also shows who held them.\n"
            "\n"
            "  -b N          Keep up to N pairs of lock and caller (1000 to 1000000)\n"
            "  -c            Sort and give percentages by count, not by time\n"
            "  -d            Stop your running “stoker locks”, then report\n"
            "  -E LIST       Only these events\n"
            "  -e            List the events\n"
            "  -F FUNCTION   Only call sites in this function\n"
            "  -f            By caller only, with all locks merged\n"
            "  -L LOCK       Only this lock, by name or address\n"
            "  -l            By lock only, without callers\n"
            "  -M            Merge the locks in one variable, or created in one place\n"
            "  -m            Merge the call sites within one function\n"
            "  -N FILE       Take further names from this ELF or kallsyms file\n"
            "  -o FILE       Write the report to this file\n"
            "  -p            Divide by the number of CPUs\n"
            "  -s            Divide by the elapsed seconds\n"
            "  -T LIST       Only these lock types; kernel_lock and preemption must be asked for\n"
            "  -t            List the lock types\n"
            "  -x            Merge lock types: one table for each event\n"
            "  --input FILE  Report on a capture instead of running a command\n"),
         stdout);
}

static void
print_names (const char *const *names)
{
  for (; *names != NULL; names++)
    puts (*names);
}

static gboolean
parse_list (const char *list, gboolean of_events, guint *mask, GError **error)
{
  g_auto (GStrv) words = g_strsplit (*list != '\0' ? list : " ", ",", -1);

  for (char **word = words; *word != NULL; word++)
    {
      int index = of_events
                      ? stk_cli_choose (_ ("event"), g_strstrip (*word), event_names, error)
                      : stk_cli_choose (_ ("lock type"), g_strstrip (*word), type_names, error);

      if (index < 0)
        return FALSE;
      *mask |= 1U << (of_events ? (int) named_events[index] : index);
    }
  return TRUE;
}

G_GNUC_PRINTF (2, 3)
static gboolean
reject (GError **error, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_propagate_error (error,
                     g_error_new_valist (G_OPTION_ERROR, G_OPTION_ERROR_FAILED, format, arguments));
  va_end (arguments);
  return FALSE;
}

static gboolean
parse_capacity (StkLockstatOptions *self, const char *text, GError **error)
{
  guint64 capacity;

  if (!g_ascii_string_to_unsigned (text, 10, MIN_CAPACITY, MAX_CAPACITY, &capacity, NULL))
    return reject (error, _ ("-b needs a number from %d to %d, not “%s”"), MIN_CAPACITY,
                   MAX_CAPACITY, text);
  self->capacity = (guint) capacity;
  return TRUE;
}

static gboolean
store_flag (StkLockstatOptions *self, int flag)
{
  const struct
  {
    int flag;
    gboolean *is_set;
    const char **value;
  } places[] = {
    { 'c', &self->by_count },     { 'd', &self->stop },
    { 'f', &self->merge_locks },  { 'l', &self->merge_callers },
    { 'M', &self->by_variable },  { 'm', &self->by_function },
    { 'p', &self->per_cpu },      { 's', &self->per_second },
    { 'x', &self->merge_types },  { 'F', NULL, &self->function },
    { 'L', NULL, &self->lock },   { 'N', NULL, &self->symbol_file },
    { 'o', NULL, &self->output }, { OPTION_INPUT, NULL, &self->input },
  };

  for (guint i = 0; i < G_N_ELEMENTS (places); i++)
    if (places[i].flag == flag)
      {
        if (places[i].is_set != NULL)
          *places[i].is_set = TRUE;
        else
          *places[i].value = optarg;
        return TRUE;
      }
  return FALSE;
}

static gboolean
parse_flag (StkLockstatOptions *self, int flag, const char *word, GError **error)
{
  switch (flag)
    {
    case 'b':
      return parse_capacity (self, optarg, error);
    case 'E':
      return parse_list (optarg, TRUE, &self->events, error);
    case 'T':
      return parse_list (optarg, FALSE, &self->types, error);
    case 'e':
    case 't':
      print_names (flag == 'e' ? event_names : type_names);
      return self->is_done = TRUE;
    case 'h':
      print_help ();
      return self->is_done = TRUE;
    case ':':
      return reject (error, _ ("Missing argument for %s"), word);
    default:
      return store_flag (self, flag) || reject (error, _ ("Unknown option %s"), word);
    }
}

gboolean
stk_lockstat_options_parse (StkLockstatOptions *self, int argc, char **argv, GError **error)
{
  static const struct option long_options[] = {
    { "input", required_argument, NULL, OPTION_INPUT },
    { "help", no_argument, NULL, 'h' },
    { NULL },
  };

  while (!self->is_done)
    {
      const char *word = argv[optind];
      int flag = getopt_long (argc, argv, "+:b:cdE:eF:fhL:lMmN:o:psT:tx", long_options, NULL);

      if (flag == -1)
        break;
      if (!parse_flag (self, flag, word, error))
        return FALSE;
    }

  self->command = optind < argc ? argv + optind : NULL;
  if (self->is_done)
    return TRUE;
  if ((self->command != NULL) + (self->input != NULL) + self->stop != 1)
    return reject (error, _ ("Give one of a command to run, --input FILE and -d"));
  if (self->merge_callers && (self->function != NULL || self->merge_locks))
    return reject (error, _ ("-l leaves callers out, so it cannot go with -F or -f"));
  return TRUE;
}
