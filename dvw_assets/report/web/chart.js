// Charts for the screen, drawn at the size they have, from the same data as the figures for paper.
const SYMBOLS = ["circle", "square", "diamond2", "triangle", "star", "cross", "wye", "hexagon"];
const GLYPHS = "●■◆▲★✚✦⬢";
const DASHES = [null, "6 3", "2 3", "8 3 2 3"];
const CHARACTER_PIXELS = 7.2;
const MOST_DOTS = 24;

const colourOf = (style) => (Array.isArray(style) ? style[0] : `var(--series-${style % SYMBOLS.length})`);

// On one line, or on two, or else every so many.
function fittedTicks(ticks, width) {
  const room = width / CHARACTER_PIXELS;
  const longest = (names) => Math.max(...names.flatMap((name) => name.split("\n")).map((line) => line.length)) + 0.5;
  let names = ticks.map(([, name]) => name);
  if (longest(names) * names.length > room) names = names.map((name) => name.replace(" ", "\n"));
  const step = Math.ceil((longest(names) * names.length) / room);
  return new Map(ticks.map(([place], index) => [place, names[index]]).filter((_, index) => index % step === 0));
}

function lineMarks(chart, points) {
  const marks = chart.baseline ? [Plot.ruleY([0], { stroke: "var(--quiet)" })] : [];
  for (const [name, style] of chart.series) {
    const [own, colour] = [points.filter((point) => point.series === name), colourOf(style)];
    const span = { x: "x", y1: "low", y2: "high" };
    if (chart.intervals === "band" && own.length > 1) {
      marks.unshift(Plot.areaY(own, { ...span, fill: colour, fillOpacity: 0.11 }));
    } else if (chart.intervals) {
      marks.push(Plot.ruleX(own, { ...span, stroke: colour, strokeOpacity: 0.45, strokeWidth: 1.5 }));
    }
    const strokeDasharray = DASHES[Math.floor(style / SYMBOLS.length) % DASHES.length];
    if (chart.joined) marks.push(Plot.line(own, { x: "x", y: "y", stroke: colour, strokeWidth: 2, strokeDasharray }));
    const dots = own.filter((_, index) => own.length <= MOST_DOTS || index % 4 === 0);
    marks.push(Plot.dot(dots, { x: "x", y: "y", r: 3.2, fill: colour, symbol: SYMBOLS[style % SYMBOLS.length] }));
  }
  const ringed = points.filter((point) => point.ringed);
  const halo = { fill: "currentColor", stroke: "var(--surface)", strokeWidth: 4, fontWeight: 650, fontSize: 13 };
  return [
    ...marks,
    Plot.dot(ringed, { x: "x", y: "y", r: 8, stroke: "currentColor", strokeWidth: 1.3 }),
    Plot.text(ringed.filter((point) => point.label), { x: "x", y: "y", text: "label", dy: -19, ...halo }),
  ];
}

function stackMarks(chart, points, width) {
  const strokeWidth = (0.8 * width) / chart.ticks.length;
  return chart.series.map(([name, fill]) =>
    Plot.ruleX(points.filter((point) => point.series === name), { x: "x", y1: "low", y2: "high", stroke: fill[0], strokeWidth }),
  );
}

function plotted(chart, points, width, height) {
  const margins = { marginLeft: 34, marginRight: 22, marginTop: 22, marginBottom: 38 };
  const inner = width - margins.marginLeft - margins.marginRight;
  const ticks = fittedTicks(chart.ticks, inner);
  const stacked = chart.kind === "stacks";
  const tip = { x: "x", y: stacked ? (point) => (point.low + point.high) / 2 : "y" };
  const plot = Plot.plot({
    ...margins,
    width,
    height,
    x: {
      domain: chart.x_range,
      ticks: [...ticks.keys()],
      tickFormat: (place) => ticks.get(place),
      tickSize: 0,
      tickPadding: 8,
      label: null,
    },
    y: { domain: chart.y_range, ticks: 5, tickSize: 0, tickPadding: 6, label: null, grid: true },
    marks: [
      ...(stacked ? stackMarks(chart, points, inner) : lineMarks(chart, points)),
      Plot.tip(points, Plot.pointer({ ...tip, title: (point) => `${point.series}\n${point.at}: ${point.text}` })),
    ],
  });
  plot.setAttribute("aria-hidden", "true");
  return plot;
}

