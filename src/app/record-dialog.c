#include "config.h"

#include "app/record-dialog.h"

#include <glib/gi18n.h>
#include <unistd.h>

#include "app/model/abilities.h"
#include "app/model/command-line.h"
#include "app/model/installation.h"
#include "app/model/query.h"
#include "app/process-picker.h"
#include "app/widgets/helpers.h"

#define MAX_RECENT_COMMANDS 12
#define NARROW_WIDTH 600

static const struct
{
  const char *name; /* for --collect */
  const char *title;
  const char *purpose;
  gboolean needs_launch;
} kinds[] = {
  { "cpu", N_ ("CPU"), N_ ("Where the time goes while it runs") },
  { "wall", N_ ("Waiting"), N_ ("Where its threads sleep and block") },
  { "heap", N_ ("Memory"), N_ ("Who allocates, and what is never freed"), TRUE },
  { "locks", N_ ("Locks"), N_ ("Who waits for a lock, and who holds it"), TRUE },
};

#define N_KINDS G_N_ELEMENTS (kinds)

G_DECLARE_FINAL_TYPE (StkRecordDialog, stk_record_dialog, STK, RECORD_DIALOG, AdwWindow)

struct _StkRecordDialog
{
  AdwWindow parent_instance;

  AdwHeaderBar *header;
  GtkBox *content;
  AdwViewStack *modes;
  GtkEditable *command_row;
  GtkEditable *folder_row;
  GtkEditable *environment_row;
  GtkWidget *recent_button;
  GMenu *recent_menu;
  StkProcessPicker *picker;
  GtkLabel *problem_label;
  GtkListBox *kind_list;
  GtkWidget *privilege_row;
  GtkSwitch *privilege_switch;
  AdwExpanderRow *tuning_row;
  GtkSpinButton *frequency_button;
  GtkSwitch *exact_switch;
  GtkSwitch *wait_switch;

  AdwActionRow *kind_rows[N_KINDS];
  GtkSwitch *kind_switches[N_KINDS];
  gboolean repeats;
  gboolean has_typo;
  StkQuery finding; /* the program, after Record was pressed */
  StkQuery checking;
  GHashTable *abilities; /* NULL until they are known */
};

G_DEFINE_FINAL_TYPE (StkRecordDialog, stk_record_dialog, ADW_TYPE_WINDOW)

static StkRecordMode
get_mode (StkRecordDialog *self)
{
  const char *name = adw_view_stack_get_visible_child_name (self->modes);

  if (g_strcmp0 (name, "attach") == 0)
    return STK_RECORD_ATTACH;
  return g_strcmp0 (name, "system") == 0 ? STK_RECORD_SYSTEM : STK_RECORD_LAUNCH;
}

static gboolean
is_privileged (StkRecordDialog *self)
{
  return gtk_widget_get_visible (self->privilege_row)
         && gtk_switch_get_active (self->privilege_switch);
}

/* Returns whether it works, as things are set, and in @limit what there is to say, or NULL. */
static gboolean
check_ability (StkRecordDialog *self, const char *name, const char **limit)
{
  const StkHostAbility *ability = stk_host_abilities_get (self->abilities, name);
  gboolean is_lifted = ability->needs_privilege && is_privileged (self);

  *limit = !is_lifted && *ability->explanation != '\0' ? ability->explanation : NULL;
  return ability->available || is_lifted;
}

static void
update_kind (StkRecordDialog *self, guint kind)
{
  const char *limit;
  gboolean works = check_ability (self, kinds[kind].name, &limit);

  if (kinds[kind].needs_launch && get_mode (self) != STK_RECORD_LAUNCH)
    {
      works = FALSE;
      limit = _ ("Works only for a program that Stoker launches");
    }

  adw_action_row_set_subtitle (self->kind_rows[kind],
                               limit != NULL ? limit : _ (kinds[kind].purpose));
  gtk_widget_set_visible (GTK_WIDGET (self->kind_switches[kind]), works);
  gtk_list_box_row_set_activatable (GTK_LIST_BOX_ROW (self->kind_rows[kind]), works);
  stk_widget_set_css_class (self->kind_rows[kind], "unavailable", !works);
}

