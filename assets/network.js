// The live graph. The slider is inside it, so dragging never waits for the server.

const MARKUP = `
  <div class="tools">
    <span class="choice" role="radiogroup" aria-label="Link labels">
      <label><input type="radio" name="labels" value="lag">Lags</label>
      <label><input type="radio" name="labels" value="weight">Strengths</label>
      <label><input type="radio" name="labels" value="none">No labels</label>
    </span>
    <label class="tick echoes" title="Links that a stronger link or a hidden driver accounts for"><input type="checkbox"><span></span></label>
    <label class="tick failed"><input type="checkbox">Links that failed the test</label>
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
const LEGIBLE = 0.85; // of the usual size of text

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
    for (const tick of ["failed", "echoes"]) {
      this.part(`.${tick}`).onchange = (event) => change({ [tick]: event.target.checked });
    }
    network.on("dragEnd", ({ nodes: [node] }) => {
      if (node === undefined) return;
      const { x, y } = network.getPosition(node);
      change({ moved: { ...this.view.moved, [node]: [x, y] } });
    });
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
        this.write();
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
    else this.write(); // labels make way for the arrows of a dragged node
    this.select();
  }

  load() {
    const { nodes, edges, frames, slider, legend, dashed, remark, view } = this.data;
    const links = frames.flatMap(Object.values);
    const count = (...kinds) => links.filter(({ kind }) => kinds.includes(kind)).length;
    this.view = { ...view };
    [this.drawn, this.written] = [new Map(), undefined];
    this.edges.clear();
    this.nodes.clear();
    this.nodes.add(nodes);
    this.edges.add(edges);

    this.range.max = slider.values.length - 1;
    this.range.value = view.stop;
    this.range.setAttribute("aria-label", slider.name);
    this.root.classList.toggle("over-time", slider.frames);
    this.root.classList.toggle("no-links", !count("arrow", "undirected", "assumed"));
    this.part(".name").textContent = slider.name;
    this.part(".remark").textContent = remark;
    this.part(`[value=${view.labels}]`).checked = true;
    this.part(".failed").hidden = !count("failed");
    this.part(".echoes").hidden = !count("echo");
    this.part(".echoes span").textContent = `Echoes (${count("echo")})`;
    this.part(".echoes input").checked = view.echoes;
    this.part(".failed input").checked = view.failed;
    this.part(".bars").replaceChildren(
      ...slider.bars.map((height) => element("i", { style: `height: ${100 * height}%` })),
    );
    this.part(".ticks").replaceChildren(
      ...slider.ticks.map((text) => element("span", { textContent: text })),
    );
    this.part(".legend").replaceChildren(
      ...Object.entries(legend).map(([textContent, color]) =>
        element("span", {
          textContent,
          className: textContent === "echo" ? "echo" : "",
          style: `--key: ${color}; --line: ${dashed.includes(textContent) ? "2px dashed" : "4px solid"}`,
        }),
      ),
    );
    this.paint();
    this.refresh();
    this.fit();
  }

  paint() {
    const { color, fontFamily: face, outlineColor: strokeColor } = getComputedStyle(this.root);
    const font = { color, face, strokeColor };
    const strokeWidth = this.data.texts[0].size > 10 ? 4 : 0;
    this.network.setOptions({
      nodes: { font: { ...font, strokeWidth } },
      edges: { font: { ...font, strokeWidth: 5 } },
    });
    const ghosts = this.data.nodes.filter(({ ghost }) => ghost);
    this.nodes.update(ghosts.map(({ id, color }) => ({ id, color: { ...color, background: strokeColor } })));
  }

  // Writes the labels at the smallest size that is legible at this zoom.
  write(scale = this.network.getScale()) {
    const { nodes, texts } = this.data;
    const text = texts.find(({ times }) => times * scale >= LEGIBLE) ?? texts.at(-1);
    const written = JSON.stringify(text);
    if (this.written === written) return;
    this.written = written;
    const { size, times, offsets } = text;
    this.network.setOptions({ edges: { font: { size: size - 2 * times } } });
    this.nodes.update(
      // Left alone, vis-network centres a label this far below its node.
      nodes.map(({ id, size: radius }, index) => {
        return { id, font: { size, vadjust: offsets[index] - (radius + 0.87 * size + 4) } };
      }),
    );
  }

  // Touches only the links that change, and never a node.
  refresh() {
    const { edges, frames, slider } = this.data;
    const { stop, labels, failed, echoes } = this.view;
    const ticked = { failed, echo: echoes };
    this.root.classList.toggle("no-echoes", !echoes);
    const [frame, threshold] = slider.frames ? [stop, 0] : [0, slider.values[stop]];
    const changes = [];
    let shown = 0;
    for (const { id } of edges) {
      const link = frames[frame][id];
      const hidden = !link || link.score <= threshold || ticked[link.kind] === false;
      // vis-network keeps the old label when given an empty one.
      const label = link?.labels[labels] || " ";
      const state = hidden ? "hidden" : `${frame} ${label}`;
      shown += !hidden;
      if (this.drawn.get(id) === state) continue;
      this.drawn.set(id, state);
      changes.push(hidden ? { id, hidden } : { id, hidden, label, ...link.look });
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
    const at = this.network.getPositions();
    const framings = this.data.texts.map(({ times, size, offsets, reaches }) => {
      const corners = this.data.nodes.flatMap(({ id, size: radius }, index) =>
        [-1, 1].map((side) => ({
          x: at[id].x + side * Math.max(reaches[index], radius),
          y: at[id].y + side * Math.max(side * offsets[index] + size, radius),
        })),
      );
      const [[left, right], [top, bottom]] = ["x", "y"].map((axis) => {
        const values = corners.map((corner) => corner[axis]);
        return [Math.min(...values) - 16, Math.max(...values) + 16];
      });
      const scale = Math.min(clientWidth / (right - left), clientHeight / (bottom - top), 1.3);
      return { times, scale, position: { x: (left + right) / 2, y: (top + bottom) / 2 } };
    });
    const { position, scale } = framings.find((f) => f.times * f.scale >= LEGIBLE) ?? framings.at(-1);
    this.network.moveTo({ position, scale });
    this.write(scale);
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
