// Each figure as an SVG or PNG file.

const FIGURE_WIDTH = 900;
const FORMATS = ["svg", "png"];

function groupsSvg(result) {
  const make = (tag, attributes, ...children) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  };
  const ruler = el("canvas").getContext("2d");
  ruler.font = "16px sans-serif";
  const shapes = [];
  let [x, y, merged] = [12, 12, 0];
  for (const group of result.groups.filter((each) => isTyped(result, each))) {
    const text = group.tokens.map((i) => spelled(result.tokens[i].text) || "◦").join("┊");
    const textLength = Math.min(ruler.measureText(text).width, FIGURE_WIDTH - 36);
    if (x + textLength + 24 > FIGURE_WIDTH) [x, y] = [12, y + 34];
    const hue = group.tokens.length > 1 ? merged++ % COLOURS : null;
    const [fill, stroke] = (hue === null ? ["well", "line"] : [`fill-${hue}`, `edge-${hue}`]).map(colour);
    shapes.push(
      make("rect", { x, y, width: textLength + 12, height: 27, rx: 6, fill, stroke, "stroke-width": hue === null ? 1 : 2 }),
      make("text", { x: x + 6, y: y + 19, textLength, fill: colour("ink") }, text.replace(/[\ufffe\uffff]/g, "?")),
    );
    [x, y] = group.text.endsWith("\n") ? [12, y + 34] : [x + textLength + 18, y];
  }
  const size = { width: FIGURE_WIDTH, height: y + 40 };
  const svg = make("svg", { ...size, style: `font: ${ruler.font}` }, make("rect", { ...size, fill: colour("card") }), ...shapes);
  return new XMLSerializer().serializeToString(svg);
}

async function svgToPng(svg) {
  const image = el("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await new Promise((done, fail) => Object.assign(image, { onload: done, onerror: fail }));
  const scale = Math.min(2, 16000 / image.height);
  const canvas = el("canvas", { width: scale * image.width, height: scale * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return Uint8Array.from(atob(canvas.toDataURL().split(",")[1]), (letter) => letter.charCodeAt(0));
}

// {name: a function that draws its SVG}, for the figures that this result has.
function figuresOf(result) {
  const figures = { groups: async () => groupsSvg(result) };
  const has = { heatmap: true, entropy: result.agreement, sweep: result.sweep?.length };
  for (const plot of Plot.all.filter(({ name }) => has[name])) {
    figures[plot.name] = async () => {
      await plotlyLoaded;
      const figure = plot.figure(FIGURE_WIDTH);
      const url = await Plotly.toImage(figure, { format: "svg", width: FIGURE_WIDTH, height: figure.layout.height });
      return decodeURIComponent(url.slice(url.indexOf(",") + 1));
    };
  }
  return figures;
}

const encodeFigure = async (svg, format) => (format === "png" ? svgToPng(svg) : new TextEncoder().encode(svg));

function offerFigures(result) {
  $("figures").replaceChildren(...Object.entries(figuresOf(result)).flatMap(([name, draw]) => FORMATS.map((format) => (
    button(`${name}.${format}`, async () => download(`wordfold-${name}.${format}`, await encodeFigure(await draw(), format)))
  ))));
}

// For `wordfold export`, which reads the files out of the finished page.
async function dumpFigures(result) {
  const files = {};
  for (const [name, draw] of Object.entries(figuresOf(result))) {
    const svg = await draw();
    for (const format of FORMATS) {
      files[`${name}.${format}`] = btoa(Array.from(await encodeFigure(svg, format), (byte) => String.fromCharCode(byte)).join(""));
    }
  }
  document.body.replaceChildren(el("pre", { id: "wf-dump" }, JSON.stringify(files)));
}