/* The names of the kinds that are switched on. With @only_working, of those that can be had. */
static GStrv
list_kinds (StkRecordDialog *self, gboolean only_working)
{
  g_autoptr (GStrvBuilder) names = g_strv_builder_new ();

  for (guint kind = 0; kind < N_KINDS; kind++)
    if (gtk_switch_get_active (self->kind_switches[kind])
        && (!only_working || gtk_widget_get_visible (GTK_WIDGET (self->kind_switches[kind]))))
      g_strv_builder_add (names, kinds[kind].name);

  return g_strv_builder_end (names);
}

static gboolean
parse_command (StkRecordDialog *self, StkCommandLine *command, GError **error)
{
  return stk_command_line_parse (command, gtk_editable_get_text (self->command_row),
                                 gtk_editable_get_text (self->folder_row),
                                 gtk_editable_get_text (self->environment_row), error);
}

/* Returns whether the target can be recorded, and sets @problem if there is something to say. */
static gboolean
check_target (StkRecordDialog *self, char **problem)
{
  const StkRunningProcess *process = stk_process_picker_get_choice (self->picker);
  StkRecordMode mode = get_mode (self);
  g_auto (StkCommandLine) command = { 0 };
  g_autoptr (GError) error = NULL;
  const char *limit = NULL;
  gboolean works;

  if (mode == STK_RECORD_LAUNCH)
    {
      works = parse_command (self, &command, &error);
      if (!works && *gtk_editable_get_text (self->command_row) != '\0')
        limit = error->message;
    }
  else if (mode == STK_RECORD_SYSTEM)
    works = check_ability (self, "system", &limit);
  else if (process == NULL || process->is_own || getuid () == 0 || is_privileged (self))
    works = check_ability (self, "attach", &limit) && process != NULL;
  else
    {
      works = FALSE;
      limit = _ ("This process belongs to another user. Record as administrator to attach to it.");
    }

  *problem = g_strdup (limit);
  return works;
}

static void
update (StkRecordDialog *self)
{
  g_auto (GStrv) collected = NULL;
  char *problem;
  gboolean can_record;

  /* The template's signals come before the rows exist, and some after they are gone. */
  if (self->kind_rows[N_KINDS - 1] == NULL)
    return;

  stk_query_cancel (&self->finding);
  self->has_typo = FALSE;
  for (guint kind = 0; kind < N_KINDS; kind++)
    update_kind (self, kind);

  collected = list_kinds (self, TRUE);
  can_record = check_target (self, &problem) && collected[0] != NULL;
  gtk_widget_set_visible (GTK_WIDGET (self->problem_label), problem != NULL);
  stk_label_take_text (self->problem_label, problem);
  gtk_widget_action_set_enabled (GTK_WIDGET (self), "dialog.record", can_record);
}

/* Environment values may be secret, so they are never saved. While Stoker runs, this leads from
 * each saved command to what was typed.
 */
static GHashTable *
get_typed_commands (void)
{
  static GHashTable *commands;

  if (commands == NULL)
    commands =
        g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) g_variant_unref);
  return commands;
}

static void
remember_choices (StkRecordDialog *self)
{
  GSettings *settings = stk_installation_get_settings ();
  g_auto (GStrv) collected = list_kinds (self, FALSE);
  g_autoptr (GVariant) old = g_settings_get_value (settings, "recent-commands");
  const char *command = gtk_editable_get_text (self->command_row);
  const char *folder = gtk_editable_get_text (self->folder_row);
  g_autofree char *bare = stk_command_line_without_values (command);
  g_autoptr (GVariant) latest = g_variant_ref_sink (g_variant_new ("(sss)", bare, folder, ""));
  GVariantBuilder commands;

  g_settings_set_strv (settings, "collect", (const char *const *) collected);
  if (get_mode (self) != STK_RECORD_LAUNCH)
    return;

  g_hash_table_insert (
      get_typed_commands (), g_variant_print (latest, FALSE),
      g_variant_ref_sink (
          g_variant_new ("(sss)", command, folder, gtk_editable_get_text (self->environment_row))));
  g_variant_builder_init (&commands, G_VARIANT_TYPE ("a(sss)"));
  g_variant_builder_add_value (&commands, latest);
  for (gsize i = 0; i < MIN (g_variant_n_children (old), MAX_RECENT_COMMANDS - 1); i++)
    {
      g_autoptr (GVariant) earlier = g_variant_get_child_value (old, i);

      if (!g_variant_equal (earlier, latest))
        g_variant_builder_add_value (&commands, earlier);
    }

  g_settings_set_value (settings, "recent-commands", g_variant_builder_end (&commands));
}

