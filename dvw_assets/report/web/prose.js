// Questions, chains and answers, with their formulas typeset.
const BODY = String.raw`(?:\\.|[^$\n\\]){1,400}?`;
const BRACES = String.raw`\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\}){0,400}\}`;
const MARKUP = new RegExp(
  [
    String.raw`(?<code>\x60{3}[^]{0,8000}?\x60{3}|\[asy\][^]{0,8000}?\[/asy\])`,
    String.raw`(?:^[ \t]{1,40})?(?:\$\$(?<dollars>[^]{1,4000}?)\$\$|\\\[(?<brackets>[^]{1,4000}?)\\\])[ \t]*\n?`,
    String.raw`(?<environment>\\begin\{(?<name>\w+\*?)\}[^]{1,4000}?\\end\{\k<name>\})`,
    String.raw`\\\((?<parentheses>[^]{1,1000}?)\\\)`,
    // Prices are not formulas: both dollar signs hug the formula or neither does, and no digit follows.
    String.raw`(?<!\\)\$(?<inline>(?!\s)${BODY}(?<!\s)| ${BODY} )\$(?!\d)`,
    String.raw`(?<box>\\boxed${BRACES})`,
    String.raw`(?<heading>^#{1,6} )`,
    String.raw`(?<opening>(?<![^\s(])\*\*(?=\S[^\n]{0,400}?\*\*))`,
    String.raw`(?<closing>\*\*|\n)`,
  ].join("|"),
  "gm",
);
// These would hide, move or redefine what the model wrote, so a formula with one is shown as it was typed.
const DISGUISES =
  /\\(?:[hv]?phantom|\w*colou?r\w*|\w*lap|m?kern|[hm]skip|hspace|raisebox|smash|rule|[gex]?def|let|\w*command)(?![a-z])|(?<!\\)%/;

function typesetter() {
  if (!document.getElementById("katex-style")) {
    const properties = { id: "katex-style", rel: "stylesheet", href: "vendor/katex.css" };
    document.head.append(Object.assign(document.createElement("link"), properties));
  }
  return need("vendor/katex.js", () => window.katex);
}

function Formula({ tex, source, display = false }) {
  const [box, katex] = [useRef(), typesetter()];
  useLayoutEffect(() => {
    const refuse = () => {
      throw new Error("links and images stay text");
    };
    try {
      if (DISGUISES.test(tex)) refuse();
      katex.render(tex, box.current, { displayMode: display, trust: refuse, strict: "ignore", maxSize: 8 });
    } catch {
      box.current.textContent = source;
    }
  }, [tex, source, display, katex]);
  return html`<span ref=${box} class=${display ? "formula display" : "formula"} tabindex=${display ? -1 : null} />`;
}

// The text as consecutive pieces, each of which knows where it starts and ends.
function piecesOf(text) {
  const pieces = [];
  let [start, emphasis] = [0, null];
  const add = (end, fields) => {
    if (end > start) pieces.push({ start, end, bold: Boolean(emphasis), ...fields });
    start = end;
  };
  for (const { groups, index, 0: whole } of text.matchAll(MARKUP)) {
    const [end, display] = [index + whole.length, groups.dollars ?? groups.brackets ?? groups.environment];
    const tex = display ?? groups.parentheses ?? groups.inline ?? groups.box;
    const stars = whole === "**";
    if (groups.closing && (!emphasis || (stars && emphasis !== "stars"))) continue;
    add(index);
    if (tex) add(end, { tex, display: Boolean(display) });
    else if (groups.code) add(end, { code: true });
    else {
      if (whole !== "\n") add(end, { hidden: true });
      if (groups.heading) emphasis = "heading";
      else if (groups.opening) emphasis = emphasis ? null : "stars";
      else emphasis = null;
    }
  }
  add(text.length);
  return pieces;
}

// Before a cut within a formula is what the model had typed of it, and after the cut is the whole formula.
function typeset(text, pieces, from = 0, to = text.length) {
  return pieces
    .filter(({ start, end, hidden }) => end > from && start < to && !hidden)
    .map(({ start, end, tex, display, code, bold, plain }) => {
      const source = text.slice(Math.max(start, from), Math.min(end, to));
      const closed = tex && start + text.slice(start, end).trimEnd().length;
      if (from < closed && closed <= to) {
        return html`<${Formula} tex=${tex} source=${source} display=${display} />`;
      }
      if (code) return html`<code>${source}</code>`;
      if (plain) return source;
      const parts = source.split(/(\n\s*\n)/).map((part, odd) => (odd % 2 ? html`<span class="gap">${part}</span>` : part));
      return bold ? html`<b>${parts}</b>` : parts;
    });
}

const Prose = ({ text }) => typeset(text, piecesOf(text));

// An answer is a formula with no dollar signs around it.
function Value({ text }) {
  if (text == null) return html`<i>no answer</i>`;
  return report.isMath && /[\\^_]/.test(text) ? html`<${Formula} tex=${text} source=${text} />` : text;
}
