"use strict";
// Names are only ever read from and written to textContent, so they stay text.
(() => {
  const MARGIN = 12, TEXT_INSET = 4, TEXT_BASELINE = 13, CHARACTER_WIDTH = 6.7;
  const SLACK = 0.003; // positions are rounded to a thousandth of a pixel

  const svg = document.documentElement;
  const byId = (id) => document.getElementById(id);
  const boxOf = new Map();
  for (const group of byId("boxes").children) {
    const [title, rect, label] = group.children;
    const [name, facts] = title.textContent.split("\n");
    const [x, y, width] = ["x", "y", "width"].map((key) => Number(rect.getAttribute(key)));
    boxOf.set(group, { group, rect, label, name, facts, x, y, width, brief: label?.textContent });
  }
  const boxes = [...boxOf.values()];
  if (boxes.length === 0) return;

  const root = boxes[0];
  const matchedWord = byId("matched").textContent;
  const depthOf = (box) => Math.abs(box.y - root.y);
  let zoomed = root, query = "";

  function fit(box, columns) {
    const characters = [...box.name];
    if (characters.length <= columns) return box.name;
    if (box.brief && box.brief.length <= columns && !box.brief.endsWith("…")) return box.brief;
    return characters.slice(0, columns - 1).join("") + "…";
  }

  function place(box, x, width) {
    const columns = Math.floor((width - 2 * TEXT_INSET) / CHARACTER_WIDTH);
    box.rect.setAttribute("x", x);
    box.rect.setAttribute("width", width);
    if (!box.label && columns >= 3) {
      box.label = box.group.appendChild(document.createElementNS(svg.namespaceURI, "text"));
      box.label.setAttribute("y", box.y + TEXT_BASELINE);
    }
    if (!box.label) return;
    box.label.setAttribute("x", x + TEXT_INSET);
    box.label.textContent = columns >= 3 ? fit(box, columns) : "";
  }

  function zoom(target) {
    const right = svg.getBoundingClientRect().width - MARGIN;
    const scale = (right - MARGIN) / target.width;
    zoomed = target;
    svg.classList.toggle("zoomed", target !== root);
    for (const id of ["search", "reset", "matched"]) byId(id).setAttribute("x", right);
    for (const box of boxes) {
      const overlap = Math.min(box.x + box.width, target.x + target.width) - Math.max(box.x, target.x);
      const isCaller = depthOf(box) < depthOf(target);
      box.group.classList.toggle("outside", overlap <= SLACK);
      box.group.classList.toggle("caller", isCaller);
      if (overlap > SLACK) place(box, MARGIN + Math.max(box.x - target.x, 0) * scale, overlap * scale);
    }
  }

  function search(text) {
    let pattern = null;
    try {
      pattern = new RegExp(text, "i");
    } catch {
      // Then it is plain text, such as "operator(".
    }
    query = text;
    const matches = new Set(boxes.filter((box) => text !== "" && box !== root &&
      (box.name.toLowerCase().includes(text.toLowerCase()) || pattern?.test(box.name))));
    for (const box of boxes) box.group.classList.toggle("match", matches.has(box));

    // A match within another counts once.
    let covered = 0, end = 0;
    for (const box of [...matches].sort((a, b) => a.x - b.x)) {
      covered += Math.max(box.x + box.width - Math.max(box.x, end), 0);
      end = Math.max(end, box.x + box.width);
    }
    byId("matched").textContent = `${matchedWord} ${(100 * covered / root.width).toFixed(1)} %`;
    svg.classList.toggle("searched", text !== "");
  }

  const ask = () => search(window.prompt(byId("search").textContent, query) ?? query);
  const boxAt = (event) => boxOf.get(event.target.parentNode);

  svg.addEventListener("click", (event) => {
    if (event.target.id === "search") ask();
    else if (event.target.id === "reset") zoom(root);
    else if (boxAt(event)) zoom(boxAt(event));
  });
  svg.addEventListener("mouseover", (event) => {
    const box = boxAt(event);
    byId("details").textContent = box ? `${fit(box, 110)} · ${box.facts}` : "";
  });
  window.addEventListener("keydown", (event) => {
    if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
      event.preventDefault();
      ask();
    } else if (event.key === "Escape") {
      if (zoomed === root) search("");
      else zoom(root);
    }
  });
  window.addEventListener("resize", () => zoom(zoomed));

  // In a browser the graph takes the window's width.
  svg.removeAttribute("viewBox");
  svg.setAttribute("width", "100%");
  svg.classList.add("live");
  zoom(root);
})();
