#include "config.h"

#include "app/process-picker.h"

#include <glib/gi18n.h>
#include <string.h>

#include "app/widgets/helpers.h"
#include "app/widgets/table.h"

struct _StkProcessPicker
{
  GtkBox parent_instance;

  GtkEditable *entry;
  StkTableView *table;
  StkQuery query;
};

G_DEFINE_FINAL_TYPE (StkProcessPicker, stk_process_picker, GTK_TYPE_BOX)

static guint changed_signal;

static gpointer
list_processes (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  GArray *processes = stk_process_list_read (cancellable);

  for (guint i = processes->len; i-- > 0;)
    {
      const StkRunningProcess *process = &g_array_index (processes, StkRunningProcess, i);
      g_autofree char *text =
          g_strdup_printf ("%d %s %s", process->pid, process->name, process->command_line);
      g_autofree char *folded = g_utf8_casefold (text, -1);

      if (strstr (folded, asked->parameters) == NULL)
        g_array_remove_index (processes, i);
    }

  return processes;
}

static const StkQuestion question = { list_processes, (GDestroyNotify) g_array_unref, g_free };

static const StkColumnSpec columns[] = {
  { "pid", N_ ("PID"), STK_CELL_ID, offsetof (StkRunningProcess, pid), stk_fill_uint32 },
  { "cpu_ns", N_ ("CPU Time"), STK_CELL_VALUE, offsetof (StkRunningProcess, cpu_ns), NULL,
    STK_UNIT_NANOSECONDS },
  { "name", N_ ("Process"), STK_CELL_TEXT, offsetof (StkRunningProcess, name), stk_fill_text },
  { "command", NULL, STK_CELL_TEXT, offsetof (StkRunningProcess, command_line), stk_fill_text },
  { NULL },
};

static const StkTableSpec table = { columns, "pid,cpu_ns,name+command" };

static void
decorate (const StkAnswer *answer, gconstpointer row, StkCellContent *content)
{
  content->cell.dimmed = !((const StkRunningProcess *) row)->is_own;
}

static guint64
identify (gconstpointer row)
{
  return ((const StkRunningProcess *) row)->pid;
}

static const StkTableViewSpec table_spec = {
  .name = N_ ("Processes"),
  .empty_text = N_ ("No such process"),
  .table = &table,
  .decorate = decorate,
  .identify = identify,
};

const StkRunningProcess *
stk_process_picker_get_choice (StkProcessPicker *self)
{
  return stk_table_view_get_selected (self->table);
}

static void
listed_cb (gpointer owner, StkAnswer *answer)
{
  StkProcessPicker *self = owner;

  stk_table_view_show (self->table, answer,
                       (StkTableRows){ STK_ROWS_OF (&table, (GArray *) answer->result) });
  if (stk_table_view_get_n_rows (self->table) == 1)
    stk_table_view_choose (self->table, 0);
}

static void
reload (StkProcessPicker *self)
{
  stk_query_start (&self->query, NULL, &question,
                   g_utf8_casefold (gtk_editable_get_text (self->entry), -1), listed_cb, self);
}

static void
shown_cb (StkProcessPicker *self)
{
  g_signal_emit (self, changed_signal, 0);
}

static void
activate_cb (GtkWidget *self)
{
  gtk_widget_activate_default (self);
}

static void
stk_process_picker_dispose (GObject *object)
{
  stk_query_cancel (&STK_PROCESS_PICKER (object)->query);

  G_OBJECT_CLASS (stk_process_picker_parent_class)->dispose (object);
}

static void
stk_process_picker_class_init (StkProcessPickerClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = stk_process_picker_dispose;

  changed_signal = g_signal_new ("changed", STK_TYPE_PROCESS_PICKER, G_SIGNAL_RUN_LAST, 0, NULL,
                                 NULL, NULL, G_TYPE_NONE, 0);
}

static void
stk_process_picker_init (StkProcessPicker *self)
{
  self->entry =
      g_object_new (GTK_TYPE_SEARCH_ENTRY, "placeholder-text", _ ("Search processes"), NULL);
  stk_widget_set_accessible_name (self->entry, _ ("Search processes"));
  self->table = stk_table_view_new (&table_spec);
  g_object_set (self->table, "height-request", 180, "overflow", GTK_OVERFLOW_HIDDEN, NULL);
  gtk_widget_add_css_class (GTK_WIDGET (self->table), "card");

  g_object_set (self, "orientation", GTK_ORIENTATION_VERTICAL, "spacing", 9, NULL);
  gtk_box_append (GTK_BOX (self), GTK_WIDGET (self->entry));
  gtk_box_append (GTK_BOX (self), GTK_WIDGET (self->table));

  g_object_connect (self->entry, "swapped-signal::search-changed", reload, self,
                    "swapped-signal::activate", activate_cb, self, NULL);
  g_object_connect (self->table, "swapped-signal::shown", shown_cb, self,
                    "swapped-signal::row-activated", activate_cb, self, NULL);
  g_signal_connect (self, "map", G_CALLBACK (reload), NULL);
}
