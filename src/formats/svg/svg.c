/* A flame graph in one file. It is whole as a picture; its script adds zooming and searching. */
#include "config.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "analysis/trees/flame.h"
#include "formats/format.h"
#include "formats/io/output.h"
#include "svg-resources.h"

/* In pixels. svg.js repeats those that it needs. */
#define WIDTH 1200
#define MARGIN 12
#define HEADER_HEIGHT 60
#define FOOTER_HEIGHT 36
#define ROW_HEIGHT 18
#define TEXT_INSET 4
#define TEXT_BASELINE 13
#define CHARACTER_WIDTH 6.7
#define MIN_BOX_WIDTH 0.1
#define MIN_LABEL_COLUMNS 3

static void
write_attribute (StkOutput *output, const char *name, double pixels)
{
  stk_output_text (output, name);
  stk_output_text (output, "=\"");
  stk_output_decimal (output, llround (pixels * 1000), 3);
  stk_output_text (output, "\"");
}

static void
write_channel (StkOutput *output, float share)
{
  static const char digits[] = "0123456789abcdef";
  guint8 level = (guint8) lroundf (share * 255);

  g_string_append_c (output->text, digits[level >> 4]);
  g_string_append_c (output->text, digits[level & 0xf]);
}

static void
write_resource (StkOutput *output, const char *path)
{
  g_autoptr (GBytes) bytes = g_resource_lookup_data (stk_svg_get_resource (), path, 0, NULL);

  stk_output_text (output, "<![CDATA[\n");
  stk_output_text (output, g_bytes_get_data (bytes, NULL));
  stk_output_text (output, "]]>");
}

static void
write_label (StkOutput *output, const char *id, int x, gint64 y, const char *text)
{
  g_string_append_printf (output->text, "<text id=\"%s\" x=\"%d\" y=\"%" G_GINT64_FORMAT "\">", id,
                          x, y);
  stk_output_xml_text (output, text);
  stk_output_text (output, "</text>\n");
}

/* The script takes the name to be the first line. */
static void
write_tooltip (StkOutput *output, const StkCallTree *tree, StkNodeId id)
{
  const StkNode *node = &tree->nodes[id];
  const char *module =
      id != STK_NODE_ROOT ? stk_profile_get_module_name (tree->profile, node->function) : "";
  g_autofree char *total = stk_format_value (node->total, tree->metric->unit);
  g_autofree char *share = stk_format_percent (node->total, tree->nodes[STK_NODE_ROOT].total);

  stk_output_text (output, "<title>");
  stk_output_xml_text (output, stk_call_tree_get_name (tree, id));
  stk_output_text (output, "\n");
  stk_output_xml_text (output, total);
  stk_output_text (output, " · ");
  stk_output_xml_text (output, share);
  if (*module != '\0')
    {
      stk_output_text (output, " · ");
      stk_output_xml_text (output, module);
    }
  if (node->flags & STK_NODE_INLINED)
    {
      stk_output_text (output, " · ");
      stk_output_xml_text (output, _ ("inlined"));
    }
  stk_output_text (output, "</title>");
}

static void
write_box (StkOutput *output, const StkCallTree *tree, const StkFlameBox *box, double y)
{
  StkColor color = stk_flame_get_color (tree, box->node, FALSE);
  int n_columns = (int) ((box->width - 2 * TEXT_INSET) / CHARACTER_WIDTH);

  stk_output_text (output, "<g>");
  write_tooltip (output, tree, box->node);
  write_attribute (output, "<rect x", MARGIN + box->x);
  write_attribute (output, " y", y);
  write_attribute (output, " width", box->width);
  stk_output_text (output, " height=\"");
  stk_output_integer (output, ROW_HEIGHT - 1);
  stk_output_text (output, "\" rx=\"2\" fill=\"#");
  write_channel (output, color.red);
  write_channel (output, color.green);
  write_channel (output, color.blue);
  stk_output_text (output, "\"/>");
  if (n_columns >= MIN_LABEL_COLUMNS)
    {
      g_autofree char *label =
          stk_name_shorten (stk_call_tree_get_name (tree, box->node), n_columns);

      write_attribute (output, "<text x", MARGIN + box->x + TEXT_INSET);
      write_attribute (output, " y", y + TEXT_BASELINE);
      stk_output_text (output, ">");
      stk_output_xml_text (output, label);
      stk_output_text (output, "</text>");
    }
  stk_output_text (output, "</g>\n");
}

