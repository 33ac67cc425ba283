"""Looking at, and handling, the live graph."""

from playwright.sync_api import expect


class LiveGraph:
    def __init__(self, page, name="graph"):
        self.page = page
        self.root = page.locator(f".st-key-live-{name} .network" if name else ".network")
        self.slider = self.root.get_by_role("slider")
        self.caption = self.root.locator("output")
        # While a page is redrawn, the old graph may stand beside the new one.
        expect(self.root.locator("canvas")).to_have_count(1)
        expect(self.root.locator("canvas")).to_be_visible()

    def links(self):
        """The links on the canvas, as {(source, target): label}."""
        drawn = self.root.evaluate(
            """({live}) => Object.values(live.network.body.edges)
                .filter((edge) => !edge.options.hidden)
                .map((e) => [e.from.options.title, e.to.options.title, live.labels.get(e.id)])"""
        )
        return {(source, target): label for source, target, label in drawn}

    def tips(self):
        """The tooltip and the colour of each link on the canvas."""
        return self.root.evaluate(
            """({live}) => Object.values(live.network.body.edges)
                .filter((edge) => !edge.options.hidden)
                .map(({options}) => [options.title, options.color.color])"""
        )

    def lettering(self):
        """By what the canvas is told to draw: the size of its smallest text as it is seen, and
        the texts that lie on an arrowhead, on another text or beyond the canvas."""
        return self.root.evaluate(
            """({live: {network, data}}) => {
                const context = network.canvas.getContext(), fillText = context.fillText;
                const boxes = [], sizes = [];
                context.fillText = function (text, x, y) {
                    const ink = this.measureText(text);
                    sizes.push(network.getScale() * this.font.match(/([0-9.]+)px/)[1]);
                    boxes.push([text,
                        x - ink.actualBoundingBoxLeft, x + ink.actualBoundingBoxRight,
                        y - ink.actualBoundingBoxAscent, y + ink.actualBoundingBoxDescent]);
                    fillText.call(this, text, x, y);
                };
                network.redraw();
                delete context.fillText;
                if (!data.nodes.every(({label}) => boxes.some(([text]) => text === label)))
                    throw new Error("A name was not drawn.");
                const heads = Object.values(network.body.edges)
                    .filter(({options}) => !options.hidden && options.arrows.to.enabled)
                    // Drawing has moved the end of each line to the foot of its head.
                    .filter((edge) => (edge.edgeType.toPoint = edge.to))
                    .map((edge) => edge.edgeType.getArrowData(
                        context, "to", edge.edgeType.getViaNode(), false, false,
                        edge.getFormattingValues()))
                    .flatMap(({point, core}) => [point, core]);
                const {clientWidth, clientHeight} = context.canvas;
                const low = network.DOMtoCanvas({x: 0, y: 0});
                const high = network.DOMtoCanvas({x: clientWidth, y: clientHeight});
                const spoilt = boxes.filter(([, left, right, top, bottom], index) =>
                    left < low.x || right > high.x || top < low.y || bottom > high.y
                    || heads.some(({x, y}) => left < x && x < right && top < y && y < bottom)
                    || boxes.some(([, l, r, t, b], other) =>
                        other !== index && l < right && left < r && t < bottom && top < b));
                return [Math.min(...sizes), spoilt.map(([text]) => text)];
            }"""
        )

    def positions(self):
        """Before the picture is stretched to the height of its canvas."""
        return self.root.evaluate(
            """({live}) => Object.values(live.network.body.nodes)
                .map(({id, x, y}) => [id, x.toFixed(2), (y / live.framing.stretch).toFixed(2)])"""
        )

    def drag_slider(self, start, end, steps=12):
        """Between two shares of its length. Yields after each step, with the button still down."""
        self.slider.scroll_into_view_if_needed()
        box = self.slider.bounding_box()
        left, length, y = box["x"] + 8, box["width"] - 16, box["y"] + box["height"] - 8
        self.page.mouse.move(left + start * length, y)
        self.page.mouse.down()
        for step in range(1, steps + 1):
            self.page.mouse.move(left + (start + (end - start) * step / steps) * length, y)
            yield
        self.page.mouse.up()

    def set_slider(self, share):
        list(self.drag_slider(share, share, steps=1))

    def click_link(self, source, target):
        self.page.mouse.click(
            *self._on_screen(f"edges['{source}-{target}'].edgeType.getPoint(0.4)")
        )

    def click_node(self, channel):
        self.page.mouse.click(*self._on_screen(f"nodes[{channel}]"))

    def drag_node(self, channel, right, down):
        x, y = self._on_screen(f"nodes[{channel}]")
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(x + right, y + down, steps=8)
        self.page.mouse.up()

    def _on_screen(self, point):
        canvas = self.root.locator("canvas")
        canvas.scroll_into_view_if_needed()
        box = canvas.bounding_box()
        at = self.root.evaluate(
            f"({{live}}) => live.network.canvasToDOM(live.network.body.{point})"
        )
        return box["x"] + at["x"], box["y"] + at["y"]
