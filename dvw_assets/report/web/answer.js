// The first screen: one statement for the chosen budget, then depth against width.
const GLOSSARY = [
  ["Chain", "One attempt by the model at a problem."],
  ["Cap", "The most tokens that one chain may write. A chain that is cut off there is forced: told to answer at once."],
  ["Budget", "The tokens for one problem, over all its chains."],
  ["Vote", "Taking the commonest answer of several chains. Equal answers count together, however they are written."],
  ["Split", "A budget shared evenly: 4 × 2,000 is a vote of 4 chains with a cap of 2,000 tokens each."],
  ["Mode, arm", "A mode is a way to run a model, such as with thinking on or off. An arm is a model in a mode."],
  ["95% range", "Where the figure is likely to lie on other problems like these. Differences are in percentage points."],
];

const findingNamed = (name) => report.findings.find((finding) => finding.name === name);
const Glossary = () => html`<div class="glossary"><${Facts} pairs=${GLOSSARY} /></div>`;

// The rung of the ladder that is nearest to the address's budget.
function chosenRung({ limit = "hard", budget }) {
  const own = report.rungs.filter((rung) => rung.limit === limit);
  const rungs = own.length ? own : report.rungs.filter((rung) => rung.limit === "hard");
  const distance = (rung) => Math.abs(Math.log(rung.budget / (Number(budget) > 0 ? Number(budget) : report.mainBudget)));
  return { rungs, rung: rungs.toSorted((a, b) => distance(a) - distance(b))[0] };
}

function Command({ text }) {
  const [copied, setCopied] = useState();
  // Where the clipboard is refused, the command is left selected.
  const copy = ({ target }) => {
    getSelection().selectAllChildren(target.previousSibling);
    navigator.clipboard?.writeText(text).then(() => setCopied(text), () => {});
  };
  return html`<div class="command"><code>${text}</code><button onClick=${copy}>${copied === text ? "Copied" : "Copy"}</button></div>`;
}

const Statement = ({ setting, title, figures, how, comparisons, limits, command }) => html`<div class="statement">
  <div aria-live="polite">
    <h1><span>${setting},</span> ${title}.</h1>
    <ul class="figures">${figures.map(([figure, words]) => html`<li><b>${figure}</b> <span>${words}</span></li>`)}</ul>
  </div>
  ${command && html`<${Command} text=${command} />`}
  ${how && html`<p><b>How.</b> A chain is one attempt at a problem. ${how}</p>`}
  ${comparisons && html`<p>${comparisons}</p>`}
  ${limits && html`<p class="quiet">${withCode(limits)}</p>`}
</div>`;

function BudgetControl({ rungs, rung }) {
  const { chart } = findingNamed("advice");
  const shown = useMemo(() => {
    const { model, mode } = rung.arms.places[0];
    const [[promised]] = rung.statement.figures;
    const points = chart.panels
      .flatMap(([, each]) => each)
      .filter(({ place }) => place.limit === rung.limit)
      .map((point) => {
        const ringed = point.place.budget === rung.budget;
        const advised = ringed && point.place.model === model && point.place.mode === mode;
        return { ...point, at: `${point.at} tokens spent`, ringed, label: advised && point.text.startsWith(`${promised} `) && promised };
      });
    return { ...chart, panels: [["", points]], ring: "this budget" };
  }, [rung]);
  const limits = [["hard", "At most"], ["average", "On average"]];
  return html`<section class="card budget" aria-labelledby="budget-title">
    <div class="spread">
      <h2 id="budget-title">Try another budget</h2>
      <${Switch} label="Kind of budget" value=${rung.limit} onChange=${(limit) => change({ limit, budget: rung.budget })}
        options=${limits.filter(([limit]) => report.rungs.some((each) => each.limit === limit))} />
    </div>
    <label class="slider">
      <span><b>${count(rung.budget)}</b> tokens ${rung.limit === "hard" ? "at most, on every problem" : "on average: hard problems may take more"}</span>
      <input type="range" min="0" max=${rungs.length - 1} value=${rungs.indexOf(rung)} autocomplete="off" aria-label="Budget"
        aria-valuetext=${`${count(rung.budget)} tokens`} style=${`--filled: ${(100 * rungs.indexOf(rung)) / (rungs.length - 1 || 1)}%`}
        onInput=${(event) => change({ budget: rungs[event.target.value].budget }, "budget")} />
    </label>
    <${Chart} chart=${shown} height=${250} onPick=${({ budget }) => change({ budget })} />
  </section>`;
}

function AnswerView({ params }) {
  const { rungs, rung } = chosenRung(params);
  const [{ duel }, splits] = [report, findingNamed("splits")];
  return html`<div class=${rung ? "hero with-control" : "hero"}>
      <${Statement} ...${rung?.statement ?? report.statement} />
      ${rung && html`<${BudgetControl} rungs=${rungs} rung=${rung} />`}
    </div>
    ${rung?.arms.places.length > 1 &&
    html`<section class="block">
      <h2>Each model and mode at this budget</h2>
      <${Table} view=${rung.arms} marked=${0} label="The advice for each model and mode" />
    </section>`}
    ${duel.sentence &&
    html`<section class="block" id="duel">
      <h2>Depth against width</h2>
      <p class="lede">${duel.sentence}</p>
      ${duel.table &&
      html`<${Table} view=${duel.table} label="One chain against the best vote" />
        <p class="quiet">${duel.note} Each difference is taken before rounding, and has its 95% range under it.
          ${!isAlone() && " Choose a number to see the problems behind it."}</p>`}
      ${splits && html`<${Figure} finding=${splits} />`}
    </section>`}
    ${report.remarks.length > 0 &&
    html`<section class="block">
      <h2>About the grading</h2>
      ${report.remarks.map((note) => html`<${Note} note=${note} />`)}
      <p><a href="#grading">See every answer and its verdict</a></p>
    </section>`}
    <section class="block"><h2>Words used here</h2><${Glossary} /></section>`;
}