static void
write_surroundings (StkOutput *output,
                    const StkExport *export,
                    const StkCallTree *tree,
                    gint64 height)
{
  g_autofree char *total = stk_format_value (tree->nodes[STK_NODE_ROOT].total, tree->metric->unit);
  g_autofree char *title =
      stk_text_ellipsize (export->title != NULL ? export->title : _ ("Flame Graph"), 90);
  g_autoptr (GString) summary = g_string_new (NULL);
  const GArray *transforms = export->selection->transforms;

  g_string_printf (summary, "%s · %s%s", tree->metric->title, tree->metric->estimated ? "≈ " : "",
                   total);
  if (tree->inverted)
    g_string_append_printf (summary, " · %s", _ ("inverted"));
  for (guint i = 0; i < transforms->len; i++)
    {
      g_autofree char *transform =
          stk_transform_describe (&g_array_index (transforms, StkTransform, i));

      g_string_append_printf (summary, " · %s", transform);
    }
  if (export->profile->info.truncated)
    g_string_append_printf (summary, " · %s", _ ("truncated"));

  write_label (output, "heading", MARGIN, 26, title);
  write_label (output, "summary", MARGIN, 45, summary->str);
  write_label (output, "search", WIDTH - MARGIN, 26, _ ("Search (/)"));
  write_label (output, "reset", WIDTH - MARGIN, 45, _ ("Reset Zoom (Esc)"));
  write_label (output, "details", MARGIN, height - 14, "");
  write_label (output, "matched", WIDTH - MARGIN, height - 14, _ ("Matched:"));
  if (tree->n_nodes == 1)
    write_label (output, "empty", MARGIN, HEADER_HEIGHT + TEXT_BASELINE,
                 _ ("The selection is empty."));
}

static gboolean
write_svg (const StkExport *export, GError **error)
{
  g_autoptr (StkCallTree) tree =
      stk_call_tree_new (export->profile, export->selection, export->cancellable, error);
  StkFlameView view = { .end = 1, .width = WIDTH - 2 * MARGIN, .min_width = MIN_BOX_WIDTH };
  g_autoptr (GArray) boxes = NULL;
  StkOutput output;
  gint64 n_rows, height;

  if (tree == NULL)
    return FALSE;
  boxes = stk_flame_layout (tree, &view);
  n_rows = boxes->len > 0 ? g_array_index (boxes, StkFlameBox, boxes->len - 1).depth + 1 : 1;
  height = HEADER_HEIGHT + n_rows * ROW_HEIGHT + FOOTER_HEIGHT;

  output = stk_output_start (export);
  g_string_append_printf (
      output.text,
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" G_GINT64_FORMAT
      "\" viewBox=\"0 0 %d %" G_GINT64_FORMAT "\">\n<style>",
      WIDTH, height, WIDTH, height);
  write_resource (&output, "/svg/svg.css");
  stk_output_text (&output, "</style>\n<rect id=\"paper\" width=\"100%\" height=\"100%\"/>\n");
  write_surroundings (&output, export, tree, height);

  /* Flames rise from their root, and an inverted tree hangs from it. */
  stk_output_text (&output, "<g id=\"boxes\">\n");
  for (guint i = 0; i < boxes->len && tree->n_nodes > 1 && stk_output_pass_on (&output); i++)
    {
      const StkFlameBox *box = &g_array_index (boxes, StkFlameBox, i);
      gint64 row = tree->inverted ? box->depth : n_rows - 1 - box->depth;

      write_box (&output, tree, box, (double) (HEADER_HEIGHT + row * ROW_HEIGHT));
    }
  stk_output_text (&output, "</g>\n<script>");
  write_resource (&output, "/svg/svg.js");
  stk_output_text (&output, "</script>\n</svg>\n");
  return stk_output_finish (&output, error);
}

const StkFormat stk_format_svg = {
  .name = "svg",
  .title = N_ ("SVG flame graph"),
  .extension = ".svg",
  .write = write_svg,
};
