// The live graph. The slider is inside it, so dragging never waits for the server.

const MARKUP = `
  <div class="tools">
    <span class="choice" role="radiogroup" aria-label="Link labels">
      <label><input type="radio" name="labels" value="lag">Lags</label>
      <label><input type="radio" name="labels" value="weight">Strengths</label>
      <label class="sure"><input type="radio" name="labels" value="confidence">Confidence</label>
      <label><input type="radio" name="labels" value="none">No labels</label>
    </span>
    <label class="tick echoes" title="Pairs that pass the test, but are unlikely to be direct links"><input type="checkbox"><span></span></label>
    <label class="tick hidden" title="The arrows from hidden drivers"><input type="checkbox">Hidden</label>
    <label class="tick failed"><input type="checkbox">Failed the test</label>
  </div>
  <div class="canvas" role="img"></div>
  <div class="foot"><b class="name"></b><output></output><span class="legend"></span></div>
  <div class="slider"><div class="bars"></div><input type="range" min="0" step="1"></div>
  <div class="ticks"></div>
  <div class="remark"></div>`;

function loadVis() {
  if (window.vis) return Promise.resolve();
  return (window.caloVis ??= new Promise((resolve) => {
    const script = document.createElement("script");
    script.src = "/calo/scripts/vis-network.js";
    script.onload = resolve;
    document.head.append(script);
  }));
}

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const TICKS = { failed: "failed", echoes: "echo", hidden: "hidden driver" }; // the kind each shows
const LEGIBLE = 0.85; // of the usual size of text
const OUTLINED = 45; // the most names that get an outline, which is slow to draw

class LiveGraph {
  constructor(root, options) {
    root.innerHTML = MARKUP;
    this.root = root;
    this.part = (selector) => root.querySelector(selector);
    this.range = this.part("[type=range]");
    this.nodes = new vis.DataSet();
    this.edges = new vis.DataSet();
    const content = { nodes: this.nodes, edges: this.edges };
    this.network = new vis.Network(this.part(".canvas"), content, options);
    this.listen();
  }

  get framing() {
    const [size, height] = this.chosen;
    return this.data.framings[size][height];
  }

