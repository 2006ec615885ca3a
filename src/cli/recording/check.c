/* stoker check: what this machine lets this user record. */
#include "config.h"

#include <glib/gi18n.h>

#include "base/procfs.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/data.h"
#include "cli/terminal.h"
#include "record/abilities.h"

#define NAME_WIDTH 15
#define VERDICT_WIDTH 9

static const char *const descriptions[STK_N_ABILITIES] = {
  [STK_ABILITY_CPU] = N_ ("Where CPU time goes"),
  [STK_ABILITY_WALL] = N_ ("Where threads wait"),
  [STK_ABILITY_HEAP] = N_ ("Allocations, leaks and cross-thread frees"),
  [STK_ABILITY_LOCKS] = N_ ("Who waits for a lock, and who holds it"),
  [STK_ABILITY_KERNEL_LOCKS] = N_ ("Contention inside the kernel"),
  [STK_ABILITY_KERNEL_STACKS] = N_ ("The kernel's functions in CPU stacks"),
  [STK_ABILITY_ATTACH] = N_ ("A running process of yours, with --pid"),
  [STK_ABILITY_SYSTEM] = N_ ("All processes, with --system"),
};

static char *
dup_reason (const StkAbilityCheck *ability)
{
  if (ability->obstacle.reason == NULL)
    return g_strdup ("");
  return g_strdup_printf ("%s: %s.", ability->limit != NULL ? ability->limit : _ ("Not available"),
                          ability->obstacle.reason);
}

static void
print_ability (const StkAbilityCheck *ability, const char *description)
{
  g_autofree char *reason = dup_reason (ability);
  const char *verdict = ability->limit != NULL ? _ ("limited") : _ ("yes");
  StkStyle style = ability->limit != NULL ? STK_STYLE_WARNING : STK_STYLE_GOOD;

  if (!ability->is_available)
    {
      verdict = _ ("no");
      style = STK_STYLE_BAD;
    }

  printf ("%-*s", NAME_WIDTH, ability->name);
  stk_print_styled (stdout, style, verdict);
  printf ("%*s%s\n", (int) MAX (VERDICT_WIDTH - g_utf8_strlen (verdict, -1), 1), "", description);

  if (*reason != '\0')
    {
      g_autofree char *text = g_strjoin (" ", reason, ability->obstacle.remedy, NULL);

      printf ("%*s", NAME_WIDTH + VERDICT_WIDTH, "");
      stk_print_wrapped (stdout, STK_STYLE_DIM, NAME_WIDTH + VERDICT_WIDTH, text);
    }
}

static void
print_languages (void)
{
  StkKnownLanguage language;

  for (guint i = 0; stk_abilities_get_language (i, &language); i++)
    {
      g_autofree char *description =
          g_strdup_printf (_ ("A script's own functions, under %s %s to %s"), language.runtime,
                           language.oldest_version, language.newest_version);

      print_ability (&(StkAbilityCheck){ language.name, .is_available = TRUE }, description);
    }
}

static void
write_languages (StkData *data)
{
  StkKnownLanguage language;

  stk_data_begin_list (data, "languages");
  for (guint i = 0; stk_abilities_get_language (i, &language); i++)
    {
      stk_data_begin_object (data, NULL);
      stk_data_add_text (data, "name", language.name);
      stk_data_add_text (data, "runtime", language.runtime);
      stk_data_add_text (data, "oldest_version", language.oldest_version);
      stk_data_add_text (data, "newest_version", language.newest_version);
      stk_data_end (data);
    }
  stk_data_end (data);
}

static void
write_abilities (StkData *data,
                 const char *key,
                 const StkAbilityCheck *first,
                 const StkAbilityCheck *end)
{
  stk_data_begin_list (data, key);
  for (const StkAbilityCheck *ability = first; ability < end; ability++)
    {
      g_autofree char *reason = dup_reason (ability);

      stk_data_begin_object (data, NULL);
      stk_data_add_text (data, "name", ability->name);
      stk_data_add_boolean (data, "available", ability->is_available);
      stk_data_add_boolean (data, "limited", ability->limit != NULL);
      stk_data_add_boolean (data, "needs_privilege", ability->obstacle.yields_to_root);
      stk_data_add_text (data, "reason", reason);
      stk_data_add_text (data, "remedy", *reason != '\0' ? ability->obstacle.remedy : "");
      stk_data_end (data);
    }
  stk_data_end (data);
}

static void
write_json (const StkAbilityCheck *abilities)
{
  g_autoptr (StkData) data = stk_data_new (STK_OUTPUT_JSON);
  const StkAbilityCheck *features = abilities + STK_ABILITY_FIRST_FEATURE;
  gint64 paranoid;

  write_abilities (data, "kinds", abilities, features);
  write_abilities (data, "features", features, abilities + STK_N_ABILITIES);
  write_languages (data);
  stk_data_add_boolean (data, "perf", abilities[STK_ABILITY_CPU].obstacle.reason == NULL);
  if (stk_proc_read_setting ("perf_event_paranoid", &paranoid))
    stk_data_add_integer (data, "perf_event_paranoid", paranoid);
  else
    stk_data_add_text (data, "perf_event_paranoid", NULL);
}

int
stk_command_check (int argc, char **argv)
{
  static const char *const formats[] = { "text", "json", NULL };
  g_autoptr (GOptionContext) context = g_option_context_new (NULL);
  g_autoptr (GError) error = NULL;
  g_autofree char *format_name = NULL;
  const GOptionEntry entries[] = {
    { "format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, N_ ("text or json"), N_ ("FORMAT") },
    G_OPTION_ENTRY_NULL,
  };
  StkAbilityCheck abilities[STK_N_ABILITIES];
  int format = STK_OUTPUT_TEXT;

  g_option_context_set_summary (
      context, N_ ("Says what this machine lets you record, and the remedy for the rest."));
  g_option_context_add_main_entries (context, entries, GETTEXT_PACKAGE);
  if (!stk_cli_parse (context, &argc, &argv, &error)
      || (format_name != NULL
          && (format = stk_cli_choose (_ ("format"), format_name, formats, &error)) < 0))
    return stk_cli_fail (error);
  if (argc > 1)
    return stk_cli_fail_usage (_ ("Unexpected argument “%s”"), argv[1]);

  stk_abilities_check (abilities);
  if (format == STK_OUTPUT_JSON)
    {
      write_json (abilities);
      return EXIT_SUCCESS;
    }

  for (guint i = 0; i < STK_N_ABILITIES; i++)
    print_ability (&abilities[i], _ (descriptions[i]));
  print_languages ();
  return EXIT_SUCCESS;
}