static void
start (StkRecordDialog *self)
{
  const int frequency_hz = gtk_spin_button_get_value_as_int (self->frequency_button);
  GtkWindow *parent = gtk_window_get_transient_for (GTK_WINDOW (self));
  const StkRunningProcess *process = stk_process_picker_get_choice (self->picker);
  g_auto (GStrv) collected = list_kinds (self, TRUE);
  g_autofree char *chosen = g_strjoinv (",", collected);
  g_autofree char *collect =
      g_strconcat (chosen, get_mode (self) == STK_RECORD_LAUNCH ? ",marks" : NULL, NULL);
  g_auto (StkCommandLine) command = { 0 };
  StkRecordRequest request = {
    .mode = get_mode (self),
    .name = _ ("System"),
    .collect = collect,
    .privileged = is_privileged (self),
    .tuning = { frequency_hz != STK_DEFAULT_FREQUENCY_HZ ? frequency_hz : 0,
                gtk_switch_get_active (self->exact_switch)
                    && g_strv_contains ((const char *const *) collected, "heap"),
                gtk_switch_get_active (self->wait_switch) },
  };

  if (request.mode == STK_RECORD_ATTACH)
    {
      request.name = process->name;
      request.pid = process->pid;
    }
  else if (request.mode == STK_RECORD_LAUNCH && parse_command (self, &command, NULL))
    {
      request.name = command.name;
      request.command = (const char *const *) command.words;
      request.directory = command.directory;
      request.environment = (const char *const *) command.environment;
    }

  remember_choices (self);
  if (self->repeats)
    stk_window_record_again (STK_WINDOW (parent), &request);
  else
    stk_window_record (gtk_window_get_application (parent), &request);
  gtk_window_destroy (GTK_WINDOW (self));
}

static gpointer
find_program (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  return stk_host_run (&stk_command_check_job, asked->parameters, cancellable);
}

/* A typo stays here, where it can be mended. */
static void
program_found_cb (gpointer owner, StkAnswer *answer)
{
  StkRecordDialog *self = owner;
  const char *problem = answer->result;

  if (problem == NULL || *problem == '\0')
    {
      start (self);
      return;
    }

  self->has_typo = TRUE;
  gtk_label_set_text (self->problem_label, problem);
  gtk_widget_set_visible (GTK_WIDGET (self->problem_label), TRUE);
  gtk_widget_grab_focus (GTK_WIDGET (self->command_row));
}

static void
record_action (GtkWidget *widget, const char *name, GVariant *parameter)
{
  static const StkQuestion finding = { find_program, g_free, (GDestroyNotify) g_strfreev };
  StkRecordDialog *self = STK_RECORD_DIALOG (widget);
  g_auto (StkCommandLine) command = { 0 };

  if (get_mode (self) != STK_RECORD_LAUNCH)
    start (self);
  else if (parse_command (self, &command, NULL))
    stk_query_start (&self->finding, NULL, &finding,
                     g_strdupv ((char **) (const char *[]){
                         command.program,
                         command.directory != NULL ? command.directory : g_get_home_dir (), NULL }),
                     program_found_cb, self);
}