  listen() {
    const { range, network, root } = this;
    const change = (changes) => {
      Object.assign(this.view, changes);
      this.refresh();
      this.send("view", { ...this.view, value: this.data.slider.values[this.view.stop] });
    };
    range.oninput = () => {
      this.view.stop = range.valueAsNumber;
      this.refresh();
    };
    range.onchange = () => change({ stop: range.valueAsNumber });
    this.part(".choice").onchange = (event) => change({ labels: event.target.value });
    for (const tick of Object.keys(TICKS)) {
      this.part(`.${tick}`).onchange = (event) => change({ [tick]: event.target.checked });
    }
    network.on("dragEnd", ({ nodes: [node] }) => {
      if (node === undefined) return;
      const { x, y } = network.body.nodes[node];
      change({ moved: { ...this.view.moved, [node]: [x, y / this.framing.stretch] } });
    });
    network.on("afterDrawing", (context) => this.write(context));
    network.on("click", ({ nodes: [node], edges: [edge] }) => {
      const link = edge?.split("-").map(Number);
      const channel = node ?? link?.[0];
      if (channel === undefined || this.nodes.get(channel).ghost) this.select();
      else this.send("click", { ...(node === undefined ? { link } : { node }), at: Date.now() });
    });
    network.on("doubleClick", () => this.fit());
    // vis-network restores its camera after this event, so fitting has to wait.
    network.on("resize", () => setTimeout(() => this.fit()));
    const pointer = (cursor) => () => (this.part(".canvas").style.cursor = cursor);
    for (const name of ["hoverNode", "hoverEdge"]) network.on(name, pointer("pointer"));
    for (const name of ["blurNode", "blurEdge"]) network.on(name, pointer(""));
    // The plain wheel scrolls the page. With Ctrl, as in a pinch, it zooms.
    this.part(".canvas").addEventListener(
      "wheel",
      (event) => {
        if (!event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        network.moveTo({ scale: network.getScale() * (event.deltaY < 0 ? 1.12 : 1 / 1.12) });
      },
      { passive: false },
    );
    // The style sheet animates the text colour, which is how a change of theme shows here.
    root.ontransitionend = (event) => event.target === root && this.paint();
  }

  update(data, send) {
    const isNew = !this.data || this.data.id !== data.id;
    [this.data, this.send] = [data, send];
    // Otherwise the server is only echoing what the user set, perhaps a moment late.
    if (isNew) this.load();
    else this.network.redraw(); // labels make way for the arrows of a dragged node
    this.select();
  }

  load() {
    const { nodes, edges, frames, slider, legend, remark, view } = this.data;
    const links = frames.flatMap(Object.values);
    const count = (...kinds) => links.filter(({ kind }) => kinds.includes(kind)).length;
    this.view = { ...view };
    [this.drawn, this.labels, this.chosen] = [new Map(), new Map(), [0, 0]];
    this.edges.clear();
    this.nodes.clear();
    this.nodes.add(nodes.map(({ label, ...node }) => node));
    this.edges.add(edges);

    this.range.max = slider.values.length - 1;
    this.range.value = view.stop;
    this.range.setAttribute("aria-label", slider.name);
    this.root.classList.toggle("over-time", slider.frames);
    this.root.classList.toggle("no-links", !count("arrow", "undirected", "assumed"));
    this.part(".name").textContent = slider.name;
    this.part(".remark").textContent = remark;
    this.part(`[value=${view.labels}]`).checked = true;
    this.part(".sure").hidden = !links.some(({ labels }) => labels.confidence);
    for (const [tick, kind] of Object.entries(TICKS)) {
      this.part(`.${tick}`).hidden = !count(kind);
      this.part(`.${tick} input`).checked = view[tick];
    }
    this.part(".echoes span").textContent = `Set aside (${count("echo")})`;
    this.part(".bars").replaceChildren(
      ...slider.bars.map((height) => element("i", { style: `height: ${100 * height}%` })),
    );
    this.part(".ticks").replaceChildren(
      ...slider.ticks.map((text) => element("span", { textContent: text })),
    );
    this.part(".legend").replaceChildren(
      ...legend.map(({ name, color, dashed, echo }) =>
        element("span", {
          textContent: name,
          className: echo ? "echo" : "",
          style: `--key: ${color}; --line: ${dashed ? "2px dashed" : "4px solid"}`,
        }),
      ),
    );
    this.paint();
    this.refresh();
    this.fit();
  }

  paint() {
    const { color, fontFamily: face, outlineColor: paper } = getComputedStyle(this.root);
    this.pen = { color, face, paper };
    const ghosts = this.data.nodes.filter(({ ghost }) => ghost);
    this.nodes.update(ghosts.map(({ id, color }) => ({ id, color: { ...color, background: paper } })));
    this.network.redraw();
  }

  // vis-network would put every name below its node, and let later links strike out a label.
  write(context) {
    if (!this.pen) return;
    const { color, face, paper } = this.pen;
    const { size, linkSize, names, links } = this.framing;
    const { nodes, edges } = this.network.body;
    context.save();
    Object.assign(context, { textAlign: "center", textBaseline: "middle", lineJoin: "round" });
    for (const [id, label] of this.labels) {
      if (!label || !edges[id]?.connected) continue;
      context.font = `${edges[id].selected ? "bold " : ""}${linkSize}px ${face}`;
      const width = context.measureText(label).width + 4;
      const [t, side] = links[id] ?? [0.5, 0];
      const { from, to, edgeType } = edges[id];
      const via = edgeType.getViaNode() ?? { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 };
      const [onLink, y] = ["x", "y"].map(
        (axis) => (1 - t) ** 2 * from[axis] + 2 * t * (1 - t) * via[axis] + t ** 2 * to[axis],
      );
      const x = onLink + side * (width / 2 + 3);
      context.fillStyle = paper;
      context.fillRect(x - width / 2, y - 0.55 * linkSize, width, 1.05 * linkSize);
      context.fillStyle = color;
      context.fillText(label, x, y);
    }
    Object.assign(context, { font: `${size}px ${face}`, fillStyle: color, strokeStyle: paper, lineWidth: 4 });
    this.data.nodes.forEach(({ id, label }, index) => {
      if (!nodes[id]) return;
      const [right, down, side] = names[index];
      const at = [nodes[id].x + right, nodes[id].y + down];
      context.textAlign = ["right", "center", "left"][side + 1];
      if (this.data.nodes.length <= OUTLINED) context.strokeText(label, ...at);
      context.fillText(label, ...at);
    });
    context.restore();
  }

  // Touches only the links that change, and never a node.
  refresh() {
    const { edges, frames, slider } = this.data;
    const { stop, labels, echoes } = this.view;
    const unticked = Object.keys(TICKS).flatMap((tick) => (this.view[tick] ? [] : TICKS[tick]));
    this.root.classList.toggle("no-echoes", !echoes);
    const [frame, threshold] = slider.frames ? [stop, 0] : [0, slider.values[stop]];
    const changes = [];
    let shown = 0;
    for (const { id } of edges) {
      const link = frames[frame][id];
      const hidden = !link || (link.score <= threshold && !link.lasting) || unticked.includes(link.kind);
      const label = hidden ? "" : (link.labels[labels] ?? "");
      this.labels.set(id, label);
      const state = hidden ? "hidden" : `${frame} ${label}`;
      shown += !hidden;
      if (this.drawn.get(id) === state) continue;
      this.drawn.set(id, state);
      changes.push(hidden ? { id, hidden } : { id, hidden, ...link.look });
    }
    if (changes.length) this.edges.update(changes);

    const share = stop / Math.max(slider.values.length - 1, 1);
    this.part(".slider").style.setProperty("--share", share);
    [...this.part(".bars").children].forEach((bar, index, bars) => {
      const dim = slider.frames ? index !== stop : (index + 1) / bars.length <= share;
      bar.classList.toggle("dim", dim);
    });
    this.part("output").textContent = slider.captions[stop];
    this.range.setAttribute("aria-valuetext", slider.captions[stop]);
    this.part(".canvas").setAttribute("aria-label", `Graph with ${shown} links drawn`);
  }

  select() {
    const id = this.data.selected?.join("-");
    this.network.selectEdges(id && this.edges.get(id) ? [id] : []);
  }

  fit() {
    const { clientWidth, clientHeight } = this.part(".canvas");
    if (!clientWidth || !this.nodes.length) return;
    const fits = this.data.framings.map((heights, size) => {
      const options = heights.map(({ times, bounds: [[left, top], [right, bottom]] }, height) => ({
        times,
        chosen: [size, height],
        scale: Math.min(clientWidth / (right - left + 16), clientHeight / (bottom - top + 24), 1.3),
        position: { x: (left + right) / 2, y: (top + bottom) / 2 },
      }));
      // The tallest picture that need hardly shrink for it.
      return options.findLast(({ scale }) => scale >= 0.94 * options[0].scale);
    });
    const { chosen, position, scale } = fits.find((f) => f.times * f.scale >= LEGIBLE) ?? fits.at(-1);
    this.chosen = chosen;
    for (const { id, x, y } of this.data.nodes) {
      const place = this.view.moved[id] ?? [x, y];
      this.network.moveNode(id, place[0], place[1] * this.framing.stretch);
    }
    this.network.moveTo({ position, scale });
  }
}

export default function mount({ data, parentElement, setStateValue }) {
  let root = parentElement.querySelector(".network");
  if (!root) parentElement.append((root = element("div", { className: "network" })));
  loadVis().then(() => {
    (root.live ??= new LiveGraph(root, data.options)).update(data, setStateValue);
  });
  return () => {
    // Runs before each update too; only a graph that has left the page is to be released.
    setTimeout(() => root.isConnected || root.live?.network.destroy());
  };
}
