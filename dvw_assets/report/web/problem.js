// One problem: its question, every chain's answer at a chosen cap, and the chosen chain.
const CHAINS_FIRST_LISTED = 8;
const rightOf = (cuts) => `${cuts.filter((cut) => cut.correct).length} of ${cuts.length}`;

function CapButtons({ byCap, cap, sample }) {
  const button = (each) => {
    const cuts = byCap.get(each);
    const share = cuts.filter((cut) => cut.correct).length / cuts.length;
    return html`<button key=${each} aria-pressed=${String(each === cap)} onClick=${() => change({ cap: each, chain: sample })}>
      <span class="bar" style=${`--share: ${share}`} /><b>${capName(each)}</b> <small>${rightOf(cuts).replace(" of ", "/")}</small>
    </button>`;
  };
  return html`<p class="label" id="caps-label">Chains that are right, by cap in tokens</p>
    <div class="caps" role="group" aria-labelledby="caps-label">${ascending([...byCap.keys()]).map(button)}</div>`;
}

function Answers({ classes, total, bySample, cap, sample, all }) {
  const square = (cut) => html`<i class=${`${outcomeOf(cut)}${cut.finished === false ? " was-cut" : ""}${cut.cap === cap ? " now" : ""}`} />`;
  const entry = (cut) => html`<li key=${cut.sample}>
    <a href=${changed({ chain: cut.sample })} aria-current=${cut.sample === sample ? "true" : null}>
      <span>Chain ${cut.sample}</span>
      <span class="strip" aria-hidden="true">${bySample.get(cut.sample).map(square)}</span>
      <small>${cut.finished === false ? "cut" : cut.tokens == null ? "" : count(cut.tokens)}</small>
    </a>
  </li>`;
  const long = classes[0].length > 2 * CHAINS_FIRST_LISTED;
  const shortened = long && !all;
  return html`<nav class="answers" aria-label="Chains by their answer">
    <p class="label spread">
      Their answers ${report.wholeChains ? "" : `at ${counted(cap, "token")}`}
      ${long && html`<button onClick=${() => change({ chains: all ? null : "all" })}>${all ? "List fewer" : `List all ${total}`}</button>`}
    </p>
    ${classes.map(
      (members) => html`<div class="card" key=${members[0].cluster}>
        <p class="spread">
          <b class="value"><${Value} text=${members[0].cluster < 0 ? null : members[0].answer} /></b>
          <span class="tally"><span class="quiet">${members.length} of ${total}</span> <${Verdict} cut=${members[0]} /></span>
        </p>
        <ul>${members.filter((cut, rank) => !shortened || rank < CHAINS_FIRST_LISTED || cut.sample === sample).map(entry)}</ul>
      </div>`,
    )}
    <p class="quiet">
      One mark for each cap: blue is right, orange wrong and grey no answer. A low mark is a chain that was cut off.
      The number is the tokens that it took to end.
    </p>
  </nav>`;
}

function ProblemView({ params }) {
  const problems = needProblems();
  const problem = Array.isArray(problems) ? problems.find(({ id }) => id === params.id) : null;
  const byProblem = (columns) => grouped(rowsOf(columns), (cut) => cut.problem);
  const graded = problem ? needData(`answers-${problem.part}`, byProblem) : null;
  const heading = html`<p class="crumb"><a href="#problems">← All problems</a></p><h1 class="problem-title">${params.id ?? "No problem chosen"}</h1>`;
  const waiting = waitingFor(problems, graded);
  if (waiting || !problem) return html`${heading}${waiting ?? html`<p class="notice">This report has no chains of such a problem.</p>`}`;

  const byArm = grouped(graded.get(problem.number), (cut) => report.arms[cut.arm]);
  const arm = [armNamed(params.arm), armNamed(report.advisedArm), ...report.arms].find((each) => byArm.has(each));
  const own = byArm.get(arm).toSorted((a, b) => a.sample - b.sample || a.cap - b.cap);
  const [byCap, bySample] = [grouped(own, (cut) => cut.cap), grouped(own, (cut) => cut.sample)];
  const cap = params.cap && byCap.has(Number(params.cap)) ? Number(params.cap) : Math.max(...byCap.keys());
  const cuts = byCap.get(cap);
  const classes = [...grouped(cuts, (cut) => cut.cluster).values()].sort((a, b) => b.length - a.length);
  const chosen = cuts.find((cut) => String(cut.sample) === params.chain) ?? classes[0][0];
  const armChoice = (each) => {
    const there = byArm.get(each).filter((cut) => cut.cap === cap);
    return [each.label, html`${each.label} ${there.length > 0 && html`<small>${rightOf(there)} right</small>`}`];
  };
  const details = [report.difficulties.all.length > 1 && `Level ${problem.level}`, problem.subject].filter(Boolean);
  return html`${heading}
    <div class="card question">
      ${details.length > 0 && html`<p class="label">${details.join(" · ")}</p>`}
      ${problem.question
        ? html`<div class="prose" id="question"><${Prose} text=${problem.question} /></div>`
        : html`<p class="quiet">The source does not give this problem's question.</p>`}
      <p class="gold">
        <span class="quiet">Expected answer${problem.corrected && ", as corrected"}:</span>
        ${problem.gold === report.unknownGold ? html`<i>not given</i>` : html`<b id="gold"><${Value} text=${problem.gold} /></b>`}
        ${problem.aliases?.length > 0 && html`<span>or ${problem.aliases.join("; ")}</span>`}
      </p>
    </div>
    <h2>${byArm.size > 1 ? "The chains" : `The chains of ${arm.label}`}</h2>
    ${byArm.size > 1 &&
    html`<${Switch} label="Model and mode" value=${arm.label} options=${report.arms.filter((each) => byArm.has(each)).map(armChoice)}
      onChange=${(label) => change({ arm: label, chain: null })} />`}
    ${byCap.size > 1 && html`<${CapButtons} ...${{ byCap, cap }} sample=${chosen.sample} />`}
    <div class="with-answers">
      <${Answers} ...${{ classes, bySample, cap }} total=${cuts.length} all=${params.chains === "all"} sample=${chosen.sample} />
      <${Reader} ...${{ problem, arm, cap }} plain=${params.text === "plain"}
        cuts=${bySample.get(chosen.sample).filter((cut) => cut.told_cap === chosen.told_cap)} />
    </div>`;
}