static void
use_command_action (GtkWidget *widget, const char *name, GVariant *parameter)
{
  StkRecordDialog *self = STK_RECORD_DIALOG (widget);
  g_autofree char *key = g_variant_print (parameter, FALSE);
  GVariant *typed = g_hash_table_lookup (get_typed_commands (), key);
  const char *command, *folder, *environment;

  g_variant_get (typed != NULL ? typed : parameter, "(&s&s&s)", &command, &folder, &environment);
  gtk_editable_set_text (self->command_row, command);
  gtk_editable_set_text (self->folder_row, folder);
  gtk_editable_set_text (self->environment_row, environment);
}

static void
restore_commands (StkRecordDialog *self)
{
  g_autoptr (GVariant) commands =
      g_settings_get_value (stk_installation_get_settings (), "recent-commands");

  g_autofree char *here = g_get_current_dir ();

  /* Started from a terminal, it starts in that terminal's folder. */
  if (!g_str_equal (here, "/") && !g_str_equal (here, g_get_home_dir ())
      && g_utf8_validate (here, -1, NULL))
    gtk_editable_set_text (self->folder_row, here);

  gtk_widget_set_visible (self->recent_button, g_variant_n_children (commands) > 0);
  for (gsize i = 0; i < g_variant_n_children (commands); i++)
    {
      g_autoptr (GVariant) command = g_variant_get_child_value (commands, i);
      const char *text;

      g_variant_get_child (command, 0, "&s", &text);
      stk_menu_add_choice (self->recent_menu, text, "dialog.use-command", command);
      if (i == 0)
        use_command_action (GTK_WIDGET (self), NULL, command);
    }
}

static void
program_chosen (gpointer self, GFile *file)
{
  g_autofree char *path = stk_host_get_path (file);
  g_autofree char *quoted = g_shell_quote (path);

  gtk_editable_set_text (STK_RECORD_DIALOG (self)->command_row, quoted);
}

static void
folder_chosen (gpointer self, GFile *file)
{
  g_autofree char *path = stk_host_get_path (file);

  gtk_editable_set_text (STK_RECORD_DIALOG (self)->folder_row, path);
}

static void
choose_program_cb (GtkWidget *self)
{
  stk_compat_choose_file (self,
                          &(StkFileChoice){ _ ("Choose a Program"), GTK_FILE_CHOOSER_ACTION_OPEN },
                          program_chosen);
}

static void
choose_folder_cb (GtkWidget *self)
{
  stk_compat_choose_file (
      self, &(StkFileChoice){ _ ("Choose a Folder"), GTK_FILE_CHOOSER_ACTION_SELECT_FOLDER },
      folder_chosen);
}

static gpointer
check_abilities (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  return stk_host_abilities_check (cancellable, error);
}

static const StkQuestion question = { check_abilities, (GDestroyNotify) g_hash_table_unref };

static void
checked_cb (gpointer owner, StkAnswer *answer)
{
  StkRecordDialog *self = owner;

  if (answer->result != NULL)
    self->abilities = g_hash_table_ref (answer->result);
  if (self->finding.cancellable == NULL && !self->has_typo)
    update (self);
}

static void
add_kind (StkRecordDialog *self, guint kind, gboolean is_on)
{
  AdwActionRow *row = stk_action_row_new (_ (kinds[kind].title), "");
  GtkWidget *toggle =
      g_object_new (GTK_TYPE_SWITCH, "active", is_on, "valign", GTK_ALIGN_CENTER, NULL);

  adw_action_row_add_suffix (row, toggle);
  adw_action_row_set_activatable_widget (row, toggle);
  stk_widget_set_accessible_name (toggle, _ (kinds[kind].title));
  gtk_list_box_insert (self->kind_list, GTK_WIDGET (row), (int) kind);
  g_signal_connect_swapped (toggle, "notify::active", G_CALLBACK (update), self);
  self->kind_switches[kind] = GTK_SWITCH (toggle);
  self->kind_rows[kind] = row;
}

