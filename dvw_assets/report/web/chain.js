// One whole chain: its thinking set apart, and each cut marked with what was forced there.
const Verdict = ({ cut }) =>
  html`<span class=${`verdict ${outcomeOf(cut)}`}>${cut.correct ? "✓ right" : "✗ wrong"}</span>`;
const outcomeOf = (cut) => (cut.correct ? "right" : cut.cluster < 0 ? "none" : "wrong");

// Where the thinking starts and ends, and where the reply starts. Without thinking, all three are 0.
function thinkingIn({ text, prompt }, markers, cuts) {
  const opening = markers.find(([start]) => text.trimStart().startsWith(start))?.[0];
  const start = opening ? text.indexOf(opening) + opening.length : 0;
  const closing = markers.find(([, end]) => text.includes(end))?.[1];
  if (closing) return [start, text.lastIndexOf(closing), text.lastIndexOf(closing) + closing.length];
  const opened = opening || markers.some(([each]) => prompt?.trimEnd().endsWith(each)) || cuts.at(-1).in_thinking;
  return opened ? [start, text.length, text.length] : [0, 0, 0];
}

// Stored offsets count code points, and JavaScript counts UTF-16 units.
function offsetOf(cut, { text, length_tokens }) {
  if (cut.finished !== false) return text.length;
  const stored = cut.characters == null ? null : [...text.slice(0, 2 * cut.characters)].slice(0, cut.characters).join("").length;
  const guess = stored ?? Math.round(text.length * Math.min((cut.cap || Infinity) / (length_tokens || 1), 1));
  // An import's cut is an estimate, so it may as well fall between words.
  if (report.imported) return guess + text.slice(guess, guess + 40).search(/\s|$/);
  if (stored != null) return stored;
  const words = cut.excerpt?.replace(/\ufffd+$/, "");
  const found = words ? [text.lastIndexOf(words, guess), text.indexOf(words, guess)].filter((at) => at >= 0) : [];
  return found.map((at) => at + words.length).sort((a, b) => Math.abs(a - guess) - Math.abs(b - guess))[0] ?? guess;
}

function Cut({ cut, arm, chosen }) {
  const ended = cut.finished !== false;
  const spent = cut.tokens == null ? "" : ` after ${counted(cut.tokens, "token")}`;
  const title = ended ? `Ended${cut.forced ? " with no answer" : spent}` : report.wholeChains ? `Cut off${spent}` : `Cut at ${count(cut.cap)} tokens`;
  const phrase = cut.forced_text != null && arm.forcing?.trim();
  return html`<div class=${`cut ${outcomeOf(cut)}${chosen ? " chosen" : ""}`} id=${chosen ? "chosen-cut" : null} tabindex="-1">
    <p>
      <b>${title}</b>
      <span>${cut.forced ? "Forced answer" : "Answer"}: <${Value} text=${cut.answer} /></span>
      <${Verdict} cut=${cut} />
    </p>
    ${cut.forced && cut.forced_text != null && html`<p class="forced"><span>${phrase || "Written when forced: "}</span><mark>${cut.forced_text}</mark></p>`}
  </div>`;
}

// `cuts` are the chain's graded cuts, shortest first.
function ChainText({ chain, cuts, arm, cap, plain }) {
  const text = chain?.text ?? "";
  const pieces = useMemo(() => (plain ? [{ start: 0, end: text.length, plain }] : piecesOf(text)), [text, plain]);
  const stored = new Map(chain?.cuts.map((cut) => [cut.cap, cut]));
  const ending = cuts.find((cut) => cut.finished !== false);
  const marks = cuts
    .filter((cut) => cut.finished === false || cut === ending)
    .map((graded) => ({ ...stored.get(graded.cap), ...graded, chosen: graded === ending ? cap >= graded.cap : cap === graded.cap }))
    .map((cut) => ({ at: text ? offsetOf(cut, chain) : 0, node: html`<${Cut} key=${`cut ${cut.cap}`} ...${{ cut, arm }} chosen=${cut.chosen} />` }));
  if (!text) return html`<p class="quiet">The source has no text for this chain.</p>${marks.map(({ node }) => node)}`;

  const [start, end, reply] = thinkingIn(chain, arm.markers, cuts);
  const region = (from, to, own) => {
    const stretch = (a, b) => {
      const first = plain ? a : a + text.slice(a, b).match(/^\n*/)[0].length;
      return b > first && html`<div class="prose" key=${a}>${typeset(text, pieces, first, b)}</div>`;
    };
    const stops = [from, ...own.map(({ at }) => Math.max(from, Math.min(at, to))), to];
    return stops.slice(1).flatMap((stop, index) => [stretch(stops[index], stop), own[index]?.node]);
  };
  const isInside = ({ at }) => at < reply || reply === text.length;
  const [inside, outside] = [marks.filter(isInside), marks.filter((mark) => !isInside(mark))];
  return html`<div class=${plain ? "chain plain" : "chain"}>
    ${reply > 0 && html`<section class="thinking"><h4>Thinking</h4>${region(plain ? 0 : start, plain ? reply : end, inside)}</section>`}
    ${reply < text.length && html`<section class="reply"><h4>Reply</h4>${region(reply, text.length, outside)}</section>`}
  </div>`;
}

function Reader({ problem, arm, cuts, cap, plain }) {
  const { sample, told_cap } = cuts[0];
  const file = problem.files?.find((each) => report.arms[each.arm] === arm)?.file;
  const chains = file ? need(`chains/${file}`, (rows) => rows ?? MISSING) : [];
  const waiting = waitingFor(chains);
  const chain = waiting ? null : chains.find((each) => each.sample === sample && each.told_cap === told_cap);
  const jump = () => {
    const cut = document.getElementById("chosen-cut");
    cut?.scrollIntoView({ block: "center" });
    cut?.focus({ preventScroll: true });
  };
  return html`<article class="card reader">
    <header class="spread">
      <h3>Chain ${sample}${chain?.length_tokens != null && html` <span class="quiet">${counted(chain.length_tokens, "token")}</span>`}</h3>
      ${chain?.text &&
      html`<div class="actions">
        <button onClick=${jump}>Go to its answer</button>
        <${Switch} label="How to show the text" value=${plain ? "plain" : ""} options=${[["", "Typeset"], ["plain", "As written"]]}
          onChange=${(text) => change({ text })} />
      </div>`}
    </header>
    ${chain?.prompt && html`<details class="prompt"><summary>The prompt, as the model got it</summary><pre>${chain.prompt}</pre></details>`}
    ${chain?.text && report.imported && cuts.some((cut) => cut.finished === false) && !report.wholeChains &&
    html`<p class="quiet">The source gives no token boundaries, so each cut is placed by its share of the chain's length.</p>`}
    ${waiting ?? html`<${ChainText} key=${`${file} ${sample} ${told_cap}`} ...${{ chain, cuts, arm, cap, plain }} />`}
  </article>`;
}