function Panel({ chart, title, points, height, onPick }) {
  const [box, drawn] = [useRef(), useRef({})];
  useLayoutEffect(() => {
    const width = box.current.clientWidth;
    if (drawn.current.width === width && drawn.current.points === points) return;
    drawn.current = { width, points };
    box.current.replaceChildren(plotted(chart, points, width, height));
  });
  // A finger has no hover, so its tap only shows the point's numbers.
  const pick = (event) => {
    const point = box.current.firstChild.value;
    if (point?.place && event.pointerType === "mouse") onPick(point.place);
  };
  return html`<div class="panel">
    ${title && html`<p class="panel-title">${title}</p>`}
    <div ref=${box} class="plot" style=${`height: ${height}px`} role="img" onClick=${pick}
      aria-label=${`${title ? `${title}: ` : ""}${chart.y_label} against ${chart.x_label}. The tables hold the numbers.`} />
  </div>`;
}

function HeatGrid({ chart, title, points }) {
  const [least, most] = chart.y_range.map((end) => Math.max(end, 0));
  const cell = (name, [place]) => {
    const point = points.find((each) => each.series === name && each.x === place);
    if (!point) return html`<td />`;
    const style = `--share: ${Math.abs(point.y - least) / (most - least)}; --hue: var(--${point.y < 0 ? "wrong" : "accent"})`;
    return html`<td class="shade" style=${style}>
      ${isAlone() ? point.text : html`<a href=${addressOf(point.place)} tabindex="-1">${point.text}</a>`}
    </td>`;
  };
  const long = chart.series.some(([name]) => name.length > 12);
  return html`<div class="panel">
    ${title && html`<p class="panel-title">${title}</p>`}
    <table class=${long ? "heat long" : "heat"} style=${`--columns: ${chart.ticks.length}`} aria-label=${title || chart.heading}>
      <thead><tr><td>${chart.y_label}</td>${chart.ticks.map(([, name]) => html`<th scope="col">${name}</th>`)}</tr></thead>
      <tbody>
        ${chart.series.map(([name]) => html`<tr><th scope="row">${name}</th>${chart.ticks.map((tick) => cell(name, tick))}</tr>`)}
      </tbody>
    </table>
  </div>`;
}

function follow(place) {
  if (!isAlone()) arriveAt(addressOf(place));
}

function Chart({ chart, height = chart.panels.length > 1 ? 240 : 320, onPick = follow }) {
  const isGrid = chart.kind === "grid";
  const alone = chart.panels.length === 1 && chart.panels[0][0];
  const key = ([name, style]) => html`<li>
    <span aria-hidden="true" style=${`color: ${colourOf(style)}`}>${GLYPHS[Array.isArray(style) ? 1 : style % GLYPHS.length]}</span>
    ${name}
  </li>`;
  return html`<div class="chart">
    <p class="axis-title">${isGrid ? chart.heading : chart.y_label} ${alone && html`<span class="quiet">${alone}</span>`}</p>
    ${!isGrid &&
    html`<ul class="legend">
      ${chart.series.map(key)}${chart.ring && html`<li><span aria-hidden="true">◯</span> ${chart.ring}</li>`}
    </ul>`}
    <div class=${chart.panels.length > 1 ? "panels several" : "panels"}>
      ${chart.panels.map(([title, points]) => html`<${isGrid ? HeatGrid : Panel} title=${!alone && title} ...${{ chart, points, height, onPick }} />`)}
    </div>
    <p class="axis-label">${isGrid ? `Columns: ${chart.x_label.toLowerCase()}` : chart.x_label}</p>
  </div>`;
}