GtkWindow *
stk_record_dialog_new (GtkWindow *parent)
{
  StkRecordDialog *self =
      g_object_new (stk_record_dialog_get_type (), "transient-for", parent, NULL);
  const int width = gtk_widget_get_width (GTK_WIDGET (parent));

  /* The header then has no room for the modes. */
  if (width > 0 && width < NARROW_WIDTH)
    {
      adw_header_bar_set_title_widget (self->header, NULL);
      gtk_box_prepend (self->content,
                       g_object_new (ADW_TYPE_VIEW_SWITCHER, "stack", self->modes, NULL));
      gtk_window_set_default_size (GTK_WINDOW (self), width, -1);
    }
  return GTK_WINDOW (self);
}

GtkWindow *
stk_record_dialog_new_to_repeat (StkWindow *window,
                                 const char *command,
                                 const StkRecordTuning *tuning)
{
  StkRecordDialog *self = STK_RECORD_DIALOG (stk_record_dialog_new (GTK_WINDOW (window)));

  self->repeats = TRUE;
  if (command != NULL && !g_str_equal (command, gtk_editable_get_text (self->command_row)))
    {
      gtk_editable_set_text (self->command_row, command);
      gtk_editable_set_text (self->environment_row, "");
    }

  if (tuning->frequency_hz != 0)
    gtk_spin_button_set_value (self->frequency_button, tuning->frequency_hz);
  gtk_switch_set_active (self->exact_switch, tuning->exact_heap);
  gtk_switch_set_active (self->wait_switch, tuning->waits_for_all);
  adw_expander_row_set_expanded (self->tuning_row, tuning->frequency_hz != 0 || tuning->exact_heap
                                                       || tuning->waits_for_all);
  return GTK_WINDOW (self);
}

static void
stk_record_dialog_dispose (GObject *object)
{
  StkRecordDialog *self = STK_RECORD_DIALOG (object);

  self->kind_rows[N_KINDS - 1] = NULL;
  stk_query_cancel (&self->checking);
  stk_query_cancel (&self->finding);
  g_clear_pointer (&self->abilities, g_hash_table_unref);

  G_OBJECT_CLASS (stk_record_dialog_parent_class)->dispose (object);
}

static void
stk_record_dialog_class_init (StkRecordDialogClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = stk_record_dialog_dispose;

  g_type_ensure (STK_TYPE_PROCESS_PICKER);
  gtk_widget_class_install_action (widget_class, "dialog.record", NULL, record_action);
  gtk_widget_class_install_action (widget_class, "dialog.use-command", "(sss)", use_command_action);
  gtk_widget_class_add_binding_action (widget_class, GDK_KEY_Escape, 0, "window.close", NULL);

  gtk_widget_class_set_template_from_resource (widget_class, STK_RESOURCE ("record-dialog.ui"));
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, modes);
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, command_row);
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, folder_row);
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, environment_row);
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, recent_button);
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, recent_menu);
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, picker);
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, problem_label);
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, kind_list);
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, privilege_row);
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, privilege_switch);
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, tuning_row);
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, frequency_button);
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, exact_switch);
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, wait_switch);
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, header);
  gtk_widget_class_bind_template_child (widget_class, StkRecordDialog, content);
  gtk_widget_class_bind_template_callback (widget_class, update);
  gtk_widget_class_bind_template_callback (widget_class, choose_program_cb);
  gtk_widget_class_bind_template_callback (widget_class, choose_folder_cb);
}

static void
stk_record_dialog_init (StkRecordDialog *self)
{
  g_auto (GStrv) collected = g_settings_get_strv (stk_installation_get_settings (), "collect");

  gtk_widget_init_template (GTK_WIDGET (self));
  stk_compat_name_menu_buttons (GTK_WIDGET (self));
  for (guint kind = 0; kind < N_KINDS; kind++)
    add_kind (self, kind, g_strv_contains ((const char *const *) collected, kinds[kind].name));
  gtk_widget_set_visible (self->privilege_row, getuid () != 0);

  restore_commands (self);
  update (self);
  gtk_widget_grab_focus (GTK_WIDGET (self->command_row));
  stk_query_start (&self->checking, NULL, &question, NULL, checked_cb, self);
}
